package execgate

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// lookInterval is how often a process that waits for a verdict is looked at.
	lookInterval = 100 * time.Millisecond

	// A gateway on this machine answers within quickAnswer. Staying awake for
	// that long costs the caller less than waking a core that has gone idle.
	quickAnswer = 200 * time.Microsecond
)

// A link is one connection to the gateway.
type link struct {
	// stream's Read gives up after lookInterval, with [os.ErrDeadlineExceeded].
	stream io.ReadWriteCloser
	reader *bufio.Reader

	// awaited says why nobody needs the answer any more.
	awaited func() error
}

func newLink(conn net.Conn) (*link, error) {
	l := &link{stream: timedConn{conn}}
	if plain, ok := conn.(*net.TCPConn); ok {
		defer conn.Close()
		raw, err := plain.SyscallConn()
		if err != nil {
			return nil, err
		}
		var fd int
		if closed := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil || err != nil {
			return nil, errors.Join(closed, err)
		}
		l.stream = socket(fd)
	}
	l.reader = bufio.NewReader(l)
	return l, nil
}

func (l *link) Read(p []byte) (int, error) {
	for {
		if n, err := l.stream.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if err := l.awaited(); err != nil {
			return 0, err
		}
	}
}

type timedConn struct{ net.Conn }

func (c timedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(lookInterval)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// A socket is waited for on the calling thread. The supervisor's goroutines are
// locked to theirs, so Go's poller would wake a second thread only to wake the first.
type socket int

func (s socket) ready(event int16, millis int) (bool, error) {
	n, err := restarting(func() (int, error) { return unix.Poll([]unix.PollFd{{Fd: int32(s), Events: event}}, millis) }) //nolint:gosec // descriptors are small
	return n > 0, err
}

func (s socket) Read(p []byte) (int, error) {
	for began := time.Now(); time.Since(began) < quickAnswer; yield() {
		if n, _ := unix.Read(int(s), p); n > 0 { // a broken connection is met again below
			return n, nil
		}
	}
	if ready, err := s.ready(unix.POLLIN, int(lookInterval.Milliseconds())); !ready {
		return 0, cmp.Or(err, os.ErrDeadlineExceeded)
	}
	n, err := unix.Read(int(s), p)
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return n, nil
}

func (s socket) Write(p []byte) (sent int, err error) {
	for sent < len(p) && err == nil {
		var n int
		n, err = unix.Write(int(s), p[sent:])
		if sent += max(n, 0); errors.Is(err, unix.EAGAIN) {
			_, err = s.ready(unix.POLLOUT, -1)
		}
	}
	return sent, err
}

func (s socket) Close() error { return unix.Close(int(s)) }

func restarting[T any](call func() (T, error)) (T, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}
