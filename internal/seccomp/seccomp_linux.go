package seccomp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Listener is the descriptor on which the kernel reports stopped calls.
type Listener int

// A Call is the kernel's struct seccomp_notif.
type Call struct {
	ID     uint64
	Thread int32
	_      uint32
	Number uint32
	Arch   uint32
	_      uint64
	Args   [6]uint64
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// TakeTurns has caller and listener share a core, from Linux 6.6. Before, they are only slower.
func (l Listener) TakeTurns() {
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

// Receive waits for a call. ENOENT means that its thread has died, or that none is left.
func (l Listener) Receive() (*Call, error) {
	call := new(Call)
	_, err := ioctl(l, unix.SECCOMP_IOCTL_NOTIF_RECV, call)
	return call, err
}

// Waiting reports whether the call is still stopped, and so whether its thread's
// number has meant that thread all along.
func (l Listener) Waiting(call *Call) bool {
	_, err := ioctl(l, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &call.ID)
	return err == nil
}

// Fail ends the call with an error.
func (l Listener) Fail(call *Call, errno unix.Errno) {
	l.send(response{id: call.ID, errno: -int32(errno)}) //nolint:gosec // below 4096
}

// Succeed ends the call with a result, as if the kernel had carried it out.
func (l Listener) Succeed(call *Call, result int) {
	l.send(response{id: call.ID, value: int64(result)})
}

// Proceed leaves the call to the kernel, which reads its arguments afresh.
func (l Listener) Proceed(call *Call) {
	l.send(response{id: call.ID, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

func (l Listener) send(r response) {
	_, _ = ioctl(l, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // it fails only if the thread has died
}

// Give copies a descriptor into the caller, and returns its number there. It does
// not also answer, since the kernel then leaves the answer 0 if a signal interrupts it.
func (l Listener) Give(call *Call, fd, flags int) (int, error) {
	request := struct { // the kernel's struct seccomp_notif_addfd
		id                            uint64
		_, source, _, descriptorFlags uint32
	}{id: call.ID, source: uint32(fd), descriptorFlags: uint32(flags)} //nolint:gosec // neither is negative
	return ioctl(l, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request)
}

func ioctl[T any](l Listener, request uintptr, argument *T) (int, error) {
	for {
		switch result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(unsafe.Pointer(argument))); errno { //nolint:gosec // the kernel's interface
		case 0:
			return int(result), nil
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}
