package execgate

import (
	"bytes"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const maxParents, maxRemembered = 32, 1024

// A worker keeps what makes its next call quicker. Each first look at a name in /proc
// costs more than the look itself.
type worker struct {
	*supervisor
	ownFiles int // /proc/self/fd

	// root is the first caller's. One that has another is found out when it is verified.
	root *file

	ancestors map[int]ancestor

	// binaries are files that need no interpreter. If that has changed unnoticed,
	// the image is not the one that was planned, and is killed.
	binaries map[version]bool

	breathed time.Time
}

// A version is a file as it is until its next change.
type version struct {
	inode
	changed unix.Timespec
}

// An ancestor is held open, so its number cannot come to mean another process.
type ancestor struct{ pidfd, proc int }

func (s *supervisor) newWorker() (*worker, error) {
	ownFiles, err := unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	return &worker{supervisor: s, ownFiles: ownFiles, ancestors: map[int]ancestor{}, binaries: map[version]bool{}}, err
}

// breathe passes through Go's scheduler now and then. After 10 ms without that, the
// runtime's monitor steps in, and then interrupts the machine every 20 µs for a while.
func (w *worker) breathe() {
	if time.Since(w.breathed) > 5*time.Millisecond {
		runtime.Gosched()
		w.breathed = time.Now()
	}
}

func (w *worker) close() {
	unix.Close(w.ownFiles)
	if w.root != nil {
		w.root.close()
	}
	w.forgetAncestors()
}

func (w *worker) forgetAncestors() {
	for pid := range w.ancestors {
		w.forget(pid)
	}
}

func (w *worker) forget(pid int) {
	unix.Close(w.ancestors[pid].pidfd)
	unix.Close(w.ancestors[pid].proc)
	delete(w.ancestors, pid)
}

// parents lists the caller's own program and its ancestors', up to the process
// that the supervisor started. A fork that has started nothing counts once.
func (w *worker) parents(c *caller) (programs []string) {
	add := func(program string, err error) {
		if err == nil && (len(programs) == 0 || programs[len(programs)-1] != program) {
			programs = append(programs, program)
		}
	}
	add(linkAt(c.proc, "exe"))
	for pid, depth := c.parent, 1; pid > 1 && int64(pid) != w.top.Load() && depth < maxParents; depth++ {
		child := pid
		parent, dir, exe := w.lookUp(child)
		if pid = parent; pid == w.self {
			w.top.Store(int64(child))
			break
		}
		add(linkAt(dir, exe))
	}
	return programs
}

// lookUp returns a process's parent, which is zero if it has gone, and the link to its program.
func (w *worker) lookUp(pid int) (parent, dir int, exe string) {
	var info unix.PidfdInfo
	if known, ok := w.ancestors[pid]; ok {
		if unix.IoctlPidfdInfo(known.pidfd, &info) == nil {
			return int(info.Ppid), known.proc, "exe"
		}
		w.forget(pid)
	}
	folder := "/proc/" + strconv.Itoa(pid)
	if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
		// If it still answers afterwards, which takes Linux 6.13, the folder is its own.
		if proc, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			if unix.IoctlPidfdInfo(pidfd, &info) == nil {
				if len(w.ancestors) == maxParents {
					w.forgetAncestors()
				}
				w.ancestors[pid] = ancestor{pidfd, proc}
				return int(info.Ppid), proc, "exe"
			}
			unix.Close(proc)
		}
		unix.Close(pidfd)
	}
	stat, _ := readAt(unix.AT_FDCWD, folder+"/stat", make([]byte, 128))
	// The name, in brackets, may hold anything. The state and the parent follow it.
	if fields := strings.SplitN(string(stat[bytes.LastIndexByte(stat, ')')+1:]), " ", 4); len(fields) == 4 {
		parent, _ = strconv.Atoi(fields[2])
	}
	return parent, unix.AT_FDCWD, folder + "/exe"
}

// interpreterOf is [interpreted] for a file. It fails for one that the kernel cannot run.
func (w *worker) interpreterOf(f *file, name string, args []string) ([]string, error) {
	current := version{inodeOf(&f.stat), f.stat.Ctim}
	if w.binaries[current] {
		return nil, nil
	}
	var head [headSize]byte
	_, unreadable := readAt(w.ownFiles, strconv.Itoa(f.fd), head[:])
	next := interpreted(w.formats, name, &head, args)
	switch {
	case next != nil || unreadable != nil:
	case string(head[:4]) != "\x7fELF":
		return nil, kernelError(unix.ENOEXEC) // a shell then runs it as a script, and that is judged
	case !w.byExtension:
		if len(w.binaries) == maxRemembered {
			clear(w.binaries)
		}
		w.binaries[current] = true
	}
	return next, nil
}
