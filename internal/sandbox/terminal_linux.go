package sandbox

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A terminal joins the user's to a pty inside the sandbox. The command never
// holds the user's own, so it can neither type into it nor read from it while
// the shell has it. The methods of a nil terminal do nothing.
type terminal struct {
	terminalPlan
	fd   int
	file *os.File

	mu     sync.Mutex
	master *os.File
	pty    syscall.RawConn
	saved  *unix.Termios // set while the user's terminal is raw
	closed bool
	buffer [16 << 10]byte
}

func newTerminal(fd int, file *os.File) (*terminal, error) {
	settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
	if err != nil {
		return nil, err
	}
	return &terminal{terminalPlan: terminalPlan{Settings: *settings, Size: *size}, fd: fd, file: file}, nil
}

// exclusive is false in a pipeline, where others write to the user's terminal
// too, and so it must go on translating newlines itself.
func (t *terminal) exclusive() bool { return t.Streams[0] && t.Streams[1] }

func (t *terminal) plan() *terminalPlan {
	if t == nil {
		return nil
	}
	p := t.terminalPlan
	if !t.exclusive() {
		p.Settings.Oflag &^= unix.OPOST
	}
	if !t.inForeground() { // the settings are those of the shell's line editor
		p.Settings.Lflag |= unix.ICANON | unix.ECHO
		p.Settings.Iflag |= unix.ICRNL
	}
	return &p
}

func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp() // an error means no job control
}

func (t *terminal) attach(master *os.File) (err error) {
	if t.pty, err = master.SyscallConn(); err != nil {
		return err
	}
	t.master = master
	t.refresh()
	go func() {
		for ended := false; !ended; {
			if t.pty.Read(func(fd uintptr) bool {
				t.mu.Lock()
				defer t.mu.Unlock()
				err := t.copyOutput(fd)
				ended = err != nil && !errors.Is(err, unix.EAGAIN)
				return err == nil || ended
			}) != nil {
				return
			}
		}
	}()
	if t.Streams[0] {
		go t.copyInput()
	}
	return nil
}

// copyOutput moves one buffer. It needs the lock.
func (t *terminal) copyOutput(master uintptr) error {
	n, err := unix.Read(int(master), t.buffer[:])
	if n <= 0 {
		return errors.Join(err, os.ErrClosed)
	}
	output := t.file
	if t.Streams[1] {
		output = os.Stdout
	} else if t.Streams[2] {
		output = os.Stderr
	}
	_, _ = output.Write(t.buffer[:n]) // after a hang-up it is dropped, so that the command can end
	return nil
}

func (t *terminal) copyInput() {
	const recheck = 100 * time.Millisecond // fg tells a running job nothing
	buffer := make([]byte, 4096)
	for {
		if !t.inForeground() {
			time.Sleep(recheck)
			continue
		}
		t.mu.Lock()
		raw, closed := t.saved != nil, t.closed
		t.mu.Unlock()
		if closed {
			return
		}
		if !raw {
			t.refresh()
		}
		ready, _ := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, int(recheck.Milliseconds()))
		if ready <= 0 || !t.inForeground() {
			continue
		}
		n, err := unix.Read(0, buffer)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
			continue
		} else if err != nil {
			return
		}
		if n == 0 {
			return // a hang-up
		}
		if _, err := t.master.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// refresh passes the window's size on, and leaves keys to the pty if this job
// has the terminal. Should either fail, the terminal has gone.
func (t *terminal) refresh() {
	if t == nil || t.master == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if size, err := unix.IoctlGetWinsize(t.fd, unix.TIOCGWINSZ); err == nil {
		_ = t.pty.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
	if t.closed || !t.Streams[0] || !t.inForeground() {
		return
	}
	settings, err := unix.IoctlGetTermios(t.fd, unix.TCGETS)
	if err != nil {
		return
	}
	if t.saved == nil {
		t.saved = new(*settings)
	}
	settings.Iflag &^= unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	settings.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	settings.Cc[unix.VMIN], settings.Cc[unix.VTIME] = 1, 0
	if t.exclusive() {
		settings.Oflag &^= unix.OPOST
	}
	_ = unix.IoctlSetTermios(t.fd, unix.TCSETS, settings)
}

// whileRestored calls do with the output written and the terminal as it was.
func (t *terminal) whileRestored(do func()) {
	if t == nil || t.master == nil {
		do()
		return
	}
	defer t.refresh()
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.pty.Control(func(fd uintptr) {
		const most = 64 // buffers, which is more than a pty holds
		for i := 0; i < most && t.copyOutput(fd) == nil; i++ {
		}
	})
	if t.saved != nil && t.inForeground() {
		_ = unix.IoctlSetTermios(t.fd, unix.TCSETS, t.saved)
	}
	t.saved = nil
	do()
}

func (t *terminal) close() {
	if t != nil && t.master != nil {
		t.whileRestored(func() { t.closed = true })
		t.master.Close()
	}
}

// suspend stops this job as Ctrl-Z would have, and returns when it is continued,
// or at once if no shell could continue it. Package signal cannot give SIGTSTP
// its default action back.
func suspend() {
	type sigaction struct{ handler, flags, restorer, mask uint64 }
	const ignore, maskSize = 1, 8
	swap := func(action sigaction) (old sigaction) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0) //nolint:gosec // as the kernel lays it out
		return old
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer swap(swap(sigaction{handler: ignore}))
	_ = unix.Kill(0, unix.SIGTSTP) // the rest of the job
	swap(sigaction{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
}
