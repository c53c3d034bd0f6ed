package tool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// A watcher is told of each change by the time the call that made it returns. A
// nil watcher knows nothing.
type watcher struct {
	fd      int
	folders map[uint32]string
	buffer  []byte
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, folders: map[uint32]string{}, buffer: make([]byte, 16<<10)}
}

func (w *watcher) close() {
	if w != nil {
		unix.Close(w.fd)
	}
}

// add reports false if changes to a folder could be missed, as on a file system that other machines write.
func (w *watcher) add(folder, name string) bool {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	var system unix.Statfs_t
	if w == nil || unix.Statfs(folder, &system) != nil {
		return false
	}
	switch uint32(system.Type) { //nolint:gosec // each is 32 bits
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return false
	}
	watch, err := unix.InotifyAddWatch(w.fd, folder, events)
	if err == nil {
		w.folders[uint32(watch)] = name //nolint:gosec // it is never negative
	}
	// A folder that cannot be read stays hidden until its parent reports a change to it.
	return err == nil || errors.Is(err, unix.EACCES)
}

// changes returns the paths that have changed since the last call, each folder before what is in it.
func (w *watcher) changes() (names []string, complete bool) {
	for w != nil {
		size, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			slices.Sort(names)
			return slices.Compact(names), errors.Is(err, unix.EAGAIN)
		}
		for events := w.buffer[:size]; len(events) > 0; {
			watch, mask := binary.NativeEndian.Uint32(events), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			switch folder, known := w.folders[watch]; {
			case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 || mask&unix.IN_IGNORED != 0 && folder == ".":
				return nil, false
			case mask&unix.IN_IGNORED != 0:
				delete(w.folders, watch)
			case known && len(name) > 0:
				names = append(names, path.Join(folder, string(name)))
			}
			events = events[end:]
		}
	}
	return nil, false
}
