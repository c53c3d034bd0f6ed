//go:build !linux

package rawconn

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Wrap returns conn itself.
func Wrap(conn net.Conn) net.Conn { return conn }

// WrapUDP returns conn itself.
func WrapUDP(conn *net.UDPConn) Datagrams { return conn }

// WriteFile is file.Write.
func WriteFile(file *os.File, p []byte) (int, error) { return file.Write(p) }

func wouldWait(fd uintptr) bool {
	_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
	return errors.Is(err, syscall.EAGAIN)
}
