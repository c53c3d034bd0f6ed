package execgate

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/seccomp"
)

const maxParents = 32

// A caller is a thread that is stopped in an exec.
type caller struct {
	*seccomp.Call
	listener seccomp.Listener
	proc     int // its folder in /proc

	tid, pid, parent int
	innerPID         string // the number that it knows itself by
	traced           bool
}

func openCaller(l seccomp.Listener, n *seccomp.Call) (c *caller, err error) {
	c = &caller{Call: n, listener: l, tid: int(n.Thread)}
	if err := c.open(c.tid); err != nil {
		return nil, err
	}
	var room [4096]byte
	status, err := readAt(c.proc, "status", room[:])
	if err == nil {
		field := func(name string) string {
			_, rest, _ := bytes.Cut(status, []byte("\n"+name+":"))
			rest, _, _ = bytes.Cut(rest, []byte("\n"))
			return string(rest[bytes.LastIndexByte(rest, '\t')+1:])
		}
		c.traced, c.innerPID = field("TracerPid") != "0", field("NStgid")
		c.parent, _ = strconv.Atoi(field("PPid")) // zero ends the chain
		c.pid, err = strconv.Atoi(field("Tgid"))
	}
	if err != nil {
		c.close()
	}
	return c, err
}

func (c *caller) open(id int) (err error) {
	c.proc, err = unix.Open("/proc/"+strconv.Itoa(id), unix.O_PATH|unix.O_CLOEXEC, 0)
	return err
}

func (c *caller) close() { unix.Close(c.proc) }

func (c *caller) present() bool { return c.listener.Waiting(c.Call) }

// parents lists the caller's own program and its ancestors', up to the process
// that the supervisor started. A fork that has started nothing counts once.
func (s *supervisor) parents(c *caller) (programs []string) {
	add := func(program string, err error) {
		if err == nil && (len(programs) == 0 || programs[len(programs)-1] != program) {
			programs = append(programs, program)
		}
	}
	add(linkAt(c.proc, "exe"))
	for pid, depth := c.parent, 1; pid > 1 && int64(pid) != s.top.Load() && depth < maxParents; depth++ {
		child := pid
		if pid = parentOf(child); pid == s.self {
			s.top.Store(int64(child))
			break
		}
		add(linkAt(unix.AT_FDCWD, "/proc/"+strconv.Itoa(child)+"/exe"))
	}
	return programs
}

// parentOf returns zero for a process that has gone.
func parentOf(pid int) int {
	if process, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(process)
		var info unix.PidfdInfo
		if unix.IoctlPidfdInfo(process, &info) == nil { // from Linux 6.13
			return int(info.Ppid)
		}
	}
	stat, _ := readAt(unix.AT_FDCWD, "/proc/"+strconv.Itoa(pid)+"/stat", make([]byte, 128))
	// The name, in brackets, may hold anything. The state and the parent follow it.
	fields := strings.SplitN(string(stat[bytes.LastIndexByte(stat, ')')+1:]), " ", 4)
	if len(fields) < 4 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[2])
	return parent
}

// tell writes a line to the caller's standard error. It borrows the caller's own
// descriptor, so it opens nothing, and leaves alone any kind of file for which it
// matters who writes.
func (c *caller) tell(text string) {
	const patienceMillis, longest = 200, 4000 // a pipe that is ready takes that much at once
	process, err := unix.PidfdOpen(c.pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(process)
	fd, err := unix.PidfdGetfd(process, unix.Stderr, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}} //nolint:gosec // descriptors are small
	if n, _ := restarting(func() (int, error) { return unix.Poll(ready, patienceMillis) }); n > 0 && isPlainOutput(fd) {
		line := plaintext.Line(text)
		_, _ = unix.Write(fd, []byte(line[:min(len(line), longest)]+"\n")) // the errno says no all the same
	}
}

func isPlainOutput(fd int) bool {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return false
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFIFO:
		return true
	case unix.S_IFCHR:
		_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		return err == nil
	case unix.S_IFSOCK:
		domain, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
		return err == nil && domain == unix.AF_UNIX
	case unix.S_IFREG:
		kind := filesystemOf(fd)
		return kind != unix.PROC_SUPER_MAGIC && kind != unix.SYSFS_MAGIC && kind != unix.CGROUP2_SUPER_MAGIC && kind != unix.CGROUP_SUPER_MAGIC
	}
	return false
}

func filesystemOf(fd int) int64 {
	var stat unix.Statfs_t
	_ = unix.Fstatfs(fd, &stat) // zero is no kind
	return stat.Type
}

// readAt returns as much of the start of a file as one read puts in content.
func readAt(dir int, name string, content []byte) ([]byte, error) {
	fd, err := restarting(func() (int, error) { return unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0) })
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := restarting(func() (int, error) { return unix.Read(fd, content) })
	return content[:max(n, 0)], err
}

func linkAt(dir int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, target[:])
	if err == nil && n == len(target) {
		err = errors.New("a path is too long")
	}
	return string(target[:max(n, 0)]), err
}
