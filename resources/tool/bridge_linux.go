package tool

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// bridgeAddress is free, since the sandbox has a network of its own.
	bridgeAddress = "127.0.0.1:6480"
	bridgeFD      = 4
)

// bridge has this program start first inside the sandbox, to hand out a listener
// from there. That is the tool's only way out.
func (l *launch) bridge(ctx context.Context, b *bubblewrap) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	scratch, err := l.scratch()
	if err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "bridge"), os.NewFile(uintptr(pair[1]), "bridge") //nolint:gosec // a descriptor is never negative
	defer ours.Close()
	l.afterwards(func() { theirs.Close() })
	conn, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	l.inBackground(ctx, func(ctx context.Context) {
		context.AfterFunc(ctx, func() { conn.Close() })
		if listener := receiveListener(conn.(*net.UnixConn)); listener != nil {
			l.forward(ctx, listener)
		}
	})
	bundle := filepath.Join(scratch, "ca.pem")
	b.add("--ro-bind", bundle, bundleFile, "--ro-bind", self, bridgeFile)
	l.spec.Files, l.spec.Argv = append(l.spec.Files, theirs), append([]string{bridgeFile, BridgeCommand}, l.spec.Argv...)
	return l.useProxy(bridgeAddress, bundle, bundleFile)
}

// receiveListener returns nil if the sandbox ends without having sent one.
func receiveListener(conn *net.UnixConn) *net.TCPListener {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	if len(messages) != 1 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	if len(fds) != 1 {
		return nil
	}
	file := os.NewFile(uintptr(fds[0]), "listener") //nolint:gosec // a descriptor is never negative
	defer file.Close()
	listener, _ := net.FileListener(file)
	tcp, _ := listener.(*net.TCPListener)
	return tcp
}

// Bridge listens inside a tool's sandbox, hands the listener out, and becomes the tool.
func Bridge(command []string) error {
	if len(command) == 0 {
		return errors.New("this is only for a tool's sandbox to run")
	}
	listener, err := net.Listen("tcp", bridgeAddress)
	if err != nil {
		return err
	}
	file, err := listener.(*net.TCPListener).File()
	if err == nil {
		err = unix.Sendmsg(bridgeFD, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0) //nolint:gosec // a descriptor fits
	}
	if err = errors.Join(err, unix.Close(bridgeFD), file.Close()); err != nil {
		return err
	}
	return unix.Exec(command[0], command, os.Environ())
}
