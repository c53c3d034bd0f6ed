package fit

import (
	"sync"
	"syscall"
)

// AmpleDescriptors leave some over when one agent is at all its limits, and both
// listeners are full of connections that have shown no token.
const AmpleDescriptors = 16384

// The runtime has raised the soft limit to the hard one by now.
var descriptors = sync.OnceValue(func() int {
	limit := syscall.Rlimit{Cur: AmpleDescriptors}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // cannot fail for this resource
	return int(min(limit.Cur, AmpleDescriptors))
})

// Descriptors returns how many files the process may have open, up to [AmpleDescriptors].
func Descriptors() int { return descriptors() }

// ToDescriptors lowers a limit on something that takes descriptors, in step with
// how far the process's own limit is below [AmpleDescriptors].
func ToDescriptors(limit int) int { return max(1, limit*descriptors()/AmpleDescriptors) }
