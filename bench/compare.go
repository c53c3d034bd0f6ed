package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

type bench struct {
	binary   string
	duration time.Duration
	rounds   int
	work     *regexp.Regexp

	settings string // more for the gateway block
	heading  string // of a table whose head is not yet printed
}

// A route is one way to do some work. Its measure returns a rate.
type route struct {
	name    string
	measure func(context.Context) (float64, error)
}

// compare prints a row: each route's median rate, and the median ratio within a
// round of the last route to each of the others.
func (b *bench) compare(ctx context.Context, work string, routes ...route) error {
	if !b.work.MatchString(work) {
		return nil
	}
	b.printHead(routes)
	rates := make([][]float64, len(routes))
	for round := range b.rounds {
		for turn := range routes {
			i := (round + turn) % len(routes)
			rate, err := routes[i].measure(ctx)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", work, routes[i].name, err)
			}
			rates[i] = append(rates[i], rate)
		}
	}
	cells := []string{work}
	for _, rate := range rates {
		cells = append(cells, fmt.Sprintf("%.0f", median(rate)))
	}
	last := len(routes) - 1
	for _, other := range rates[:last] {
		ratios := make([]float64, b.rounds)
		for round := range ratios {
			ratios[round] = rates[last][round] / other[round]
		}
		cells = append(cells, fmt.Sprintf("%.2f", median(ratios)))
	}
	printRow(cells)
	return nil
}

func (b *bench) printHead(routes []route) {
	if b.heading == "" {
		return
	}
	cells := []string{b.heading}
	for _, route := range routes {
		cells = append(cells, route.name)
	}
	for _, route := range routes[:len(routes)-1] {
		cells = append(cells, "of "+route.name)
	}
	fmt.Println()
	printRow(cells)
	printRow(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(cells)-1)...))
	b.heading = ""
}

func printRow(cells []string) {
	var row strings.Builder
	fmt.Fprintf(&row, "| %-42s |", cells[0])
	for _, cell := range cells[1:] {
		fmt.Fprintf(&row, " %12s |", cell)
	}
	fmt.Println(row.String())
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// repeat runs each worker's step over and over for the bench's duration, after
// once to warm up, and returns the steps finished in a second.
func (b *bench) repeat(ctx context.Context, workers ...func(context.Context) error) (float64, error) {
	for _, step := range workers {
		if err := step(ctx); err != nil {
			return 0, err
		}
	}
	var steps atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for _, step := range workers {
		group.Go(func() error {
			for ; time.Since(start) < b.duration; steps.Add(1) {
				if err := step(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(steps.Load()) / time.Since(start).Seconds(), err
}
