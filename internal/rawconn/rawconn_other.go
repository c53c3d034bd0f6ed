//go:build !linux

package rawconn

import (
	"net"
	"os"
)

// Wrap returns conn itself.
func Wrap(conn net.Conn) net.Conn { return conn }

// WriteFile is file.Write.
func WriteFile(file *os.File, p []byte) (int, error) { return file.Write(p) }
