//go:build !linux

package scratchpg

import "syscall"

func endWithParent(*syscall.SysProcAttr) {}
