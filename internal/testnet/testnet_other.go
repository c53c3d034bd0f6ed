//go:build !linux

package testnet

import (
	"errors"
	"syscall"
)

func isolated() *syscall.SysProcAttr { return nil }

func machineAttributes() *syscall.SysProcAttr { return nil }

func bindMount(_, _ string) error { return errors.New("network namespaces need Linux") }
