package sandbox

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A plan is the part of a [Spec] that PID 1 carries out.
type plan struct {
	Command, Env []string
	Dir          string
	Paths        []Path
	Listen       []netip.AddrPort
	Capture      bool
	HostSockets  bool
	Filter       []bpf.RawInstruction
	Terminal     *terminalPlan
}

type terminalPlan struct {
	Streams  [3]bool // which of the standard ones it stands in for
	Settings unix.Termios
	Size     unix.Winsize
}

type kind byte

const (
	// To PID 1.
	kindPlan   kind = iota // with a file that holds it, then the standard streams
	kindSignal             // number says which
	kindResume

	// From PID 1.
	kindListener // with the next of those planned
	kindDevice
	kindTerminal
	kindGate
	kindStarted
	kindSuspended
	kindEnded // number is the exit code; text is what went wrong, if anything
)

type message struct {
	kind   kind
	number byte
	text   string
	files  []*os.File
}

// A channel joins PID 1 to the process outside. Either ends when it breaks.
type channel struct{ *net.UnixConn }

const (
	maxText  = 8 << 10
	maxFiles = 4
)

// openChannel takes over a descriptor.
func openChannel(fd int) (channel, error) {
	file := os.NewFile(uintptr(fd), "channel")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return channel{}, err
	}
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return channel{}, errors.Join(errors.New("not a Unix socket"), conn.Close())
	}
	return channel{local}, nil
}

func (c channel) send(m message, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := c.WriteMsgUnix(append([]byte{byte(m.kind), m.number}, m.text[:min(len(m.text), maxText)]...), rights, nil)
	return err
}

// give sends a descriptor and closes it.
func (c channel) give(k kind, fd int) error {
	defer unix.Close(fd)
	return c.send(message{kind: k}, fd)
}

func (c channel) receive() (message, error) {
	data, control := make([]byte, 2+maxText), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, controlSize, _, _, err := c.ReadMsgUnix(data, control)
	if err != nil || n < 2 {
		return message{}, errors.Join(io.EOF, err)
	}
	m := message{kind: kind(data[0]), number: data[1], text: string(data[2:n])}
	parts, err := unix.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(parts) == 0 {
		return m, err
	}
	fds, err := unix.ParseUnixRights(&parts[0])
	for _, fd := range fds {
		m.files = append(m.files, os.NewFile(uintptr(fd), "sandbox"))
	}
	return m, err
}

// messages delivers what arrives, and is closed when the channel breaks.
func (c channel) messages() <-chan message {
	arrived := make(chan message)
	go func() {
		defer close(arrived)
		for m, err := c.receive(); err == nil; m, err = c.receive() {
			arrived <- m
		}
	}()
	return arrived
}
