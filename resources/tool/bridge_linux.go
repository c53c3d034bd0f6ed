package tool

import (
	"context"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/sandbox"
	"github.com/wirelatch/wirelatch/internal/seccomp"
	"github.com/wirelatch/wirelatch/resources/tool/bridge"
)

// canGuardNames is false where what a tool should not have made is swept up afterwards.
var canGuardNames = sandbox.CanGuardNames

// bridge has this program start first inside the sandbox, if there is anything to hand
// out from there: a listener that is the tool's only way out, or its calls that make names.
func (l *launch) bridge(ctx context.Context, b *bubblewrap) error {
	var wanted string
	if l.way != nil {
		if err := l.addBundle(b); err != nil {
			return err
		}
		l.useProxy(netip.AddrPortFrom(netip.AddrFrom4(bridge.Host), bridge.Port).String(), bundleFile)
		wanted = string(bridge.Network)
	}
	if l.guarded = l.canWrite() && canGuardNames(); l.guarded {
		wanted += string(bridge.Names)
	}
	if wanted == "" {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "bridge"), os.NewFile(uintptr(pair[1]), "bridge")
	defer ours.Close()
	l.afterwards(func() { theirs.Close() })
	if l.guarded {
		filter, err := sandbox.NamingFilter()
		if err != nil {
			return err
		}
		if _, err := ours.Write(filter); err != nil {
			return err
		}
	}
	conn, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	l.inBackground(ctx, func(ctx context.Context) {
		context.AfterFunc(ctx, func() { conn.Close() })
		l.serveBridge(ctx, receiveDescriptors(conn.(*net.UnixConn)))
	})
	b.add("--ro-bind", self, bridge.Path)
	l.spec.Files[bridge.FD-firstExtraFD], l.spec.Argv = theirs, append([]string{bridge.Path, wanted}, l.spec.Argv...)
	return nil
}

// addBundle gives the tool the authorities to trust, by way of memory alone.
func (l *launch) addBundle(b *bubblewrap) error {
	fd, err := unix.MemfdCreate("ca.pem", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "ca.pem")
	l.copyIn(b, file, bundleFile)
	_, err = file.WriteAt(agentenv.Bundle(l.way.CA), 0)
	return err
}

// serveBridge takes over what the bridge sent. Once that is closed, the tool's calls to it fail.
func (l *launch) serveBridge(ctx context.Context, fds []int) {
	if l.way != nil && len(fds) > 0 {
		file := os.NewFile(uintptr(fds[0]), "listener")
		listener, _ := net.FileListener(file)
		file.Close()
		if tcp, ok := listener.(*net.TCPListener); ok {
			ended := make(chan struct{})
			defer func() { <-ended }()
			go func() {
				defer close(ended)
				l.forward(ctx, tcp)
			}()
		}
		fds = fds[1:]
	}
	if len(fds) == 2 {
		guard := sandbox.NameGuard{Listener: seccomp.Listener(fds[0]), Root: fds[1], Below: filesFolder, Permits: func(paths []string) bool { return l.permits(ctx, paths) }}
		_ = guard.Serve(ctx) // the tool hears of a failure by its calls'
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
}

// receiveDescriptors returns none if the sandbox ends without having sent any.
func receiveDescriptors(conn *net.UnixConn) []int {
	const most = 3
	control := make([]byte, unix.CmsgSpace(4*most))
	_, size, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	if len(messages) != 1 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	return fds
}
