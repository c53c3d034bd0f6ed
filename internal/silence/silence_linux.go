package silence

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// watchSending covers the time that data waits to be sent, in which the kernel
// sends no keepalives. TCP_USER_TIMEOUT would also end a live peer that is not reading.
func watchSending(socket *net.TCPConn, limit time.Duration) {
	time.AfterFunc(limit/looks, func() {
		info := stateOf(socket)
		if info == nil {
			return
		}
		heard := time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
		// A single probe may just be on its way.
		if heard < limit || (info.Retransmits == 0 && info.Probes < 2) {
			watchSending(socket, limit)
			return
		}
		// What is unsent must not arrive after its sender was told that it failed.
		_ = socket.SetLinger(0)
		_ = socket.Close() // its user hears of it
	})
}

// stateOf returns nil once the socket is closed.
func stateOf(socket *net.TCPConn) (info *unix.TCPInfo) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { info, _ = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
	}
	return info
}
