//go:build !linux

package box

import "syscall"

// keepTo leaves it to the source address, which goes when the device does.
func keepTo(string) func(_, _ string, conn syscall.RawConn) error { return nil }
