// Package run starts a command as an agent, confined so that the gateway is its
// only way out, and kills it when the agent is stopped.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// Options say what to run, and what it may reach beyond the default.
type Options struct {
	Command []string

	// Paths that the user has named.
	Write, Read, Hide []string

	// Keep are variables to pass on even though they look secret.
	Keep []string

	// HostSockets is [sandbox.Spec.HostSockets].
	HostSockets bool

	// Notices takes what the user should know.
	Notices io.Writer
}

func (o Options) notify(format string, args ...any) {
	fmt.Fprintf(o.Notices, "wirelatch: "+format+"\n", args...)
}

// Confined runs the command and returns its exit code. The error says why it did
// not start, or was killed. The sandbox starts up while find is called.
func Confined(ctx context.Context, find func() (*Gateway, error), options Options) (int, error) {
	box, err := sandbox.Start()
	if err != nil {
		return 1, fmt.Errorf("cannot confine the command: %w\n--unconfined gives it only the agent's variables", err)
	}
	defer box.Close()
	gateway, err := find()
	if err != nil {
		return 1, err
	}
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	if err := gateway.watch(ctx, kill, options); err != nil {
		return 1, err
	}
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return 1, fmt.Errorf("finding the working folder: %w", err)
	}
	environ, credentialFiles := gateway.variables(os.Environ(), options.Keep)
	spec := sandbox.Spec{Command: options.Command, Env: environ, Dir: dir, HostSockets: options.HostSockets, Capture: gateway.capture}
	layout, err := gateway.paths(dir, credentialFiles, options)
	if err != nil {
		return 1, err
	}
	spec.Paths = layout.paths
	if err := gateway.connect(&spec); err != nil {
		return 1, err
	}
	if err := gateway.gate(ctx, &spec); err != nil {
		return 1, err
	}
	defer noteStartupFiles(dir).report(options)
	sweep := layout.surveyRepositories(options)
	code, err := box.Run(ctx, spec)
	if left := sweep(); left != nil {
		return cmp.Or(code, 1), errors.Join(err, left)
	}
	return code, err
}

// Unconfined replaces this process with the command, which gets the agent's
// variables and nothing else of [Confined].
func Unconfined(gateway *Gateway, options Options) error {
	program, err := exec.LookPath(options.Command[0])
	if err != nil {
		return fmt.Errorf("%s: %w", options.Command[0], errors.Unwrap(err))
	}
	environ := gateway.environment.Apply(os.Environ())
	return fmt.Errorf("%s: %w", program, syscall.Exec(program, options.Command, environ))
}
