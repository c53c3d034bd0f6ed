package wireguard

import (
	"encoding/binary"
	"net"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// offload asks for what this kernel has, and reports whether it can send trains.
func offload(udp *net.UDPConn) (trains bool) {
	raw, err := udp.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(descriptor uintptr) {
		fd := int(descriptor)
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1)
		if udp.LocalAddr().(*net.UDPAddr).IP.IsUnspecified() && unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1) != nil {
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
		}
		_, err := unix.GetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT)
		trains = err == nil
	})
	return trains && err == nil
}

// readControl returns the message that names the address that was called, and
// the size of each datagram if several were joined.
func readControl(control []byte) (source []byte, size int) {
	for len(control) >= unix.SizeofCmsghdr {
		header, data, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		// The interface's index is cleared, so that routing picks the way back.
		switch {
		case header.Level == unix.SOL_UDP && header.Type == unix.UDP_GRO:
			size = int(binary.NativeEndian.Uint32(data))
		case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO:
			clear(data[net.IPv6len:])
			source = control[:len(control)-len(rest)]
		case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO:
			clear(data[:4])
			source = control[:len(control)-len(rest)]
		}
		control = rest
	}
	return source, size
}

func withSegmentSize(control []byte, size int) []byte {
	message := make([]byte, unix.CmsgSpace(2))
	header := (*unix.Cmsghdr)(unsafe.Pointer(&message[0])) //nolint:gosec // as the unix package does
	header.Level, header.Type = unix.SOL_UDP, unix.UDP_SEGMENT
	header.SetLen(unix.CmsgLen(2))
	binary.NativeEndian.PutUint16(message[unix.CmsgLen(0):], uint16(size&0xffff))
	return slices.Concat(message, control)
}
