//go:build !linux

package execgate

import (
	"context"
	"errors"
	"os"

	"golang.org/x/net/bpf"
)

var errNotLinux = errors.New("the exec gate needs Linux")

// Supported reports why the gate cannot work here.
func Supported() error { return errNotLinux }

// Filter needs Linux.
func Filter() []bpf.RawInstruction { return nil }

// Supervise needs Linux.
func Supervise(context.Context, *os.File, Options) error { return errNotLinux }

func yield() {}
