package site

import (
	"slices"
	"time"
)

const (
	chartBars = 60

	// The drawing is chartHeight units high, and barPitch wide for each bar.
	chartHeight = 100
	barPitch    = 10

	// leastHeight keeps one denial visible beside a million reads.
	leastHeight = 2
)

// verdicts are stacked in this order, from the bottom.
var verdicts = [...]string{"allow", "hold", "deny"}

// A point is one decision: its Unix time, and its index in verdicts.
type point struct {
	second  int64
	verdict int
}

// A chart counts verdicts over time.
type chart struct {
	Bars             []bar
	From, Middle, To time.Time
	Step             string
	Peak             int
	Totals           [len(verdicts)]int
}

type bar struct {
	X        int
	Counts   [len(verdicts)]int
	Segments []segment
}

type segment struct {
	Verdict   string
	Y, Height float64
}

type step struct {
	seconds int64
	name    string
}

var steps = []step{
	{1, "1 second"}, {5, "5 seconds"}, {15, "15 seconds"}, {60, "1 minute"}, {5 * 60, "5 minutes"}, {15 * 60, "15 minutes"}, {30 * 60, "30 minutes"},
	{3600, "1 hour"}, {3 * 3600, "3 hours"}, {12 * 3600, "12 hours"}, {86400, "1 day"}, {7 * 86400, "1 week"}, {30 * 86400, "30 days"}, {365 * 86400, "1 year"},
}

// chartOf uses the finest step at which all the points fit.
func chartOf(points []point) (c chart) {
	if len(points) == 0 {
		return c
	}
	first, last := points[0].second, points[0].second
	for _, p := range points {
		first, last = min(first, p.second), max(last, p.second)
	}
	fits := slices.IndexFunc(steps, func(s step) bool { return last/s.seconds-first/s.seconds < chartBars })
	if fits < 0 {
		fits = len(steps) - 1
	}
	width := steps[fits].seconds
	origin := last/width - chartBars + 1
	c.Step, c.Bars = steps[fits].name, make([]bar, chartBars)
	c.From, c.Middle, c.To = time.Unix(origin*width, 0), time.Unix((origin+chartBars/2)*width, 0), time.Unix((origin+chartBars)*width, 0)
	for _, p := range points {
		counts := &c.Bars[max(p.second/width-origin, 0)].Counts
		counts[p.verdict]++
		c.Totals[p.verdict]++
		c.Peak = max(c.Peak, counts[0]+counts[1]+counts[2])
	}
	for i := range c.Bars {
		b, top := &c.Bars[i], float64(chartHeight)
		b.X = i*barPitch + 1
		for verdict, n := range b.Counts {
			if n > 0 {
				height := max(float64(n*(chartHeight-2*leastHeight))/float64(c.Peak), leastHeight)
				top -= height
				b.Segments = append(b.Segments, segment{verdicts[verdict], top, height})
			}
		}
	}
	return c
}
