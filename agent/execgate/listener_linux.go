package execgate

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/seccomp"
)

// newListener takes a descriptor of its own, since a worker may outlast the file.
func newListener(file *os.File) (seccomp.Listener, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("taking over the exec gate: %w", err)
	}
	seccomp.Listener(fd).TakeTurns()
	return seccomp.Listener(fd), nil
}

// nextCall returns nil once no process is left to make one.
func nextCall(l seccomp.Listener) (*seccomp.Call, error) {
	for {
		if call, err := l.Receive(); !errors.Is(err, unix.ENOENT) {
			return call, err
		}
		state := []unix.PollFd{{Fd: int32(l)}} //nolint:gosec // descriptors are small
		if _, err := unix.Poll(state, 0); err == nil && state[0].Revents&unix.POLLHUP != 0 {
			return nil, nil
		}
	}
}

// yield lets any other thread that is ready have this core.
func yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// A bell rings, once for each time that it is armed, if a call waits on a listener.
type bell struct {
	listener seccomp.Listener
	epoll    *os.File
	raw      syscall.RawConn
}

func newBell(l seccomp.Listener) (*bell, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = errors.Join(unix.SetNonblock(fd, true), unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, int(l), &unix.EpollEvent{Events: unix.EPOLLONESHOT}))
	b := &bell{listener: l, epoll: os.NewFile(uintptr(fd), "epoll")}
	if err == nil {
		b.raw, err = b.epoll.SyscallConn()
	}
	if err != nil {
		b.close()
	}
	return b, err
}

func (b *bell) close() { b.epoll.Close() }

// arm can fail only once the bell is closed.
func (b *bell) arm(on bool) {
	event := unix.EpollEvent{Events: unix.EPOLLONESHOT}
	if on {
		event.Events |= unix.EPOLLIN
	}
	_ = b.raw.Control(func(fd uintptr) { _ = unix.EpollCtl(int(fd), unix.EPOLL_CTL_MOD, int(b.listener), &event) })
}

// await reports false once the bell is closed.
func (b *bell) await() bool {
	return b.raw.Read(func(fd uintptr) bool {
		n, _ := restarting(func() (int, error) { return unix.EpollWait(int(fd), make([]unix.EpollEvent, 1), 0) })
		return n > 0
	}) == nil
}
