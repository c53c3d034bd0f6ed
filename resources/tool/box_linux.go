package tool

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/sandbox"
	"github.com/wirelatch/wirelatch/resources/process"
	"github.com/wirelatch/wirelatch/resources/tool/bridge"
)

// A box is a sandbox that has been started, and must be waited for.
type box struct {
	process *process.Process
	info    *os.File
	empty   string

	// The rest is for one with a bridge.
	conn  *net.UnixConn
	input *os.File

	// Once mounted is closed, bubblewrap touches no root. Once ready is, handed holds
	// what the bridge has sent, which is nothing if it has failed.
	mounted, ready chan struct{}
	handed         []int

	own []io.Closer
}

// start has bubblewrap make a sandbox. The spec's Argv follows the description's.
func (b *bubblewrap) start(spec process.Spec) (_ *box, err error) {
	s := &box{}
	spec.Dir, spec.Argv, spec.Files = "/", slices.Concat(b.args, spec.Argv), make([]*os.File, firstCopyFD-infoFD)
	defer func() {
		for _, file := range spec.Files {
			file.Close() // a nil one too
		}
		if err != nil {
			s.close()
		}
	}()
	for i, arg := range b.args {
		if arg == emptyFile {
			spec.Argv[i] = s.emptyFile()
		}
	}
	for _, c := range b.copies {
		file, err := c.open()
		if spec.Files = append(spec.Files, file); err != nil {
			return nil, err
		}
	}
	if s.info, spec.Files[0], err = os.Pipe(); err != nil {
		return nil, err
	}
	s.own = append(s.own, s.info)
	var mounting *net.UnixConn
	if b.wanted != "" {
		if mounting, err = s.connect(spec.Files, b.wanted); err != nil {
			return nil, err
		}
	}
	if s.process, err = process.Start(spec); err != nil {
		return nil, err
	}
	if mounting != nil {
		s.mounted, s.ready = make(chan struct{}), make(chan struct{})
		go s.follow(mounting)
	}
	return s, nil
}

// emptyFile makes one file for all. If it cannot be made, bubblewrap fails for want of it.
func (s *box) emptyFile() string {
	if s.empty == "" {
		s.empty = filepath.Join(os.TempDir(), "wirelatch-tool-"+rand.Text())
		if file, err := os.OpenFile(s.empty, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			file.Close()
		}
	}
	return s.empty
}

// connect adds the bridge's files, and one that bubblewrap reads a byte from and closes after its last mount.
func (s *box) connect(files []*os.File, wanted string) (mounting *net.UnixConn, err error) {
	var filter []byte
	if wanted[len(wanted)-1] == bridge.Names {
		if filter, err = sandbox.NamingFilter(); err != nil {
			return nil, err
		}
	}
	if s.conn, err = s.socket(&files[bridge.FD-infoFD], filter); err != nil {
		return nil, err
	}
	if files[bridge.InputFD-infoFD], s.input, err = os.Pipe(); err != nil {
		return nil, err
	}
	s.own = append(s.own, s.input)
	return s.socket(&files[mountedFD-infoFD], []byte{0})
}

func (s *box) socket(theirs **os.File, first []byte) (*net.UnixConn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "sandbox")
	defer ours.Close()
	*theirs = os.NewFile(uintptr(pair[1]), "sandbox")
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	s.own = append(s.own, conn)
	_, err = conn.Write(first)
	return conn.(*net.UnixConn), err
}

func (s *box) follow(mounting *net.UnixConn) {
	const patience = 2 * time.Minute
	defer close(s.ready)
	deadline := time.Now().Add(patience)
	_, _ = mounting.SetReadDeadline(deadline), s.conn.SetReadDeadline(deadline) // they fail only once closed
	_, _ = mounting.Read(make([]byte, 1))                                       // however it ends, the bridge's answer counts
	s.removeEmptyFile()
	close(s.mounted)
	s.handed = receiveDescriptors(s.conn)
}

func (s *box) removeEmptyFile() {
	if s.empty != "" {
		os.Remove(s.empty)
	}
}

// receiveDescriptors returns none if the sandbox ends without having sent any.
func receiveDescriptors(conn *net.UnixConn) []int {
	const most = 3
	control := make([]byte, unix.CmsgSpace(4*most))
	_, size, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)
	messages, _ := unix.ParseSocketControlMessage(control[:max(size, 0)])
	if len(messages) != 1 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	return fds
}

// wait ends the box. If it can write, that includes every process in it.
func (s *box) wait(ctx context.Context, timeout time.Duration, canWrite bool) (process.Result, error) {
	defer s.close()
	result, err := s.process.Wait(ctx, timeout)
	if canWrite {
		awaitEnd(s.info)
	}
	return result, err
}

// discard ends a box whose bridge has had no order, and so leaves by itself.
func (s *box) discard() {
	const patience = 10 * time.Second
	s.conn.Close()
	_, _ = s.wait(context.Background(), patience, false) // it has run nothing
}

func (s *box) close() {
	for _, own := range s.own {
		own.Close()
	}
	if s.ready != nil {
		<-s.ready
	}
	for _, fd := range s.handed {
		unix.Close(fd)
	}
	s.removeEmptyFile()
}

// awaitEnd waits until the sandbox's first process has ended, which it does only
// after all the others. Until then, one of them could still write.
func awaitEnd(info *os.File) {
	var sandbox struct {
		PID int `json:"child-pid"`
	}
	const patience = 10 * time.Second
	deadline := time.Now().Add(patience)
	if info.SetReadDeadline(deadline) != nil || json.NewDecoder(info).Decode(&sandbox) != nil {
		return // it never started
	}
	first, err := unix.PidfdOpen(sandbox.PID, 0)
	if err == nil {
		defer unix.Close(first)
	}
	for ; time.Now().Before(deadline); pause(first) {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", sandbox.PID)); err != nil || bytes.Contains(status, []byte(") Z ")) {
			return
		}
	}
}

// pause lasts a millisecond, or until the process ends. With no descriptor for it, it is only a sleep.
func pause(pidfd int) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 1) //nolint:gosec // descriptors are small
}
