package fit

import "testing"

func TestPoolFollowsTheLoad(t *testing.T) {
	p := pool{size: 1, most: 6}
	for i, step := range []struct {
		load float64
		want int
	}{
		{0, 1}, {0.8, 1}, {1, 2}, {2, 4}, {4, 6}, {6, 6},
		{0.1, 6}, {0.1, 6}, {5, 6}, // a short lull changes nothing
		{2, 6}, {2, 6}, {2, 3},
		{0, 3}, {0, 3}, {0, 1},
	} {
		if got := p.resize(step.load); got != step.want {
			t.Fatalf("step %d, load %v: %d threads, want %d", i, step.load, got, step.want)
		}
	}
}
