package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	tunPath       = "/dev/net/tun"
	loopbackIndex = 1
)

// connect brings up the sandbox's network, and hands its ends to the outside.
func (p *parent) connect() error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	routing := netlink(fd)
	if err := routing.raise(loopbackIndex); err != nil {
		return fmt.Errorf("bringing up loopback: %w", err)
	}
	for _, address := range p.Listen {
		if !address.Addr().IsLoopback() {
			err = routing.addAddress(loopbackIndex, address.Addr())
		}
		if err == nil {
			err = p.listen(address)
		}
		if err != nil {
			return fmt.Errorf("listening on %s: %w", address, err)
		}
	}
	if !p.Capture {
		return nil
	}
	device, err := unix.Open(tunPath, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // the listeners are then the only way out
	}
	if err := routing.routeAllTo(device); err != nil {
		return fmt.Errorf("setting up %s: %w", tunPath, err)
	}
	return p.channel.give(kindDevice, device)
}

func (p *parent) listen(address netip.AddrPort) error {
	ip, port := address.Addr(), int(address.Port())
	family, name := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16(), Port: port})
	if ip.Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Bind(fd, name), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		return err
	}
	return p.channel.give(kindListener, fd)
}

// A netlink is a socket to the kernel's routing tables.
type netlink int

func (n netlink) routeAllTo(device int) error {
	request, err := unix.NewIfreq("wirelatch")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := errors.Join(unix.IoctlIfreq(device, unix.TUNSETIFF, request), unix.IoctlIfreq(int(n), unix.SIOCGIFINDEX, request)); err != nil {
		return err
	}
	// The device then goes with the namespace, in the background. Otherwise closing
	// it removes it, and this program's exit waits tens of milliseconds for that.
	if err := unix.IoctlSetInt(device, unix.TUNSETPERSIST, 1); err != nil {
		return err
	}
	index := request.Uint32()
	route := unix.RtMsg{Family: unix.AF_INET, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT, Scope: unix.RT_SCOPE_LINK, Type: unix.RTN_UNICAST}
	// RFC 7600 sets this address aside for a host that has none.
	own := netip.AddrFrom4([4]byte{192, 0, 0, 8})
	mtu := attribute(unix.IFLA_MTU, encode(uint32(CaptureMTU)))
	return errors.Join(n.addAddress(index, own), n.raise(index, mtu...), n.ask(unix.RTM_NEWROUTE, encode(route), attribute(unix.RTA_OIF, encode(index))))
}

func (n netlink) raise(index uint32, attributes ...byte) error {
	return n.ask(unix.RTM_SETLINK, encode(unix.IfInfomsg{Index: int32(index), Flags: unix.IFF_UP, Change: unix.IFF_UP}), attributes) //nolint:gosec // a small number
}

func (n netlink) addAddress(index uint32, address netip.Addr) error {
	header := unix.IfAddrmsg{Family: unix.AF_INET, Prefixlen: 32, Flags: unix.IFA_F_NODAD, Index: index}
	if address.Is6() {
		header.Family, header.Prefixlen = unix.AF_INET6, 128
	}
	return n.ask(unix.RTM_NEWADDR, encode(header), attribute(unix.IFA_LOCAL, address.AsSlice()))
}

//nolint:gosec // the lengths are small, and the error is a negated errno
func (n netlink) ask(operation uint16, parts ...[]byte) error {
	body := slices.Concat(parts...)
	header := unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: operation, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | unix.NLM_F_CREATE | unix.NLM_F_REPLACE}
	if _, err := unix.Write(int(n), append(encode(header), body...)); err != nil {
		return err
	}
	reply := make([]byte, 1024)
	if _, err := unix.Read(int(n), reply); err != nil {
		return err
	}
	if code := int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:])); code != 0 {
		return unix.Errno(-code)
	}
	return nil
}

// attribute takes only values whose length is a multiple of four.
func attribute(name uint16, value []byte) []byte {
	return append(encode(unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: name}), value...) //nolint:gosec // a small number
}

func encode[T any](fixedSize T) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, fixedSize)
	return data
}
