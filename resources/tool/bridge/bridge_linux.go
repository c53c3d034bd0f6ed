package bridge

import (
	"runtime"
	"syscall"
	"unsafe"
)

// Package syscall lacks these, and golang.org/x/sys/unix imports too much.
const (
	landlockCreateRuleset, landlockAddRule, landlockRestrictSelf = 444, 445, 446
	seccompOnAMD64, seccompOnARM64                               = 317, 277

	openPath = 0x200000 // O_PATH

	pathBeneath = 1                  // LANDLOCK_RULE_PATH_BENEATH
	naming      = uint64(0x3fe0)     // LANDLOCK_ACCESS_FS_REMOVE_FILE, every MAKE_, and REFER
	setFilter   = 1                  // SECCOMP_SET_MODE_FILTER
	filterFlags = 1<<2 | 1<<3 | 1<<5 // SECCOMP_FILTER_FLAG_SPEC_ALLOW, NEW_LISTENER and WAIT_KILLABLE_RECV
)

// arguments is the runtime's source of os.Args. Package os is initialised too late.
//
//go:linkname arguments os.runtime_args
func arguments() []string

// Initialisation keeps to one thread, and what is surrendered is that thread's.
func init() { //nolint:gochecknoinits // being early is the point
	args := arguments()
	if len(args) < 3 || args[0] != Path {
		return
	}
	complaint := "the tool was not run, since its sandbox could not be given a network or a guard for names: "
	err := handOut(args[1])
	if err == nil {
		complaint, err = "the tool could not be started: ", syscall.Exec(args[2], args[2:], syscall.Environ())
	}
	println("wirelatch: " + complaint + err.Error() + "; tell the operator")
	syscall.Exit(1)
}

// handOut sends descriptors in the order wanted. The tool inherits none of them.
func handOut(wanted string) error {
	syscall.CloseOnExec(FD)
	var fds []int
	for _, letter := range wanted {
		makers := []func() (int, error){listen}
		if letter == Names {
			makers = []func() (int, error){surrenderNames, func() (int, error) { return openFolder("/") }}
		}
		for _, maker := range makers {
			fd, err := maker()
			if err != nil {
				return err
			}
			fds = append(fds, fd)
		}
	}
	return syscall.Sendmsg(FD, []byte{0}, syscall.UnixRights(fds...), nil, 0)
}

func openFolder(path string) (int, error) { return syscall.Open(path, openPath|syscall.O_CLOEXEC, 0) }

func listen() (int, error) {
	const backlog = 4096
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: Host, Port: Port}); err != nil {
		return 0, err
	}
	return fd, syscall.Listen(fd, backlog)
}

// surrenderNames takes from this thread, and from all that it starts, the right to make,
// move or remove a name outside /tmp and /dev. Each such call is instead reported on the
// listener, for a sandbox.NameGuard to carry out. Since Landlock refuses whatever the guard
// has not done itself, nothing is gained by changing a path after the guard has read it.
//
//nolint:gosec // unsafe, since the kernel reads these structures
func surrenderNames() (listener int, err error) {
	handled := naming
	ruleset, _, errno := syscall.RawSyscall(landlockCreateRuleset, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return 0, errno
	}
	for _, free := range []string{"/tmp", "/dev"} {
		folder, err := openFolder(free)
		if err != nil {
			return 0, err
		}
		rule := struct {
			allowed uint64
			folder  int32
		}{naming, int32(folder)}
		if _, _, errno = syscall.RawSyscall6(landlockAddRule, ruleset, pathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			return 0, errno
		}
	}
	if _, _, errno = syscall.RawSyscall(landlockRestrictSelf, ruleset, 0, 0); errno != 0 {
		return 0, errno
	}
	filter := make([]syscall.SockFilter, 256) // the kernel refuses one that is cut short
	size, err := syscall.Read(FD, unsafe.Slice((*byte)(unsafe.Pointer(&filter[0])), len(filter)*syscall.SizeofSockFilter))
	if err != nil {
		return 0, err
	}
	program, seccomp := syscall.SockFprog{Len: uint16(size / syscall.SizeofSockFilter), Filter: &filter[0]}, uintptr(seccompOnARM64)
	if runtime.GOARCH == "amd64" {
		seccomp = seccompOnAMD64
	}
	fd, _, errno := syscall.RawSyscall(seccomp, setFilter, filterFlags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
