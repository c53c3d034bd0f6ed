//go:build !linux

package sandbox

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("only Linux can confine a command")

// A Sandbox cannot be made on this system.
type Sandbox struct{}

// Start fails.
func Start() (*Sandbox, error) { return nil, errNotLinux }

// Run fails.
func (*Sandbox) Run(context.Context, Spec) (int, error) { return 0, errNotLinux }

// Close does nothing.
func (*Sandbox) Close() {}

// Init fails.
func Init() error { return errNotLinux }

// Probe reports that nothing can be confined.
func Probe(context.Context) Support { return Support{Confine: errNotLinux, Capture: errNotLinux} }
