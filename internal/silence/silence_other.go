//go:build !linux

package silence

import (
	"net"
	"time"
)

// watchSending leaves data that is never acknowledged to the system's own limit.
func watchSending(*net.TCPConn, time.Duration) {}
