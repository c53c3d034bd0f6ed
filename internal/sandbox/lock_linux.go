package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A lock is the file of a [Path.Lock]. Sandboxes share it through flock, and the
// last to end removes it.
type lock struct {
	at   place // in the host's own folder
	path string
	file *os.File
}

// takeLocks also adds each lock's file to the paths, so that the command cannot remove it.
func (p *parent) takeLocks() error {
	for _, guarded := range p.Paths {
		if guarded.Lock == "" {
			continue
		}
		guard := Path{Name: guarded.Name + ".lock", Access: Frozen, Lock: guarded.Lock}
		switch l, err := takeLock(guard.Name, guard.Lock); {
		case err == nil:
			p.locks, p.Paths = append(p.locks, l), append(p.Paths, guard)
		case !errors.Is(err, unix.EROFS) && !errors.Is(err, errOthersFolder):
			return fmt.Errorf("%s: %w", guard.Name, err)
		}
	}
	return nil
}

var (
	errLocked       = errors.New("another program holds it; if none is running, remove it")
	errOthersFolder = errors.New("the command cannot write there either")
)

func takeLock(path, text string) (l lock, err error) {
	const tries, interval = 100, 20 * time.Millisecond
	l = lock{at: place{name: filepath.Base(path)}, path: path}
	if l.at.dir, err = openExact(unix.AT_FDCWD, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY); err != nil {
		return l, err
	}
	for range tries {
		if l.file, err = l.open(text); !errors.Is(err, errLocked) {
			break
		}
		time.Sleep(interval)
	}
	// The command could unlock a folder of the user's own. Others' owners are not mapped here.
	var folder unix.Stat_t
	if errors.Is(err, fs.ErrPermission) && unix.Fstat(l.at.dir, &folder) == nil && int(folder.Uid) != os.Geteuid() {
		err = errOthersFolder
	}
	return l, err
}

func (l lock) open(text string) (*os.File, error) {
	const flags = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	fd, err := unix.Openat(l.at.dir, l.at.name, flags|unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, 0o644)
	if err == nil {
		if _, err := unix.Pwrite(fd, []byte(text), 0); err != nil {
			return nil, errors.Join(err, unix.Unlinkat(l.at.dir, l.at.name, 0), unix.Close(fd))
		}
	} else if !errors.Is(err, unix.EEXIST) {
		return nil, err
	} else if fd, err = unix.Openat(l.at.dir, l.at.name, flags|unix.O_RDONLY, 0); err != nil {
		return nil, errLocked
	}
	file := os.NewFile(uintptr(fd), l.path)
	found, _ := io.ReadAll(io.NewSectionReader(file, 0, int64(len(text))+1)) // what cannot be read is not ours
	var stat unix.Stat_t
	if string(found) != text || unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) != nil || unix.Fstat(fd, &stat) != nil || stat.Nlink == 0 {
		file.Close()
		return nil, errLocked
	}
	return file, nil
}

// releaseLocks is for when no command is left. A file that stays is taken over by the next sandbox.
func (p *parent) releaseLocks() {
	if len(p.locks) == 0 {
		return
	}
	done := make(chan struct{})
	go func() { // the caller's thread may have given up the right to unmount
		defer close(done)
		if p.root == nil {
			_ = unix.Unmount("/", unix.MNT_DETACH) // as much of it as was built
		}
		for _, l := range p.locks {
			var held, named unix.Stat_t
			fd := int(l.file.Fd())
			last := errors.Join(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.Fstat(fd, &held), unix.Fstatat(l.at.dir, l.at.name, &named, unix.AT_SYMLINK_NOFOLLOW)) == nil
			if last && held.Ino == named.Ino {
				_ = unix.Unmount(l.path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
				_ = unix.Unlinkat(l.at.dir, l.at.name, 0)
			}
			l.file.Close()
		}
	}()
	<-done
}
