package rawconn

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// WrapUDP returns conn itself if it is closed. An address's zone is a number.
func WrapUDP(conn *net.UDPConn) Datagrams {
	raw, err := conn.SyscallConn()
	u := &rawUDP{raw: raw}
	if err != nil || raw.Control(func(fd uintptr) { u.family, err = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DOMAIN) }) != nil || err != nil {
		return conn
	}
	return u
}

type rawUDP struct {
	raw    syscall.RawConn
	family int
}

// A sockaddr is the kernel's, for either family.
type sockaddr [unix.SizeofSockaddrInet6]byte

func (u *rawUDP) ReadMsgUDPAddrPort(data, control []byte) (n, controlled, flags int, from netip.AddrPort, err error) {
	var name sockaddr
	n, message, err := exchange("recvmsg", unix.SYS_RECVMSG, u.raw.Read, &name, data, control)
	address := netip.AddrFrom4([4]byte(name[4:]))
	if u.family == unix.AF_INET6 {
		address = netip.AddrFrom16([16]byte(name[8:]))
		if zone := binary.NativeEndian.Uint32(name[24:]); zone != 0 {
			address = address.WithZone(strconv.FormatUint(uint64(zone), 10))
		}
	}
	return n, int(message.Controllen), int(message.Flags), netip.AddrPortFrom(address, binary.BigEndian.Uint16(name[2:])), err //nolint:gosec // at most len(control)
}

func (u *rawUDP) WriteMsgUDPAddrPort(data, control []byte, to netip.AddrPort) (n, controlled int, err error) {
	var name sockaddr
	binary.BigEndian.PutUint16(name[2:], to.Port())
	if address := to.Addr().Unmap(); u.family == unix.AF_INET && address.Is4() {
		binary.NativeEndian.PutUint16(name[:], unix.AF_INET)
		*(*[4]byte)(name[4:]) = address.As4()
	} else {
		zone, _ := strconv.ParseUint(address.Zone(), 10, 32) // zero is none
		binary.NativeEndian.PutUint16(name[:], unix.AF_INET6)
		*(*[16]byte)(name[8:]) = address.As16()
		binary.NativeEndian.PutUint32(name[24:], uint32(zone))
	}
	n, _, err = exchange("sendmsg", unix.SYS_SENDMSG, u.raw.Write, &name, data, control)
	return n, len(control), err
}

//nolint:gosec // as the syscall package does
func exchange(call string, trap uintptr, poll func(func(uintptr) bool) error, name *sockaddr, data, control []byte) (int, *unix.Msghdr, error) {
	var state struct { // in one allocation
		message unix.Msghdr
		vector  unix.Iovec
		n       uintptr
		errno   syscall.Errno
	}
	state.vector.Base = unsafe.SliceData(data)
	state.vector.SetLen(len(data))
	state.message = unix.Msghdr{Name: &name[0], Namelen: unix.SizeofSockaddrInet6, Iov: &state.vector, Iovlen: 1, Control: unsafe.SliceData(control)}
	state.message.SetControllen(len(control))
	err := poll(func(fd uintptr) bool {
		for state.errno = unix.EINTR; state.errno == unix.EINTR; {
			state.n, _, state.errno = syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&state.message)), 0)
		}
		return state.errno != unix.EAGAIN
	})
	if err == nil && state.errno != 0 {
		err = os.NewSyscallError(call, state.errno)
	}
	if err != nil {
		return 0, new(unix.Msghdr), err
	}
	return int(state.n), &state.message, nil
}
