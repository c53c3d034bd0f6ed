package credentials

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

// Command is a program that prints a secret. It runs without a shell or input.
type Command struct {
	Args    []string
	Dir     string
	Env     []string      // NAME=value, added to the gateway's
	Refresh time.Duration // 30 s if zero
	Egress  Egress
}

// String has only a digest of the arguments, in case one of them is a secret.
func (c Command) String() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", c.Args, c.Env, c.Dir, c.Refresh))
	return fmt.Sprintf("command(%q, ...) #%x", c.Args[0], digest[:6])
}

// Fetch implements [Source].
func (c Command) Fetch(ctx context.Context) (string, time.Duration, error) {
	var output cappedOutput
	command := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	command.Dir, command.Env, command.Stdout = c.Dir, append(c.Egress.environment(), c.Env...), &output
	// In a session of its own it cannot wait at a terminal's prompt, and its children end with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	var exit *exec.ExitError
	switch err := command.Run(); {
	case output.overflowed:
		return "", 0, fmt.Errorf("it printed more than %d MiB", maxAnswer>>20)
	case ctx.Err() != nil:
		return "", 0, errors.New("it did not finish in time; make sure that it asks for no input")
	case errors.As(err, &exit):
		return "", 0, fmt.Errorf("%w; its output might hold a secret, so run it yourself to see why", exit)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // a daemon that it started may keep the pipe
		return "", 0, err
	}
	return trimEnd(output.text), cmp.Or(c.Refresh, 30*time.Second), nil
}

type cappedOutput struct {
	text       []byte
	overflowed bool
}

func (o *cappedOutput) Write(p []byte) (int, error) {
	if o.overflowed = o.overflowed || len(o.text)+len(p) > maxAnswer; o.overflowed {
		return 0, errors.New("too much output")
	}
	o.text = append(o.text, p...)
	return len(p), nil
}
