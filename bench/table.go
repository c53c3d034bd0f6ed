package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// dash stands for a figure that could not be had.
const dash = "–"

// printTable begins a Markdown table whose columns, but for the first, hold figures.
func printTable(head ...string) {
	fmt.Println()
	printRow(head)
	printRow(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(head)-1)...))
}

func printRow(cells []string) {
	var row strings.Builder
	fmt.Fprintf(&row, "| %-48s |", cells[0])
	for _, cell := range cells[1:] {
		fmt.Fprintf(&row, " %14s |", cell)
	}
	fmt.Println(row.String())
}

// printUnder prints a row, after the head if it is the first under b.heading.
func (b *bench) printUnder(columns, cells []string) {
	if b.heading != "" {
		printTable(append([]string{b.heading}, columns...)...)
		b.heading = ""
	}
	printRow(cells)
}

// figure keeps three digits of a small number, and all of a large one's.
func figure(value float64) string {
	if value <= 0 {
		return "0"
	}
	return strconv.FormatFloat(value, 'f', max(0, 2-int(math.Floor(math.Log10(value)))), 64)
}
