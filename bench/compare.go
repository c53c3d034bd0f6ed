package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience is how far a measurement may overrun before it counts as hung.
const patience = 2 * time.Minute

// A step is one piece of work, which is done over and over.
type step = func(context.Context) error

// A route is one way to do some work. Its measure returns a rate, or a time.
type route struct {
	name    string
	measure func(context.Context) (float64, error)
}

// compare prints a row: each route's median with its ratio to the first route,
// and then the ratio of the last route to each of those in between.
func (b *bench) compare(ctx context.Context, work string, routes ...route) error {
	if !b.work.MatchString(work) {
		return nil
	}
	results, err := b.interleave(ctx, work, routes)
	if err != nil {
		return err
	}
	var columns []string
	cells := []string{work}
	for i, result := range results {
		cell := dash
		if result != nil {
			if cell = figure(median(result)); i > 0 {
				cell += " (" + ratio(result, results[0]) + ")"
			}
		}
		columns, cells = append(columns, routes[i].name), append(cells, cell)
	}
	for i, last := 1, len(routes)-1; i < last; i++ {
		columns, cells = append(columns, "of "+routes[i].name), append(cells, ratio(results[last], results[i]))
	}
	b.printUnder(columns, cells)
	return nil
}

// interleave has the routes take turns, and returns each one's results by round.
// They are nil for a peer that could not do the work.
func (b *bench) interleave(ctx context.Context, work string, routes []route) ([][]float64, error) {
	results := make([][]float64, len(routes))
	for round := range b.rounds {
		for turn := range routes {
			i := (round + turn) % len(routes)
			if round > 0 && results[i] == nil {
				continue
			}
			limited, cancel := context.WithTimeout(ctx, b.duration+patience)
			result, err := routes[i].measure(limited)
			cancel()
			switch {
			case err == nil:
				results[i] = append(results[i], result)
			case b.excuse(ctx, routes[i].name, work, err):
				results[i] = nil
			default:
				return nil, fmt.Errorf("%s, %s: %w", work, routes[i].name, err)
			}
		}
	}
	return results, nil
}

// excuse reports whether the failure is a peer's, which only earns a note.
func (b *bench) excuse(ctx context.Context, name, work string, err error) bool {
	if (name != ironName && name != clawName) || ctx.Err() != nil {
		return false
	}
	b.notes = append(b.notes, fmt.Sprintf("%s could not do %q: %.200s", name, work, strings.Join(strings.Fields(err.Error()), " ")))
	return true
}

// ratio is the median of each round's own ratio.
func ratio(results, others []float64) string {
	if results == nil || others == nil {
		return dash
	}
	ratios := make([]float64, len(results))
	for round := range ratios {
		ratios[round] = results[round] / others[round]
	}
	return fmt.Sprintf("%.2f", median(ratios))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// repeat runs each worker's step over and over for the bench's duration, after
// once to warm up, and returns the steps finished in a second.
func (b *bench) repeat(ctx context.Context, workers ...step) (float64, error) {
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

// inParallel calls do with each number below count, a few at a time.
func inParallel(count int, do func(i int) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(8)
	for i := 0; i < count && !failed.Load(); i++ {
		group.Go(func() error {
			err := do(i)
			failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	return group.Wait()
}
