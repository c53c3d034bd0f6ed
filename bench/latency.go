package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// A task is a row of a table of times.
type task struct {
	work string
	step step
}

// latencies prints how long each task takes, from as many runs as fit in all the rounds.
func (b *bench) latencies(ctx context.Context, tasks ...task) error {
	for _, task := range tasks {
		if !b.work.MatchString(task.work) {
			continue
		}
		times, err := b.sample(ctx, b.allRounds(), task.step)
		if err != nil {
			return fmt.Errorf("%s: %w", task.work, err)
		}
		b.printTimes(task.work, times)
	}
	return nil
}

func (b *bench) allRounds() time.Duration { return b.duration * time.Duration(b.rounds) }

// sample returns the milliseconds of each run of step, after one to warm up.
func (b *bench) sample(ctx context.Context, duration time.Duration, step step) (times []float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, duration+patience)
	defer cancel()
	err = step(ctx)
	for end := time.Now().Add(duration); err == nil && (times == nil || time.Now().Before(end)); {
		time.Sleep(b.rest)
		began := time.Now()
		err = step(ctx)
		times = append(times, milliseconds(time.Since(began)))
	}
	return times, err
}

func milliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }

func (b *bench) printTimes(work string, times []float64) {
	slices.Sort(times)
	cells := []string{work, strconv.Itoa(len(times))}
	for _, percent := range []int{50, 99, 100} {
		cells = append(cells, figure(times[(len(times)-1)*percent/100]))
	}
	b.printUnder([]string{"runs", "median (ms)", "99th", "slowest"}, cells)
}
