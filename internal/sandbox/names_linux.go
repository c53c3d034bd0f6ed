package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/seccomp"
)

// The calls that only x86-64 still has, and renameat, which some lack.
const (
	oldOpen, oldRename, oldMkdir, oldCreat, oldLink, oldUnlink, oldSymlink, oldMknod = 2, 82, 83, 85, 86, 87, 88, 133

	renameatOnAMD64, renameatOnARM64 = 264, 38
)

// CanGuardNames reports whether this kernel has what a [NameGuard] needs: Landlock, as of Linux 5.19.
func CanGuardNames() bool {
	return (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") && landlockVersion() >= 2
}

// NamingFilter is a seccomp program that reports each call that would make, move or remove a name.
func NamingFilter() ([]byte, error) {
	const numberAt, architectureAt, argumentsAt = 0, 4, 16
	architecture, flagsAt := uint32(unix.AUDIT_ARCH_AARCH64), map[uint32]uint32{unix.SYS_OPENAT: 2}
	always := []uint32{unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT, renameatOnARM64}
	if runtime.GOARCH == "amd64" {
		architecture, flagsAt[oldOpen] = unix.AUDIT_ARCH_X86_64, 1
		always = append(always[:len(always)-1], renameatOnAMD64, oldRename, oldMkdir, oldCreat, oldLink, oldUnlink, oldSymlink, oldMknod)
	}
	allow, report := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}, bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: architectureAt, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture, SkipTrue: 1}, allow,
		bpf.LoadAbsolute{Off: numberAt, Size: 4},
	}
	for _, number := range always {
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number, SkipFalse: 1}, report)
	}
	for _, number := range []uint32{unix.SYS_OPENAT2, unix.SYS_IO_URING_SETUP} { // programs then use the calls above
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number, SkipFalse: 1}, bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)})
	}
	for number, argument := range flagsAt {
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number, SkipFalse: 4},
			bpf.LoadAbsolute{Off: argumentsAt + 8*argument, Size: 4}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.O_CREAT, SkipFalse: 1}, report, allow)
	}
	filter, err := bpf.Assemble(append(program, allow))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, filter)
}

// A NameGuard makes, moves and removes names for the processes that have surrendered that.
// It does one thing at a time, so no folder is moved between a check and its use.
type NameGuard struct {
	// Listener is that of a [NamingFilter], and Root is the sandbox's top folder.
	Listener seccomp.Listener
	Root     int

	// Below is the guarded folder, as the sandbox knows it.
	Below string

	// Permits is asked about paths from Below down. A folder's ends in a slash.
	Permits func(paths []string) bool
}

// Serve returns when ctx ends, or no process is left to ask.
func (g *NameGuard) Serve(ctx context.Context) error {
	ended, end, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ended.Close()
	defer end.Close()
	defer context.AfterFunc(ctx, func() { end.Close() })()
	g.Listener.TakeTurns()
	events := []unix.PollFd{{Fd: int32(g.Listener), Events: unix.POLLIN}, {Fd: int32(ended.Fd())}} //nolint:gosec // descriptors are small
	for {
		switch _, err := unix.Poll(events, -1); {
		case errors.Is(err, unix.EINTR):
		case err != nil || events[1].Revents != 0 || events[0].Revents&unix.POLLHUP != 0:
			return err
		default:
			if call, err := g.Listener.Receive(); err == nil { // or else its thread has died
				g.answer(call, g.carryOut(call))
			}
		}
	}
}

var (
	errLeftToKernel = errors.New("the call changes no guarded name, or Landlock will refuse it")
	errAnswered     = errors.New("the call has its answer")
)

func (g *NameGuard) answer(call *seccomp.Call, err error) {
	switch errno, isErrno := errors.AsType[unix.Errno](err); {
	case errors.Is(err, errAnswered):
	case isErrno:
		g.Listener.Fail(call, errno)
	case err != nil:
		g.Listener.Proceed(call)
	default:
		g.Listener.Succeed(call, 0)
	}
}

// handOver answers a call with a copy of a descriptor.
func (g *NameGuard) handOver(call *seccomp.Call, fd, flags int) error {
	theirs, err := g.Listener.Give(call, fd, flags&unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	g.Listener.Succeed(call, theirs)
	return errAnswered
}
