package execgate

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/seccomp"
)

// A caller is a thread that is stopped in an exec.
type caller struct {
	*seccomp.Call
	worker *worker
	proc   int // its folder in /proc

	// root stands in for its own, unless it is nil.
	root *file

	tid, pid, parent int
	traced           bool
	cmdline          int // or -1
}

func (w *worker) openCaller(n *seccomp.Call) (c *caller, err error) {
	c = &caller{Call: n, worker: w, tid: int(n.Thread), cmdline: -1}
	if err := c.open(c.tid); err != nil {
		return nil, err
	}
	if w.root == nil {
		if root, err := openPath(c.proc, "root", 0); err == nil && c.present() {
			w.root = &root
		} else if err == nil {
			root.close()
		}
	}
	if c.root = w.root; !w.debugged.Load() && c.askPidfd() {
		return c, nil
	}
	field := c.status()
	c.traced = field("TracerPid") != "0"
	c.parent, _ = strconv.Atoi(field("PPid")) // zero ends the chain
	if c.pid, err = strconv.Atoi(field("Tgid")); err != nil {
		c.close()
	}
	return c, err
}

// askPidfd is quicker than [caller.status], but tells of no tracer. It takes Linux 6.13.
func (c *caller) askPidfd() bool {
	const thread = unix.O_EXCL // PIDFD_THREAD
	pidfd, err := unix.PidfdOpen(c.tid, thread)
	if err != nil {
		return false
	}
	defer unix.Close(pidfd)
	var info unix.PidfdInfo
	err = unix.IoctlPidfdInfo(pidfd, &info)
	c.pid, c.parent = int(info.Tgid), int(info.Ppid)
	return err == nil
}

// status gives the last word of each line in /proc, or "" if the caller has gone.
func (c *caller) status() (field func(name string) string) {
	status, _ := readAt(c.proc, "status", make([]byte, 4096))
	return func(name string) string {
		_, rest, _ := bytes.Cut(status, []byte("\n"+name+":"))
		rest, _, _ = bytes.Cut(rest, []byte("\n"))
		return string(rest[bytes.LastIndexByte(rest, '\t')+1:])
	}
}

func (c *caller) open(id int) (err error) {
	c.proc, err = unix.Open("/proc/"+strconv.Itoa(id), unix.O_PATH|unix.O_CLOEXEC, 0)
	return err
}

func (c *caller) close() {
	if unix.Close(c.proc); c.cmdline >= 0 {
		unix.Close(c.cmdline)
	}
	c.cmdline = -1
}

func (c *caller) present() bool { return c.worker.listener.Waiting(c.Call) }

// openCmdline opens what shows the arguments as they are when it is read.
func (c *caller) openCmdline() {
	if c.cmdline < 0 {
		c.cmdline, _ = openToRead(c.proc, "cmdline") // what cannot be read does not match
	}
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

func openToRead(dir int, name string) (int, error) {
	return restarting(func() (int, error) { return unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0) })
}

// readAt returns as much of the start of a file as one read puts in content.
func readAt(dir int, name string, content []byte) ([]byte, error) {
	fd, err := openToRead(dir, name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return read(fd, content)
}

func read(fd int, content []byte) ([]byte, error) {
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
