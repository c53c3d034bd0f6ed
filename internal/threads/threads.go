// Package threads runs Go code on as few threads as the load needs.
//
// A relay does little work for each packet. While a spare thread waits for the
// network, every packet wakes it, which costs more than the work itself; one
// busy thread finds several packets ready at a time.
package threads

import (
	"context"
	"math"
	"os"
	"runtime"
	"syscall"
	"time"
)

const (
	interval = 200 * time.Millisecond

	// busy is the share of their time past which the threads are too few.
	busy = 0.9

	// patience is how many quiet intervals pass before threads are given up.
	patience = 3
)

// Fit adjusts GOMAXPROCS until ctx ends, unless the operator has set it.
func Fit(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	pool := pool{most: runtime.GOMAXPROCS(1), size: 1}
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for used, since := processorTime(), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			total := processorTime()
			runtime.GOMAXPROCS(pool.resize(float64(total-used) / float64(now.Sub(since))))
			used, since = total, now
		}
	}
}

type pool struct{ size, most, quiet int }

// resize returns how many threads suit a load, given in processors kept busy.
func (p *pool) resize(load float64) int {
	needed := max(1, int(math.Ceil(load/busy)))
	if p.quiet++; needed >= p.size {
		p.quiet = 0
	}
	switch {
	case needed > p.size:
		p.size = min(2*p.size, p.most) // a full pool hides how much more is wanted
	case p.quiet >= patience:
		p.size, p.quiet = needed, 0
	}
	return p.size
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
