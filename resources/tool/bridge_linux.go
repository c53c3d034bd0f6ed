package tool

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/sandbox"
	"github.com/wirelatch/wirelatch/internal/seccomp"
	"github.com/wirelatch/wirelatch/resources/process"
	"github.com/wirelatch/wirelatch/resources/tool/bridge"
)

// canGuardNames is false where what a tool should not have made is swept up afterwards.
var canGuardNames = sandbox.CanGuardNames

// bridge has this program start first inside the sandbox, if there is anything to hand
// out from there: a listener that is the tool's only way out, or its calls that make names.
func (l *launch) bridge(b *bubblewrap) error {
	if l.way != nil {
		b.copyIn(bundleFile, string(l.way.CA), func() (*os.File, error) { return inMemory(agentenv.Bundle(l.way.CA)) })
		l.useProxy(netip.AddrPortFrom(netip.AddrFrom4(bridge.Host), bridge.Port).String(), bundleFile)
		b.wanted = string(bridge.Network)
	}
	if l.guarded = l.canWrite() && canGuardNames(); l.guarded {
		b.wanted += string(bridge.Names)
	}
	if b.wanted == "" {
		return nil
	}
	self, err := os.Executable()
	b.mount(self, bridge.Path, mount{access: readOnly})
	b.add("--block-fd", strconv.Itoa(mountedFD))
	return err
}

func inMemory(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("copy", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "copy")
	_, err = file.WriteAt(content, 0)
	return file, err
}

// runBridged uses a spare sandbox if one fits, and meanwhile makes the next.
func (l *launch) runBridged(ctx context.Context, b *bubblewrap) (_ process.Result, err error) {
	env := slices.Concat(l.spec.Env, l.Env)
	if slices.ContainsFunc(slices.Concat(l.spec.Argv, env), func(word string) bool { return strings.Contains(word, "\x00") }) {
		return process.Result{}, errors.New("an argument or variable cannot hold a NUL byte")
	}
	// As without a bridge, the last of a name wins, and PWD is bubblewrap's.
	env = slices.DeleteFunc((&exec.Cmd{Env: env}).Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PWD=") })

	var s *box
	key := b.key(l.MaxOutput)
	found := takeSpare(key)
	if l.repeats {
		made := make(chan (<-chan struct{}), 1)
		go func() { made <- b.makeSpare(key, l.MaxOutput) }()
		// Bubblewrap makes a mount point that has gone, so the roots stay locked until it is done.
		l.afterwards(func() {
			if mounted := <-made; mounted != nil && len(l.views) > 0 {
				<-mounted
			}
		})
	}
	if found != nil {
		s = found.claim(ctx, b)
	}
	if s == nil {
		if s, err = b.startBridge(l.MaxOutput); err != nil {
			return process.Result{}, err
		}
	}
	select {
	case <-s.ready:
		l.serveBridge(ctx, s, bridge.Order{Argv: l.spec.Argv, Env: env, HasInput: len(l.spec.Stdin) > 0}, len(b.wanted))
	case <-ctx.Done():
	}
	return s.wait(ctx, l.Timeout, l.canWrite())
}

// serveBridge takes over what the bridge has sent, and has it become the tool.
func (l *launch) serveBridge(ctx context.Context, s *box, order bridge.Order, wanted int) {
	if len(s.handed) != 1+wanted {
		s.conn.Close()
		return
	}
	top, fds := s.handed[0], s.handed[1:]
	s.handed = nil
	l.afterwards(func() { unix.Close(top) })
	if l.way != nil {
		file := os.NewFile(uintptr(fds[0]), "listener")
		listener, _ := net.FileListener(file) // without it, the tool's connections fail
		file.Close()
		if tcp, ok := listener.(*net.TCPListener); ok {
			l.inBackground(ctx, func(ctx context.Context) { l.forward(ctx, tcp) })
		}
	}
	if l.guarded {
		l.inBackground(ctx, func(ctx context.Context) {
			defer unix.Close(fds[wanted-1])
			guard := sandbox.NameGuard{Listener: seccomp.Listener(fds[wanted-1]), Root: top, Below: filesFolder, Permits: func(paths []string) bool { return l.permits(ctx, paths) }}
			_ = guard.Serve(ctx) // the tool hears of a failure by its calls'
		})
	}
	go func() { // either write ends with the box, whose exit code then says why
		_, _ = s.conn.Write(order.Encode())
		s.conn.Close()
		_, _ = s.input.Write(l.spec.Stdin)
		s.input.Close()
	}()
}
