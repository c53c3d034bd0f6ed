package execgate

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/seccomp"
)

// restartCall is the kernel's ERESTARTNOINTR.
const restartCall = unix.Errno(513)

var errUntraceable = errors.New("the process cannot be traced, so what it starts could not be verified")

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// A stop is a caller that has been let into the kernel, and is stopped on its way out.
type stop struct {
	pid    int // or zero, if it has died
	signal uintptr

	// loaded is set if the exec worked. No instruction of the new program has run.
	loaded, asPlanned bool
}

// load lets a call go on. The kernel reads the name and arguments afresh, and
// another thread may have changed them, so the caller is traced until it has become
// the new program, and that is checked. An error means that the call still waits.
func (s *supervisor) load(c *caller, p *plan) (*stop, error) {
	if _, err := restarting(func() (struct{}, error) {
		return struct{}{}, ptrace(unix.PTRACE_SEIZE, c.tid, unix.PTRACE_O_TRACEEXEC|unix.PTRACE_O_EXITKILL)
	}); err != nil {
		return nil, fmt.Errorf("%w: %w", errUntraceable, err)
	}
	interrupted := make(chan struct{})
	s.mu.Lock()
	s.watched[c.tid] = interrupted
	s.mu.Unlock()
	s.listener.Proceed(c.Call)
	_ = ptrace(unix.PTRACE_INTERRUPT, c.tid, 0) // this stops it should the exec fail; if not, it may have a new number by now
	close(interrupted)

	// A thread that execs takes its process's number. These options leave out every
	// real child, so the caller is all that there is to wait for.
	var status unix.WaitStatus
	pid, err := restarting(func() (int, error) { return unix.Wait4(-1, &status, unix.WCLONE|unix.WNOTHREAD, nil) })
	s.mu.Lock()
	if s.watched[c.tid] == interrupted {
		delete(s.watched, c.tid)
	}
	s.mu.Unlock()
	switch event := status >> 16; {
	case err != nil || !status.Stopped():
		return &stop{}, nil
	case event == unix.PTRACE_EVENT_EXEC:
		return &stop{pid: pid, loaded: true, asPlanned: p.matches(c, pid)}, nil
	case event == 0:
		return &stop{pid: pid, signal: uintptr(status.StopSignal())}, nil
	}
	return &stop{pid: pid}, nil
}

func (s *stop) resume() {
	if s.pid != 0 && ptrace(unix.PTRACE_DETACH, s.pid, s.signal) != nil {
		release(s.pid)
	}
}

func (s *stop) kill() {
	_ = unix.Kill(s.pid, unix.SIGKILL) // it cannot have been reaped
	release(s.pid)
}

// release waits for a traced process that has been killed, which lets its parent hear of it.
func release(pid int) {
	_, _ = restarting(func() (int, error) { return unix.Wait4(pid, nil, unix.WCLONE|unix.WNOTHREAD, nil) })
}

// isWatched reports a thread whose exec failed, and that made another
// before [supervisor.load] could stop it. The call must be sent back, by way of that
// stop, to be made again.
func (s *supervisor) isWatched(n *seccomp.Call) bool {
	s.mu.Lock()
	interrupted, ok := s.watched[int(n.Thread)]
	s.mu.Unlock()
	if ok {
		<-interrupted
	}
	return ok
}

// matches reports whether the process, which is stopped and shares its memory with
// no other, is the one that was planned.
func (p *plan) matches(c *caller, pid int) bool {
	if pid != c.tid {
		if c.close(); c.open(pid) != nil {
			return false
		}
	}
	want := strings.Join(p.args, "\x00") + "\x00"
	c.openCmdline()
	args, _ := read(c.cmdline, make([]byte, len(want)+1)) // what cannot be read does not match
	image, _ := inodeAt(c.proc, "exe")
	dir, _ := inodeAt(c.proc, "cwd")
	if string(args) != want || image != p.image || dir != p.dir {
		return false
	}
	c.root = nil
	for _, planned := range p.opened {
		f, err := c.find(unix.AT_FDCWD, planned.name)
		if err != nil {
			return false
		}
		if f.close(); inodeOf(&f.stat) != planned.inode {
			return false
		}
	}
	return true
}
