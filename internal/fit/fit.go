// Package fit keeps the Go runtime's threads and memory in step with the load.
package fit

import (
	"context"
	"os"
	"runtime"
	"syscall"
	"time"
)

const interval = 200 * time.Millisecond

// ToLoad runs until ctx ends. It leaves GOMAXPROCS and GOGC alone if the operator has set them.
func ToLoad(ctx context.Context) {
	var threads *pool
	if os.Getenv("GOMAXPROCS") == "" {
		threads = &pool{most: runtime.GOMAXPROCS(1), size: 1}
		defer runtime.SetDefaultGOMAXPROCS()
	}
	memory := heap{percent: usualPercent}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for used, since := processorTime(), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			total := processorTime()
			load := float64(total-used) / float64(now.Sub(since))
			if used, since = total, now; threads != nil {
				runtime.GOMAXPROCS(threads.resize(load))
			}
			memory.follow(load)
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
