package execgate

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// An abi is one way to make system calls. A process can use any that its kernel has.
type abi struct {
	arch                              uint32
	execve, execveat, seccomp, ptrace uint32
	pointerSize                       int
}

func abis() []abi {
	const x32 = 0x40000000
	switch runtime.GOARCH {
	case "amd64":
		return []abi{
			{unix.AUDIT_ARCH_X86_64, 59, 322, 317, 101, 8},
			{unix.AUDIT_ARCH_X86_64, x32 | 520, x32 | 545, x32 | 317, x32 | 521, 4},
			{unix.AUDIT_ARCH_I386, 11, 358, 354, 26, 4},
		}
	case "arm64":
		return []abi{{unix.AUDIT_ARCH_AARCH64, 221, 281, 277, 117, 8}, {unix.AUDIT_ARCH_ARM, 11, 387, 383, 26, 4}}
	}
	return nil
}

// Filter stops each exec, and each call that would give a process a tracer. It also
// refuses a second listener, which the kernel would accept once the supervisor has
// died, and would then ask in its place. Its answer to all other calls is a
// constant, so the kernel does not even run it for them.
func Filter() (program []bpf.RawInstruction) {
	const numberAt, archAt, firstArgumentAt, secondArgumentAt = 0, 4, 16, 24
	load := func(offset uint32) bpf.RawInstruction {
		return bpf.RawInstruction{Op: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, yes, no uint8) bpf.RawInstruction {
		return bpf.RawInstruction{Op: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: yes, Jf: no}
	}
	answer := func(action uint32) bpf.RawInstruction {
		return bpf.RawInstruction{Op: unix.BPF_RET | unix.BPF_K, K: action}
	}
	for _, a := range abis() {
		program = append(program,
			load(archAt), jump(unix.BPF_JEQ, a.arch, 0, 14),
			load(numberAt), jump(unix.BPF_JEQ, a.execve, 1, 0), jump(unix.BPF_JEQ, a.execveat, 0, 1),
			answer(unix.SECCOMP_RET_USER_NOTIF),
			jump(unix.BPF_JEQ, a.ptrace, 0, 5),
			load(firstArgumentAt), jump(unix.BPF_JEQ, unix.PTRACE_TRACEME, 2, 0), jump(unix.BPF_JEQ, unix.PTRACE_ATTACH, 1, 0), jump(unix.BPF_JEQ, unix.PTRACE_SEIZE, 0, 5),
			answer(unix.SECCOMP_RET_USER_NOTIF),
			jump(unix.BPF_JEQ, a.seccomp, 0, 3),
			load(secondArgumentAt), jump(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 1),
			answer(unix.SECCOMP_RET_ERRNO|uint32(unix.EBUSY)))
	}
	program = append(program, load(archAt))
	for _, a := range abis() {
		program = append(program, jump(unix.BPF_JEQ, a.arch, 0, 1), answer(unix.SECCOMP_RET_ALLOW))
	}
	return append(program, answer(unix.SECCOMP_RET_KILL_PROCESS))
}

// Supported reports why the gate cannot work here, and how to mend that.
func Supported() error {
	if abis() == nil {
		return errors.New("the exec gate needs an x86-64 or arm64 machine")
	}
	// Without WAIT_KILLABLE_RECV, any signal would fail an exec that is being judged.
	// The kernel checks the flags before it finds that there is no program.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, 0); errno != unix.EFAULT {
		return fmt.Errorf("the exec gate needs Linux 5.19 or later, with seccomp filters (%w); upgrade the kernel, or take the exec endpoint from the agent", errno)
	}
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); strings.TrimSpace(string(scope)) == "3" {
		return errors.New("the exec gate verifies each program with ptrace, which kernel.yama.ptrace_scope = 3 forbids; set it to 2 or less, and reboot")
	}
	return nil
}
