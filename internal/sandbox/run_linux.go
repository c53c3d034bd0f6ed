package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	exitFailure = 1
	exitSignal  = 128 // plus the signal's number, as shells have it
)

// Run runs the command on this process's standard streams, passes signals on to
// it, and returns its exit code once nothing is left in the sandbox. An error
// says why it did not start or was killed, as it is when ctx ends.
func (s *Sandbox) Run(ctx context.Context, spec Spec) (code int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signals := make(chan os.Signal, 16)
	streams := &streams{}
	defer func() {
		s.Close()
		streams.finish()
		signal.Stop(signals)
	}()
	if len(spec.Command) > 0 {
		if err := streams.open(); err != nil {
			return exitFailure, err
		}
		for _, passed := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH} {
			if !signal.Ignored(passed) {
				signal.Notify(signals, passed)
			}
		}
	}
	if err := s.sendPlan(spec, streams); err != nil {
		return exitFailure, fmt.Errorf("setting up the sandbox: %w", err)
	}
	// Its own goroutine, so that a terminal that takes no output delays no kill.
	defer context.AfterFunc(ctx, s.kill)()
	for started := false; err == nil; {
		select {
		case received := <-signals:
			switch number := received.(syscall.Signal); {
			case number == unix.SIGWINCH || number == unix.SIGCONT:
				streams.terminal.refresh()
			case started:
				_ = s.channel.send(message{kind: kindSignal, number: byte(number)}) //nolint:gosec // a small number; if it has just ended, that is read next
			case number != unix.SIGTSTP:
				return exitSignal + int(number), nil
			}
		case m, open := <-s.arrived:
			switch {
			case ctx.Err() != nil:
				return exitSignal + int(unix.SIGKILL), context.Cause(ctx)
			case !open:
				return exitSignal + int(unix.SIGKILL), errors.New("the sandbox's first process was killed")
			case m.kind == kindEnded && m.text != "":
				return int(m.number), errors.New(m.text)
			case m.kind == kindEnded:
				return int(m.number), nil
			case m.kind == kindStarted:
				started = true
			case m.kind == kindSuspended:
				streams.terminal.whileRestored(suspend)
				_ = s.channel.send(message{kind: kindResume}) // likewise
			case len(m.files) != 1:
				err = errors.New("setting up the sandbox: too many open files")
			case m.kind == kindListener:
				err = accept(ctx, m.files[0], spec.Listeners[0].Serve)
				spec.Listeners = spec.Listeners[1:]
			case m.kind == kindDevice:
				go spec.Capture(ctx, m.files[0])
			case m.kind == kindTerminal:
				err = streams.terminal.attach(m.files[0])
			case m.kind == kindGate:
				go func() {
					cancel(errors.Join(errors.New("the exec gate has ended, so the command was killed"), spec.Gate.Serve(ctx, m.files[0], s.init.Process.Pid)))
				}()
			}
		}
	}
	return exitFailure, err
}

func (s *Sandbox) sendPlan(spec Spec, streams *streams) error {
	p := plan{
		Command: spec.Command, Env: spec.Env, Dir: spec.Dir, Paths: spec.Paths,
		Capture: spec.Capture != nil, HostSockets: spec.HostSockets, Terminal: streams.terminal.plan(),
	}
	for _, listener := range spec.Listeners {
		p.Listen = append(p.Listen, listener.Address)
	}
	if spec.Gate != nil {
		p.Filter = spec.Gate.Filter
	}
	// Arguments and variables can be larger than any message.
	fd, err := unix.MemfdCreate("plan", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "plan")
	defer file.Close()
	if err := gob.NewEncoder(file).Encode(p); err != nil {
		return err
	}
	if _, err := file.Seek(0, 0); err != nil {
		return err
	}
	defer streams.sent()
	return s.channel.send(message{kind: kindPlan}, append([]int{fd}, streams.fds...)...)
}

func accept(ctx context.Context, file *os.File, serve func(context.Context, *net.TCPConn)) error {
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				go serve(ctx, conn.(*net.TCPConn))
			} else {
				time.Sleep(10 * time.Millisecond) // until descriptors are free again
			}
		}
	}()
	return nil
}
