package site

import (
	"maps"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/policy"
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
var verdicts = [...]policy.Verdict{policy.Allow, policy.Hold, policy.Deny}

// A tally counts decisions by the span of time that they fall in. It widens
// the spans as it goes, so that it stays small however many there are.
type tally struct {
	step   int                           // in steps
	spans  map[int64]*[len(verdicts)]int // by their first second
	start  int64                         // of latest
	latest *[len(verdicts)]int
}

func (t *tally) add(second int64, verdict policy.Verdict) {
	if t.latest == nil || second < t.start || second >= t.start+steps[t.step].seconds {
		// Up to a day, each step divides all the wider ones.
		if len(t.spans) > chartBars && steps[t.step].seconds < 86400 {
			narrow := t.spans
			t.step, t.spans = t.step+1, nil
			for start, counts := range narrow {
				t.enter(start)
				for i, n := range counts {
					t.latest[i] += n
				}
			}
		}
		t.enter(second)
	}
	t.latest[slices.Index(verdicts[:], verdict)]++
}

func (t *tally) enter(second int64) {
	if t.spans == nil {
		t.spans = map[int64]*[len(verdicts)]int{}
	}
	t.start = second - second%steps[t.step].seconds
	if t.latest = t.spans[t.start]; t.latest == nil {
		t.latest = new([len(verdicts)]int)
		t.spans[t.start] = t.latest
	}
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

// chart uses the finest step at which all the decisions fit.
func (t *tally) chart() (c chart) {
	starts := slices.Sorted(maps.Keys(t.spans))
	if len(starts) == 0 {
		return c
	}
	first, last := starts[0], starts[len(starts)-1]
	fits := slices.IndexFunc(steps, func(s step) bool {
		return s.seconds >= steps[t.step].seconds && last/s.seconds-first/s.seconds < chartBars
	})
	if fits < 0 {
		fits = len(steps) - 1
	}
	width := steps[fits].seconds
	origin := last/width - chartBars + 1
	c.Step, c.Bars = steps[fits].name, make([]bar, chartBars)
	c.From, c.Middle, c.To = time.Unix(origin*width, 0), time.Unix((origin+chartBars/2)*width, 0), time.Unix((origin+chartBars)*width, 0)
	for start, span := range t.spans {
		counts := &c.Bars[max(start/width-origin, 0)].Counts
		for verdict, n := range span {
			counts[verdict] += n
			c.Totals[verdict] += n
		}
		c.Peak = max(c.Peak, counts[0]+counts[1]+counts[2])
	}
	for i := range c.Bars {
		b, top := &c.Bars[i], float64(chartHeight)
		b.X = i*barPitch + 1
		for verdict, n := range b.Counts {
			if n > 0 {
				height := max(float64(n*(chartHeight-2*leastHeight))/float64(c.Peak), leastHeight)
				top -= height
				b.Segments = append(b.Segments, segment{verdicts[verdict].String(), top, height})
			}
		}
	}
	return c
}
