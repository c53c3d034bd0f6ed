package fit

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// idle is the load below which a collection delays nobody.
	idle = 0.05

	// worthReturning is how much must have been allocated since the last return.
	worthReturning = 4 << 20
)

// A heap gives back what a burst of work has left, once the burst is over. By
// itself the runtime takes minutes to.
type heap struct {
	quiet     int
	allocated uint64 // in all, at the last return
}

func (h *heap) follow(load float64) {
	if h.quiet++; load > idle {
		h.quiet = 0
	}
	if h.quiet != patience {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	if metrics.Read(sample); sample[0].Value.Uint64()-h.allocated >= worthReturning {
		h.allocated = sample[0].Value.Uint64()
		debug.FreeOSMemory()
	}
}
