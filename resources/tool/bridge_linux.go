package tool

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/sandbox"
	"github.com/wirelatch/wirelatch/internal/seccomp"
)

const (
	// bridgeAddress is free, since the sandbox has a network of its own.
	bridgeAddress = ownLoopback + ":6480"
	bridgeFD      = 4

	// The bridge's first argument has a letter for each thing that it is to hand out.
	handNetwork, handNames = "n", "w"
)

// canGuardNames is false where what a tool should not have made is swept up afterwards.
var canGuardNames = sandbox.CanGuardNames

// bridge has this program start first inside the sandbox, if there is anything to hand
// out from there: a listener that is the tool's only way out, or its calls that make names.
func (l *launch) bridge(ctx context.Context, b *bubblewrap) error {
	var wanted string
	if l.guarded = l.canWrite() && canGuardNames(); l.guarded {
		wanted = handNames
	}
	if l.way != nil {
		scratch, err := l.scratch()
		if err != nil {
			return err
		}
		bundle := filepath.Join(scratch, "ca.pem")
		if err := l.useProxy(bridgeAddress, bundle, bundleFile); err != nil {
			return err
		}
		b.add("--ro-bind", bundle, bundleFile)
		wanted += handNetwork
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
	conn, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	l.inBackground(ctx, func(ctx context.Context) {
		context.AfterFunc(ctx, func() { conn.Close() })
		l.serveBridge(ctx, receiveDescriptors(conn.(*net.UnixConn)))
	})
	b.add("--ro-bind", self, bridgeFile)
	l.spec.Files[bridgeFD-firstExtraFD], l.spec.Argv = theirs, append([]string{bridgeFile, BridgeCommand, wanted}, l.spec.Argv...)
	return nil
}

// serveBridge takes over what [Bridge] sent. Once that is closed, the tool's calls to it fail.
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

// Bridge runs inside a tool's sandbox. It hands out what its first argument asks for, and becomes the tool.
func Bridge(args []string) error {
	if len(args) < 2 {
		return errors.New("this is only for a tool's sandbox to run")
	}
	runtime.LockOSThread() // what it surrenders is this thread's
	var fds []int
	if strings.Contains(args[0], handNetwork) {
		listener, err := net.Listen("tcp", bridgeAddress)
		if err != nil {
			return err
		}
		file, err := listener.(*net.TCPListener).File()
		if err != nil {
			return err
		}
		defer file.Close()
		fds = append(fds, int(file.Fd()))
	}
	if strings.Contains(args[0], handNames) {
		root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		listener, err := sandbox.SurrenderNames("/tmp", "/dev")
		if err != nil {
			return fmt.Errorf("the tool was not run, since the names that it makes cannot be guarded: %w; tell the operator", err)
		}
		fds = append(fds, listener, root)
	}
	// The tool inherits none of these.
	if err := errors.Join(unix.Sendmsg(bridgeFD, []byte{0}, unix.UnixRights(fds...), nil, 0), unix.Close(bridgeFD)); err != nil {
		return err
	}
	return unix.Exec(args[1], args[1:], os.Environ())
}
