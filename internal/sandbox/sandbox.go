// Package sandbox runs a command in user, network, mount, PID and IPC
// namespaces of its own, without root. It knows nothing of the gateway.
//
// The command sees the files that [Spec.Paths] allow and the connections that
// [Spec.Listeners] take, and nothing else leads out. Whatever cannot be set up
// is an error, and the command does not start.
//
// The caller stays outside. One more copy of the program, which must hand
// [InitCommand] to [Init], is PID 1 inside and the command's parent.
package sandbox

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"

	"golang.org/x/net/bpf"
)

// InitCommand is the one argument with which the program is run again.
const InitCommand = "sandbox-init"

// CaptureMTU is the largest packet on the device of [Spec.Capture].
const CaptureMTU = 65000

// A Spec says what to run, and what it may reach.
type Spec struct {
	Command, Env []string
	Dir          string

	// Paths are the exceptions to a file system that is read-only, with /dev and
	// /proc of its own.
	Paths []Path

	// Listeners are served from outside.
	Listeners []Listener

	// Capture, if the user may open /dev/net/tun, is given a device that takes
	// every IPv4 packet not meant for loopback.
	Capture func(ctx context.Context, device *os.File)

	// HostSockets allows Unix sockets even where the kernel cannot tell the
	// command's own from those of the host.
	HostSockets bool

	Gate *Gate
}

// A Listener accepts TCP connections at an address inside the sandbox.
type Listener struct {
	Address netip.AddrPort
	Serve   func(context.Context, *net.TCPConn)
}

// A Gate is asked about system calls, from the command's own execve on.
type Gate struct {
	// Filter is a seccomp program that may return SECCOMP_RET_USER_NOTIF.
	Filter []bpf.RawInstruction

	// Serve runs outside. If it returns before ctx ends, the sandbox is killed.
	Serve func(ctx context.Context, listener *os.File, initPID int) error
}

// An Access says what the command may do with a path and all below it. Where
// two are given for one path, the later constant wins.
type Access int

const (
	passing Access = iota // only on the way to another path
	owned                 // see [Path.Own]

	// Private is an empty folder that lasts as long as the sandbox.
	Private
	// Omitted is out of reach, but for paths below it that are named.
	Omitted
	ReadOnly
	Writable
	// Replaced is a read-only file of [Path.Text].
	Replaced
	// Hidden can be neither read nor replaced, and neither can the way to it.
	// If it is replaced from outside, which uncovers it, the sandbox is killed:
	// beforehand if it is a file on which the kernel gives a lease.
	Hidden

	// The last two only take away from a Writable folder, and so are safe for a
	// path that an earlier command may have made a link.

	// Frozen cannot be changed.
	Frozen
	// Absent must not be made. If it is, it is removed and the sandbox is killed.
	Absent
)

// A Path is the same absolute path outside and inside. Links are followed.
type Path struct {
	Name   string
	Access Access

	// Optional lets a ReadOnly or Writable path be missing or hidden.
	Optional bool

	// Store is a folder that takes whatever is created in a ReadOnly one. Own
	// are the names, relative to both, for which only the store's are seen.
	Store string
	Own   []string

	// Text is all of a Replaced file, or is added to the end of a Frozen one,
	// from which matches of the regular expression Cut go, but for its group "keep".
	Text, Cut string

	// Apart, if set, refuses a path that lies in or leads through a Writable folder,
	// and says what to do. Nothing there is safe while someone outside replaces it.
	Apart string

	// Lock is the text of NAME.lock, which lasts as long as the sandbox and keeps
	// programs such as git from replacing a Frozen file. If either is replaced all
	// the same, the sandbox is killed.
	Lock string
}

// Support is what this machine can confine.
type Support struct {
	// Confine is nil, or says why no sandbox can be made and how to mend that.
	Confine error

	// Capture is nil if [Spec.Capture] would be called.
	Capture error

	// OwnSockets says that a command can use Unix sockets of its own while it is
	// kept from the host's. Otherwise it gets none but connected pairs.
	OwnSockets bool
}

// A Stream is a connection whose two directions end separately.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Splice copies both ways until both have ended, and closes a and b.
func Splice(a, b Stream) {
	forward := func(to, from Stream) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			a.Close()
			b.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		forward(a, b)
		close(done)
	}()
	forward(b, a)
	<-done
	a.Close()
	b.Close()
}
