package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A lease has the kernel hold back whoever would replace a covered file from outside,
// and so drop its cover, until this process has ended. By then so has the command.
type lease struct {
	path string

	// The file is open twice. Any change waits for the delegation on one, and only
	// opening it to write also waits for the plain lease on the other.
	delegated, leased int
	folder            int
}

// takeLease must come before the cover. It needs Linux 6.19, and a file of the
// user's own on a local disk that nobody is writing. Otherwise [root.watch] is all there is.
func (r *root) takeLease(at place, n *node) {
	if !n.info.Mode().IsRegular() {
		return
	}
	var fds []int
	for _, name := range []string{at.name, at.name, "."} {
		if fd, err := openExact(at.dir, name, unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
			fds = append(fds, fd)
		}
	}
	if len(fds) == 3 {
		if l := (lease{n.path, fds[0], fds[1], fds[2]}); l.take() == nil {
			r.leases = append(r.leases, l)
			return
		}
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
}

func (l lease) take() error {
	_, err := unix.FcntlInt(uintptr(l.leased), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, err = delegation(l.delegated, unix.F_SETDELEG, unix.F_RDLCK)
	}
	if err != nil {
		l.release()
	}
	return err
}

// release fails only for what is not held.
func (l lease) release() {
	_, _ = delegation(l.delegated, unix.F_SETDELEG, unix.F_UNLCK)
	_, _ = unix.FcntlInt(uintptr(l.leased), unix.F_SETLEASE, unix.F_UNLCK)
}

// delegation sets or gets one. Its kind is F_UNLCK once somebody waits for it.
func delegation(fd int, command uintptr, kind uint16) (uint16, error) {
	request := struct { // the kernel's struct delegation
		_       uint32
		kind, _ uint16
	}{kind: kind}
	if _, _, errno := unix.Syscall(unix.SYS_FCNTL, uintptr(fd), command, uintptr(unsafe.Pointer(&request))); errno != 0 { //nolint:gosec // the kernel's interface
		return unix.F_UNLCK, errno
	}
	return request.kind, nil
}

// watchLeases returns when the command must end before a change can go ahead.
func watchLeases(leases []lease) error {
	waiting := make(chan os.Signal, 1)
	for signal.Notify(waiting, unix.SIGIO); ; <-waiting {
		for _, l := range leases {
			if kind, _ := delegation(l.delegated, unix.F_GETDELEG, 0); kind != unix.F_RDLCK && !l.letWrite() {
				return fmt.Errorf("the command was killed before %s was changed from outside, which could have uncovered it. To change it while a command runs, keep it outside the writable folders", l.path)
			}
		}
	}
}

// letWrite lets the file be written in place, which keeps its cover. Meanwhile no
// name in its folder can change, since some editors open a file and then replace it.
func (l lease) letWrite() bool {
	if kind, err := unix.FcntlInt(uintptr(l.leased), unix.F_GETLEASE, 0); err != nil || kind == unix.F_RDLCK {
		return false
	}
	holdFolder := func() error {
		_, err := delegation(l.folder, unix.F_SETDELEG, unix.F_RDLCK)
		return err
	}
	if whenFree(holdFolder) != nil {
		return false
	}
	if l.release(); whenFree(l.take) != nil {
		return false
	}
	_, err := delegation(l.folder, unix.F_SETDELEG, unix.F_UNLCK)
	return err == nil
}

// whenFree gives up long before the kernel would take a lease away.
func whenFree(take func() error) error {
	const interval, patience = 5 * time.Millisecond, 2 * time.Second
	var err error = unix.EAGAIN
	for began := time.Now(); errors.Is(err, unix.EAGAIN) && time.Since(began) < patience; err = take() {
		time.Sleep(interval)
	}
	return err
}
