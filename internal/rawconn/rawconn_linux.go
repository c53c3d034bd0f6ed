package rawconn

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/replay"
)

// Wrap returns conn itself unless it is a socket.
func Wrap(conn net.Conn) net.Conn {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	c := &rawConn{Conn: conn, raw: raw}
	c.reading.step, c.writing.step = c.reading.read, c.writing.write
	return c
}

type rawConn struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing transfer
}

// A transfer is the state of one Read or Write, kept so that none allocates.
type transfer struct {
	mu     sync.Mutex
	step   func(fd uintptr) (done bool)
	buffer []byte
	moved  int
	errno  syscall.Errno
}

func (c *rawConn) Read(p []byte) (int, error) {
	n, err := c.run("read", &c.reading, c.raw.Read, p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (c *rawConn) Write(p []byte) (int, error) { return c.run("write", &c.writing, c.raw.Write, p) }

func (c *rawConn) run(name string, t *transfer, poll func(func(uintptr) bool) error, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buffer, t.moved, t.errno = p, 0, 0
	err := poll(t.step)
	if t.buffer = nil; err == nil && t.errno != 0 {
		err = &net.OpError{Op: name, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(name, t.errno)}
	}
	return t.moved, err
}

func (t *transfer) read(fd uintptr) bool { return t.call(unix.SYS_RECVFROM, fd, 0) }

func (t *transfer) write(fd uintptr) bool {
	for t.moved < len(t.buffer) && t.errno == 0 {
		if !t.call(unix.SYS_SENDTO, fd, unix.MSG_NOSIGNAL) {
			return false
		}
	}
	return true
}

// call reports false if the socket is not ready. It takes the socket calls, which
// skip the checks that read and write make for files.
func (t *transfer) call(trap, fd, flags uintptr) bool {
	for {
		rest := t.buffer[t.moved:]
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), flags, 0, 0) //nolint:gosec // as the syscall package does
		switch errno {
		case syscall.EINTR:
			continue
		case syscall.EAGAIN:
			return false
		case 0:
			t.moved += int(n)
		default:
			t.errno = errno
		}
		return true
	}
}

func (c *rawConn) CloseWrite() error { return replay.CloseWrite(c.Conn) }

func (c *rawConn) SyscallConn() (syscall.RawConn, error) { return c.raw, nil }

func wouldWait(fd uintptr) bool {
	var room [1]byte
	probe := transfer{buffer: room[:]}
	return !probe.call(unix.SYS_RECVFROM, fd, unix.MSG_PEEK)
}

// smallWrite takes the kernel less time to copy than a thread takes to wake.
const smallWrite = 16 << 10

// WriteFile is file.Write, for a file on a disk that no other goroutine is closing.
func WriteFile(file *os.File, p []byte) (int, error) {
	written := 0
	if len(p) > 0 && len(p) <= smallWrite {
		n, _, errno := syscall.RawSyscall(unix.SYS_WRITE, file.Fd(), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p))) //nolint:gosec // as the syscall package does
		if errno == 0 {
			written = int(n)
		}
		if written == len(p) {
			return written, nil
		}
	}
	n, err := file.Write(p[written:]) // which also meets any error again, and words it
	return written + n, err
}
