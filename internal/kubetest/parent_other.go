//go:build !linux

package kubetest

import "syscall"

func endingWithParent() *syscall.SysProcAttr { return nil }
