package sandbox

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// The exit codes that shells give for a command that does not start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// A parent is PID 1. When it exits, the kernel kills all else in the sandbox.
type parent struct {
	plan
	channel  channel
	streams  []uintptr
	terminal int
	root     *root
	locks    []lock
	ending   sync.Mutex
}

// Init is PID 1. It returns only if [Start] did not start it.
func Init() error {
	if os.Getpid() != 1 {
		return errors.New("this is a step of `wirelatch run`, and of no use alone")
	}
	var (
		p   parent
		err error
	)
	if p.channel, err = openChannel(channelFD); err != nil {
		return err
	}
	arrived := p.channel.messages()
	first, open := <-arrived
	if !open {
		os.Exit(exitFailure)
	}
	if err := p.prepare(first.files); err != nil {
		p.end(exitFailure, fmt.Errorf("cannot confine the command: %w", withRemedy(err)))
	}
	var (
		command     atomic.Int64
		askedToStop atomic.Bool
	)
	go p.obey(arrived, &command, &askedToStop)
	started := make(chan int)
	go func() {
		runtime.LockOSThread() // for good: the thread is of no other use afterwards
		started <- p.start()
	}()
	pid := <-started
	command.Store(int64(pid))
	closeAll(first.files)
	_ = p.channel.send(message{kind: kindStarted}) // obey sees a broken channel
	p.reap(pid, &askedToStop)
	return nil
}

// end reports and exits. Only its first caller is heard.
func (p *parent) end(code int, err error) {
	p.ending.Lock()
	_ = unix.Kill(-1, unix.SIGKILL) // there may be nobody
	for waited := error(nil); !errors.Is(waited, unix.ECHILD); {
		_, waited = unix.Wait4(-1, nil, unix.WALL, nil)
	}
	if p.root != nil {
		if made := p.root.removeAbsent(); made != nil {
			code, err = cmp.Or(code, exitFailure), errors.Join(err, made)
		}
	}
	p.releaseLocks()
	m := message{kind: kindEnded, number: byte(code)} //nolint:gosec // an exit code
	if err != nil {
		m.text = err.Error()
	}
	_ = p.channel.send(m)
	os.Exit(0)
}

func (p *parent) prepare(files []*os.File) error {
	if len(files) == 0 {
		return unix.EMFILE
	}
	if err := gob.NewDecoder(files[0]).Decode(&p.plan); err != nil {
		return err
	}
	if err := unix.CloseRange(channelFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("closing inherited descriptors: %w", err)
	}
	// In a mount namespace of its own making, the command could shed the mounts
	// that keep a hidden file from being replaced.
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if err := p.connect(); err != nil {
		return err
	}
	if err := p.takeLocks(); err != nil {
		return err
	}
	root, err := buildRoot(p.Paths)
	if err != nil {
		return err
	}
	p.root = root
	if leases := root.leases; leases != nil {
		go func() { p.end(exitSignal+int(unix.SIGKILL), watchLeases(leases)) }()
	}
	go func() { p.end(exitSignal+int(unix.SIGKILL), root.watch()) }()
	if err := os.Chdir(p.Dir); err != nil {
		return err
	}
	return p.openStreams(files[1:])
}

func (p *parent) openStreams(files []*os.File) error {
	if p.Terminal != nil {
		if err := p.openTerminal(); err != nil {
			return fmt.Errorf("making a terminal: %w", err)
		}
	}
	for fd := range 3 {
		if p.Terminal != nil && p.Terminal.Streams[fd] {
			p.streams = append(p.streams, uintptr(p.terminal))
		} else if len(files) > 0 {
			p.streams, files = append(p.streams, files[0].Fd()), files[1:]
		}
	}
	return nil
}

// openTerminal makes PID 1 lead the pty's session, as a shell would, so that the
// command is a job that can be stopped.
func (p *parent) openTerminal() error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	if p.terminal, err = unix.Open("/dev/pts/0", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	return errors.Join(
		unix.IoctlSetInt(p.terminal, unix.TIOCSCTTY, 0),
		unix.IoctlSetTermios(p.terminal, unix.TCSETS, &p.Terminal.Settings),
		unix.IoctlSetWinsize(p.terminal, unix.TIOCSWINSZ, &p.Terminal.Size),
		p.channel.give(kindTerminal, master),
	)
}

// start restricts its thread, and forks the command from it. That spares running
// the program a third time.
func (p *parent) start() int {
	if err := p.restrict(); err != nil {
		p.end(exitFailure, fmt.Errorf("cannot confine the command: %w", err))
	}
	if len(p.Command) == 0 {
		p.end(0, nil)
	}
	for _, entry := range p.Env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			_ = os.Setenv("PATH", path) // it came from an environment
		}
	}
	var pid int
	program, err := exec.LookPath(p.Command[0])
	if err == nil {
		pid, err = syscall.ForkExec(program, p.Command, &syscall.ProcAttr{
			Env: p.Env, Files: p.streams,
			Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: p.Terminal != nil, Ctty: p.terminal},
		})
	}
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		p.end(exitNotFound, fmt.Errorf("%s: command not found inside the sandbox; if it is there outside, show its folder with --read", p.Command[0]))
	case err != nil:
		p.end(exitCannotRun, fmt.Errorf("%s: %w", p.Command[0], err))
	}
	return pid
}

// obey carries out what the process outside asks, and ends all when that hangs up.
func (p *parent) obey(arrived <-chan message, command *atomic.Int64, askedToStop *atomic.Bool) {
	for m := range arrived {
		target, number := -int(command.Load()), syscall.Signal(m.number) // the whole job, as from a keyboard
		switch {
		case m.kind == kindResume:
			target, number = -1, unix.SIGCONT
		case number == unix.SIGTSTP:
			askedToStop.Store(true)
		case number == unix.SIGTERM, number == unix.SIGUSR1, number == unix.SIGUSR2:
			target = -target
		}
		_ = unix.Kill(target, number) // it may have just ended
	}
	p.end(exitFailure, nil)
}

func (p *parent) reap(command int, askedToStop *atomic.Bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			p.end(exitFailure, err)
		case pid != command:
		case status.Exited():
			p.end(status.ExitStatus(), nil)
		case status.Signaled():
			p.end(exitSignal+int(status.Signal()), nil)
		case askedToStop.Swap(false) || p.Terminal != nil:
			// Nothing may run on while the process that would kill it sleeps.
			_ = unix.Kill(-1, unix.SIGSTOP)
			_ = p.channel.send(message{kind: kindSuspended})
		}
	}
}
