package sandbox

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// landlockSockets is the first version of Landlock that keeps a process from
// the Unix sockets of others and leaves it its own.
const landlockSockets = 9

// restrict takes from this thread all that the command must not inherit.
func (p *parent) restrict() error {
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	ownSockets := landlockVersion() >= landlockSockets
	if ownSockets {
		if err := forbidHostSockets(); err != nil {
			return fmt.Errorf("applying Landlock: %w", err)
		}
	}
	filter, err := systemCallFilter(ownSockets || p.HostSockets)
	if err == nil {
		_, err = installFilter(filter, 0)
	}
	if err != nil {
		return fmt.Errorf("filtering system calls: %w", err)
	}
	if p.Filter == nil {
		return nil
	}
	listener, err := installFilter(p.Filter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // before Linux 5.19
		listener, err = installFilter(p.Filter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return fmt.Errorf("installing the exec gate: %w", err)
	}
	return p.channel.give(kindGate, listener)
}

// dropCapabilities sees to it that no program gains any, even as root. The
// thread's permitted ones last until execve, and keep the command from tracing it.
func dropCapabilities() error {
	const noRoot, noRootLocked = 1 << 0, 1 << 1
	err := errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_SECUREBITS, noRoot|noRootLocked, 0, 0, 0),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
	)
	for capability := uintptr(0); err == nil; capability++ {
		if err = unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) { // past the last
			sets := [2]unix.CapUserData{{Permitted: 1 << unix.CAP_NET_BIND_SERVICE}}
			return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
		}
	}
	return err
}

func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// forbidHostSockets closes what a read-only mount leaves open: connecting.
//
//nolint:gosec // the kernel reads these structures
func forbidHostSockets() error {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX | unix.LANDLOCK_ACCESS_FS_REFER, Scoped: unix.LANDLOCK_SCOPE_SIGNAL}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	// Any ruleset forbids moving a file to another folder, unless it allows that.
	moves := unix.LandlockPathBeneathAttr{Allowed_access: unix.LANDLOCK_ACCESS_FS_REFER, Parent_fd: int32(root)}
	if _, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&moves)), 0, 0, 0); errno != 0 {
		return errno
	}
	if _, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// systemCallFilter refuses what no namespace separates.
func systemCallFilter(unixSockets bool) ([]bpf.RawInstruction, error) {
	architecture, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, errors.New("only amd64 and arm64 are supported")
	}
	// Offsets in struct seccomp_data, of the low half where there are two.
	const numberAt, architectureAt, firstAt, secondAt = 0, 4, 16, 24
	const x32Bit, typeMask = 0x40000000, 0xf
	type code = []bpf.Instruction
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	fail := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)} //nolint:gosec // a small number
	}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	when := func(then code, values ...uint32) (all code) {
		for _, value := range values {
			all = append(append(all, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(then))}), then...) //nolint:gosec // each is short
		}
		return all
	}
	choose := func(subject, cases code, otherwise bpf.Instruction) code {
		return append(append(subject, cases...), otherwise)
	}

	program := code{
		load(architectureAt), bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture, SkipTrue: 1}, fail(unix.ENOSYS),
		load(numberAt), bpf.JumpIf{Cond: bpf.JumpLessThan, Val: x32Bit, SkipTrue: 1}, fail(unix.ENOSYS),
	}
	// A ring makes sockets unseen by this filter, and the user's keyrings are inherited.
	program = append(program, when(code{fail(unix.ENOSYS)}, unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY)...)
	typing := choose(code{load(secondAt)}, when(code{fail(unix.EPERM)}, unix.TIOCSTI, unix.TIOCLINUX), allow)
	program = append(program, when(typing, unix.SYS_IOCTL)...)
	// Other families, such as vsock, reach past a network namespace.
	families := []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
	if unixSockets {
		families = append(families, unix.AF_UNIX)
	} else {
		// One of a pair of datagram sockets can still send to any path.
		connected := when(code{allow}, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)
		pair := choose(code{load(secondAt), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: typeMask}}, connected, fail(unix.EAFNOSUPPORT))
		program = append(program, when(pair, unix.SYS_SOCKETPAIR)...)
	}
	socket := choose(code{load(firstAt)}, when(code{allow}, families...), fail(unix.EAFNOSUPPORT))
	return bpf.Assemble(choose(program, when(socket, unix.SYS_SOCKET), allow))
}

//nolint:gosec // a RawInstruction is laid out as the kernel's sock_filter
func installFilter(filter []bpf.RawInstruction, flags uintptr) (listener int, err error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(filter)))}
	// Without SPEC_ALLOW, older kernels slow the command with mitigations meant for its own secrets.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
