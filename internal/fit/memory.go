package fit

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// idle is the load below which a collection delays nobody.
	idle = 0.05

	// worthReturning is how much must have been allocated since the last return.
	worthReturning = 4 << 20

	// A small heap under steady traffic would be collected many times a second.
	// Once churn is allocated in one interval, it may grow by headroom between collections.
	churn, headroom = 4 << 20, 16 << 20

	// leastHeap is the size that the runtime scales by the percentage when less is live.
	leastHeap, usualPercent = 4 << 20, 100
)

// A heap has room to work in while it is busy, and gives back what a burst has
// left once the burst is over. By itself the runtime takes minutes to.
type heap struct {
	quiet     int
	started   bool   // what starting has left is given back
	allocated uint64 // in all, at the last look
	returned  uint64 // and at the last return
	percent   int
}

func (h *heap) follow(load float64) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	if percent := growth(allocated-h.allocated, live); percent != h.percent && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
		h.percent = percent
	}
	h.allocated = allocated

	if h.quiet++; load > idle {
		h.quiet = 0
	}
	if h.quiet != patience {
		return
	}
	if allocated-h.returned >= worthReturning {
		h.returned = allocated
		debug.FreeOSMemory()
	}
	if !h.started {
		h.started = true
		unmapProgram()
	}
}

// growth is the percentage by which the heap may grow before it is collected.
func growth(lately, live uint64) int {
	if lately < churn {
		return usualPercent
	}
	// In whole multiples, since each change stops the world.
	return usualPercent * int(max(1, headroom/max(live, leastHeap))) //nolint:gosec // at most 4
}
