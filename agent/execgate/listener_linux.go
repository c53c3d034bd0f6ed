package execgate

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A listener is where the kernel reports stopped calls.
type listener int

// A notice is the kernel's struct seccomp_notif.
type notice struct {
	id     uint64
	tid    int32
	_      uint32
	number uint32
	arch   uint32
	_      uint64
	args   [6]uint64
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// newListener takes a descriptor of its own, since a worker may outlast the file.
func newListener(file *os.File) (listener, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("taking over the exec gate: %w", err)
	}
	// From Linux 6.6, this has the two sides take turns on one core. Before, it is only slower.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return listener(fd), nil
}

func ioctl[T any](l listener, request uintptr, argument *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(unsafe.Pointer(argument))); errno { //nolint:gosec // the kernel's interface
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// next waits for a call. It returns nil once no process is left to make one.
func (l listener) next() (*notice, error) {
	for {
		n := new(notice)
		if err := ioctl(l, unix.SECCOMP_IOCTL_NOTIF_RECV, n); !errors.Is(err, unix.ENOENT) {
			return n, err
		}
		state := []unix.PollFd{{Fd: int32(l)}} //nolint:gosec // descriptors are small
		if _, err := unix.Poll(state, 0); err == nil && state[0].Revents&unix.POLLHUP != 0 {
			return nil, nil
		}
	}
}

// waiting reports whether the call is still stopped, and so whether its thread's
// number has meant that thread all along.
func (l listener) waiting(id uint64) bool {
	return ioctl(l, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == nil
}

// fail and proceed can themselves fail only if the caller has died.
func (l listener) fail(id uint64, errno unix.Errno) {
	_ = ioctl(l, unix.SECCOMP_IOCTL_NOTIF_SEND, &response{id: id, errno: -int32(errno)}) //nolint:gosec // below 4096
}

func (l listener) proceed(id uint64) {
	_ = ioctl(l, unix.SECCOMP_IOCTL_NOTIF_SEND, &response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

// A bell rings, once for each time that it is armed, if a call waits on a listener.
type bell struct {
	listener listener
	epoll    *os.File
	raw      syscall.RawConn
}

func newBell(l listener) (*bell, error) {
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
