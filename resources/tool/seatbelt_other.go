//go:build !linux

package tool

import (
	"context"
	"slices"

	"github.com/wirelatch/wirelatch/resources/process"
)

func (l *launch) confine(ctx context.Context) (process.Result, error) {
	program, err := process.Find("/usr/bin/sandbox-exec", nil)
	if err != nil {
		return process.Result{}, errNoSandbox("this system has neither bubblewrap nor Seatbelt")
	}
	scratch, proxy, err := l.onHost(ctx)
	if err != nil {
		return process.Result{}, err
	}
	l.spec.Argv = slices.Concat([]string{program}, l.seatbeltProfile(scratch, proxy), l.spec.Argv)
	return l.start(ctx)
}
