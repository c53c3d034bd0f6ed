package execgate

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/seccomp"
)

// restartCall is the kernel's ERESTARTNOINTR.
const restartCall = unix.Errno(513)

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// launch lets an allowed call go on. The kernel reads the name and arguments
// afresh, and another thread may have changed them, so the caller is traced until
// it has become the new program, and that is checked before its first instruction.
// An error means that the call is still stopped.
func (s *supervisor) launch(ctx context.Context, c *caller, p *plan) error {
	if c.traced { // a process has one tracer, and the gateway has accepted that
		s.listener.Proceed(c.Call)
		return nil
	}
	if _, err := restarting(func() (struct{}, error) {
		return struct{}{}, ptrace(unix.PTRACE_SEIZE, c.tid, unix.PTRACE_O_TRACEEXEC|unix.PTRACE_O_EXITKILL)
	}); err != nil {
		return fmt.Errorf("the process cannot be traced, so what it starts could not be verified: %w", err)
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
	if err != nil || !status.Stopped() {
		return nil // it has died
	}
	var signal uintptr
	switch event := status >> 16; {
	case event == unix.PTRACE_EVENT_EXEC && !p.matches(c, pid):
		if err := s.Gateway.judge(ctx, agentapi.FrameSwapped, p.payload, silent{}); err != nil {
			c.tell(inWords(err))
		}
		_ = unix.Kill(pid, unix.SIGKILL) // it cannot have been reaped
		release(pid)
		return nil
	case event == 0:
		signal = uintptr(status.StopSignal())
	}
	if ptrace(unix.PTRACE_DETACH, pid, signal) != nil {
		release(pid)
	}
	return nil
}

// release waits for a traced process that has been killed, which lets its parent hear of it.
func release(pid int) {
	_, _ = restarting(func() (int, error) { return unix.Wait4(pid, nil, unix.WCLONE|unix.WNOTHREAD, nil) })
}

// isWatched reports a thread whose exec failed, and that made another
// before [supervisor.launch] could stop it. The call must be sent back, by way of that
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
	args, _ := readAt(c.proc, "cmdline", make([]byte, len(want)+1)) // what cannot be read does not match
	image, _ := inodeAt(c.proc, "exe")
	dir, _ := inodeAt(c.proc, "cwd")
	if string(args) != want || image != p.image || dir != p.dir {
		return false
	}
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
