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
	if len(args) != 2 || args[0] != Path {
		return
	}
	complaint := "the tool was not run, since its sandbox could not be given a network or a guard for names: "
	err := handOut(args[1])
	if err == nil {
		complaint, err = "the tool could not be started: ", obey()
	}
	println("wirelatch: " + complaint + err.Error() + "; tell the operator")
	syscall.Exit(1)
}

// obey returns only if it fails. An order that is cut short is none.
func obey() error {
	var data []byte
	for room := make([]byte, 16<<10); ; {
		n, err := syscall.Read(FD, room)
		if n == 0 {
			break
		}
		if err != nil && err != syscall.EINTR {
			return err
		}
		data = append(data, room[:max(n, 0)]...)
	}
	var order Order
	for start, end := 0, 1; end < len(data); end++ {
		if data[end] != 0 {
			continue
		}
		switch word := string(data[start+1 : end]); data[start] {
		case argument:
			order.Argv = append(order.Argv, word)
		case variable:
			order.Env = append(order.Env, word)
		case input:
			if err := syscall.Dup3(InputFD, syscall.Stdin, 0); err != nil {
				return err
			}
		case complete:
			return syscall.Exec(order.Argv[0], order.Argv, append(order.Env, syscall.Environ()...))
		}
		start = end + 1
	}
	return syscall.ECANCELED
}

// handOut sends descriptors in the order wanted. The tool inherits none of them.
func handOut(wanted string) error {
	syscall.CloseOnExec(FD)
	syscall.CloseOnExec(InputFD)
	top, err := openFolder("/")
	if err != nil {
		return err
	}
	fds := []int{top}
	for _, letter := range wanted {
		maker := listen
		if letter == Names {
			maker = surrenderNames
		}
		fd, err := maker()
		if err != nil {
			return err
		}
		fds = append(fds, fd)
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
