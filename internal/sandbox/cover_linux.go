package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// In a folder that is the host's own, a file is guarded by a mount on it. The
// command can neither rename nor remove a mount point, so every name on the way
// is made one too. Someone outside can, which is why those folders are watched.

// An event is a name in a watched folder.
type event struct {
	watch int
	name  string
}

type guard struct {
	node       *node
	attributes uint64 // of the folder that it is in
}

func (r *root) guardNamed(dir int, n *node, attributes uint64) error {
	if len(n.children) == 0 || !n.info.IsDir() {
		return nil
	}
	const replaced = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
	watch, err := unix.InotifyAddWatch(r.events, "/proc/self/fd/"+strconv.Itoa(dir), replaced)
	if err != nil && (attributes == writable || !errors.Is(err, unix.EACCES)) {
		return fmt.Errorf("watching it: %w", err)
	}
	for _, child := range n.sorted() {
		access := child.rule.Access
		if child.info != nil && (attributes == writable || child.conceals || access == Replaced) || child.limit.Access == Absent && attributes == writable {
			r.guarded[event{watch, child.name}] = guard{child, attributes}
		}
		if err := r.guard(place{dir, child.name}, child, attributes); err != nil {
			return located(child, err)
		}
	}
	return nil
}

func (r *root) guard(at place, n *node, attributes uint64) error {
	access := n.rule.Access
	switch {
	case n.info == nil && attributes == readOnly:
		return nil
	case n.info == nil && !errors.Is(n.absent, fs.ErrNotExist) && !errors.Is(n.absent, unix.ENOTDIR):
		return n.absent
	case n.info == nil && n.conceals:
		return errors.New("it does not exist, so the command could make it; create it, or keep it outside the writable folders")
	case n.info == nil:
		return nil
	case access == Hidden, access == Omitted:
		return r.conceal(at, n)
	case access == Replaced:
		return r.coverWithText(at, n.rule.Text)
	case access == Private:
		return r.showPrivate(at, n)
	case access == Writable && attributes == readOnly:
		return r.showWhole(at, n, writable)
	case attributes == readOnly && !n.info.IsDir():
		return nil
	case attributes == readOnly:
		return at.enter(func(dir int) error { return r.guardNamed(dir, n, readOnly) })
	case n.limit.Text != "":
		return r.coverWithCopy(at, n.limit)
	case access == ReadOnly, n.limit.Access >= Frozen: // or Absent, but there already
		attributes = readOnly
	}
	return at.mount(cloneMount(at.dir, at.name, attributes))(func(dir int) error { return r.guardNamed(dir, n, attributes) })
}

func (r *root) conceal(at place, n *node) error {
	if !n.info.IsDir() {
		r.takeLease(at, n)
		return r.cover(at, func(stub place) error { return makeStub(stub, n.info) })
	}
	return at.mount(newMount("tmpfs", writable, "mode=0755"))(func(dir int) (err error) {
		if n.rule.Access == Omitted {
			err = r.showNamed(dir, n, false)
		}
		return errors.Join(err, seal(dir))
	})
}

// makeStub makes an unreadable file with the size and time of the real one, so
// that git finds no change to commit.
func makeStub(at place, real fs.FileInfo) error {
	fd, err := unix.Openat(at.dir, at.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(real.Mode()&0o100))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	changed := unix.NsecToTimespec(real.ModTime().UnixNano())
	return errors.Join(unix.Ftruncate(fd, real.Size()), unix.UtimesNanoAt(at.dir, at.name, []unix.Timespec{changed, changed}, 0))
}

// cover mounts on a place the file that write makes.
func (r *root) cover(at place, write func(place) error) error {
	r.covers++
	file := place{r.scratch, strconv.Itoa(r.covers)}
	if err := write(file); err != nil {
		return err
	}
	return at.mount(cloneMount(file.dir, file.name, readOnly))(nil)
}

func (r *root) coverWithText(at place, text string) error {
	return r.cover(at, func(at place) error {
		fd, err := unix.Openat(at.dir, at.name, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o644)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), at.name)
		_, err = file.WriteString(text)
		return errors.Join(err, file.Close())
	})
}

func (r *root) coverWithCopy(at place, rule Path) error {
	const maxCopied = 16 << 20
	cut, err := regexp.Compile(rule.Cut)
	if err != nil {
		return err
	}
	fd, err := openExact(at.dir, at.name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), rule.Name)
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxCopied {
		return errors.New("it is not an ordinary file; remove it")
	}
	text, err := io.ReadAll(io.LimitReader(file, maxCopied))
	if err != nil {
		return err
	}
	return r.coverWithText(at, string(cut.ReplaceAll(text, []byte("$keep")))+rule.Text)
}

// watch guards again what is replaced from outside. It returns when something
// has been uncovered that the command must never see, even for a moment.
func (r *root) watch() error {
	buffer := make([]byte, 64<<10)
	for {
		n, err := unix.Read(r.events, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		for rest := buffer[:max(n, 0)]; len(rest) > 0 && err == nil; {
			var header struct{ Watch, Mask, Cookie, Len uint32 }
			if _, err = binary.Decode(rest, binary.NativeEndian, &header); err != nil {
				break
			}
			name, _, _ := bytes.Cut(rest[unix.SizeofInotifyEvent:][:header.Len], []byte{0})
			rest = rest[unix.SizeofInotifyEvent+header.Len:]
			if header.Mask&unix.IN_Q_OVERFLOW != 0 {
				err = r.reviewAll()
			} else if g, ok := r.guarded[event{int(header.Watch), string(name)}]; ok {
				err = r.review(g)
			}
		}
		if err != nil {
			return fmt.Errorf("the command was killed: %w", err)
		}
	}
}

func (r *root) reviewAll() (err error) {
	for _, g := range r.guarded {
		err = errors.Join(err, r.review(g))
	}
	return err
}

// removeAbsent is the last step, once no process is left to make one again.
func (r *root) removeAbsent() (err error) {
	for _, g := range r.guarded {
		if n := g.node; n.limit.Access == Absent && n.info == nil {
			if _, missing := os.Lstat(n.path); !errors.Is(missing, fs.ErrNotExist) {
				err = errors.Join(err, fmt.Errorf("%s was made, which could have your own programs run the command's code; removing it", n.path), removeForcibly(n))
			}
		}
	}
	return err
}

// removeForcibly takes back any permission that the command took from the folder.
func removeForcibly(n *node) error {
	return errors.Join(os.Chmod(n.parent.path, n.parent.info.Mode()|0o700), os.RemoveAll(n.path))
}

func (r *root) review(g guard) error {
	n := g.node
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, n.path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	switch {
	case err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return nil
	case n.conceals:
		return fmt.Errorf("%s was replaced from outside, which uncovered it. Check that it is as you left it. To change it while a command runs, keep it outside the writable folders", n.path)
	case n.limit.Lock != "":
		return fmt.Errorf("%s was replaced or removed from outside, which left %s unguarded. Check that it is as you left it", n.path, strings.TrimSuffix(n.path, ".lock"))
	case err != nil:
		return nil // until it is made again
	case n.limit.Access == Absent:
		return errors.New("it made a file that it must not")
	}
	err = place{unix.AT_FDCWD, n.parent.path}.enter(func(dir int) error { return r.guard(place{dir, n.name}, n, g.attributes) })
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return located(n, err)
	}
	return nil
}
