package gateway

import (
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

func TestCountingAllocatesNothing(t *testing.T) {
	meter, r := new(Meter), &Request{Identity: &Identity{Agent: "coder"}, Endpoint: &config.Endpoint{Endpoint: policy.Endpoint{Name: "shop"}}}
	allocations := testing.AllocsPerRun(99, func() {
		r.counts = nil // as in a new request
		meter.decided(r, policy.Allow)
		r.counts.finished(&Outcome{Duration: DurationBounds[1]})
	})
	r.counts.finished(&Outcome{Duration: time.Hour})
	durations := &meter.Endpoint("shop").Durations
	if onBound, beyond := durations[1].Load(), durations[len(DurationBounds)].Load(); allocations != 0 || onBound != 100 || beyond != 1 {
		t.Errorf("%v allocations, %d in the second bucket and %d in the last", allocations, onBound, beyond)
	}
}
