package fit

import "testing"

func TestPoolFollowsTheLoad(t *testing.T) {
	p := pool{size: 1, most: 6}
	for i, step := range []struct {
		load float64
		want int
	}{
		{0, 1}, {0.6, 1}, {0.8, 2}, {2, 4}, {4, 6}, {6, 6},
		{0.1, 6}, {0.1, 6}, {5, 6}, // a short lull changes nothing
		{1.9, 6}, {1.9, 6}, {1.9, 3},
		{0, 3}, {0, 3}, {0, 1},
	} {
		if got := p.resize(step.load); got != step.want {
			t.Fatalf("step %d, load %v: %d threads, want %d", i, step.load, got, step.want)
		}
	}
}

func TestOnlyASmallBusyHeapGetsHeadroom(t *testing.T) {
	const mib = 1 << 20
	for _, tt := range []struct {
		lately, live uint64
		want         int
	}{{1 * mib, 2 * mib, 100}, {8 * mib, 0, 400}, {8 * mib, 8 * mib, 200}, {8 * mib, 500 * mib, 100}} {
		if got := growth(tt.lately, tt.live); got != tt.want {
			t.Errorf("%+v: got %d", tt, got)
		}
	}
}
