package run_test

import (
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ordinaryUser is whom the tests become when they start as root. It needs no account.
const ordinaryUser = 61707

// roles are what this binary does when it is run again with one as its first argument.
var roles = map[string]func(args []string) error{
	"become-user": becomeUser,
	"dial": func(args []string) error {
		for _, address := range args[1:] {
			if _, err := net.Dial(args[0], address); err == nil {
				return nil
			}
		}
		return errors.New("reached none")
	},
	"talk-to-self": func(args []string) error {
		for i := 0; i < len(args); i += 2 {
			listener, err := net.Listen(args[i], args[i+1])
			if err == nil {
				_, err = net.Dial(args[i], listener.Addr().String())
			}
			if err != nil {
				return err
			}
		}
		return nil
	},
	"send-from-pair": func(args []string) error {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err != nil {
			return err
		}
		return unix.Sendto(pair[0], []byte("x"), 0, &unix.SockaddrUnix{Name: args[0]})
	},
	"type": func([]string) error { return unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x') },
	"filtered": func([]string) error {
		_, vsock := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)
		_, _, ring := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0)
		_, _, keys := unix.Syscall(unix.SYS_KEYCTL, ^uintptr(0), 0, 0)
		if !errors.Is(vsock, unix.EAFNOSUPPORT) || ring != unix.ENOSYS || keys != unix.ENOSYS {
			return errors.Join(errors.New("not all are refused"), vsock, ring, keys)
		}
		return nil
	},
}

// becomeUser runs a program as an ordinary user. Its first argument lists how the
// kernel should look: with "tun", or with "no-landlock" as an older one. As root
// it has a mount namespace of its own, so the machine's /dev/net/tun is never used.
func becomeUser(args []string) error {
	runtime.LockOSThread()
	if os.Geteuid() == 0 {
		unix.Umask(0)
		err := unix.Mount("tmpfs", "/dev/net", "tmpfs", 0, "mode=0755")
		if errors.Is(err, unix.ENOENT) { // as in a container
			err = ownDev()
		}
		if err == nil && strings.Contains(args[0], "tun") {
			err = unix.Mknod("/dev/net/tun", unix.S_IFCHR|0o666, int(unix.Mkdev(10, 200))) //nolint:gosec // a small number
		}
		if hosts := os.Getenv("BASE") + "/hosts"; err == nil && unix.Access(hosts, unix.F_OK) == nil {
			err = unix.Mount(hosts, "/etc/hosts", "", unix.MS_BIND, "")
		}
		unix.Umask(0o022)
		if err := errors.Join(err, syscall.Setgroups(nil), syscall.Setgid(ordinaryUser), syscall.Setuid(ordinaryUser)); err != nil {
			return err
		}
	}
	if strings.Contains(args[0], "no-landlock") {
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		}
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		program := unix.SockFprog{Len: 4, Filter: &filter[0]}
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 { //nolint:gosec // the kernel reads it
			return errno
		}
	}
	return syscall.Exec(args[1], args[1:], os.Environ())
}

// ownDev replaces /dev with one that has a net folder and the usual devices.
func ownDev() error {
	err := errors.Join(unix.Mount("tmpfs", "/dev", "tmpfs", 0, "mode=0755"), unix.Mkdir("/dev/net", 0o755))
	for name, number := range map[string][2]uint32{"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0}} {
		err = errors.Join(err, unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1])))) //nolint:gosec // a small number
	}
	return err
}
