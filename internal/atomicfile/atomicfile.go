// Package atomicfile puts a file in place in one step, so that no reader sees
// half of it. A link at its path is replaced, and never followed.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A Draft is a hidden file beside the one that it may become. Discard it afterwards, committed or not.
type Draft struct {
	file *os.File
	path string
}

// Begin reserves room, so that a full or read-only disk shows before the content is known.
func Begin(path string, mode fs.FileMode, room int) (*Draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return nil, err
	}
	d := &Draft{file, path}
	_, err = file.Write(make([]byte, room))
	if err := errors.Join(err, file.Chmod(mode)); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// Discard removes what is left of the draft.
func (d *Draft) Discard() {
	d.file.Close()
	os.Remove(d.file.Name())
}

// Commit puts content at the draft's path, and returns once a power cut would leave it there.
func (d *Draft) Commit(content []byte) error { return d.commit(content, os.Rename) }

func (d *Draft) commit(content []byte, place func(from, to string) error) error {
	n, err := d.file.WriteAt(content, 0)
	if err := errors.Join(err, d.file.Truncate(int64(n)), d.file.Sync()); err != nil {
		return err
	}
	if err := place(d.file.Name(), d.path); err != nil {
		return err
	}
	return Sync(filepath.Dir(d.path))
}

func withDraft(path string, mode fs.FileMode, use func(*Draft) error) error {
	d, err := Begin(path, mode, 0)
	if err != nil {
		return err
	}
	defer d.Discard()
	return use(d)
}

// Write is [Draft.Commit] for content that is already known.
func Write(path string, content []byte, mode fs.FileMode) error {
	return withDraft(path, mode, func(d *Draft) error { return d.Commit(content) })
}

// WriteUnsynced does not wait for the disk. It is for what can be made again.
func WriteUnsynced(path string, content []byte, mode fs.FileMode) error {
	return withDraft(path, mode, func(d *Draft) error {
		_, err := d.file.Write(content)
		if err := errors.Join(err, d.file.Close()); err != nil {
			return err
		}
		return os.Rename(d.file.Name(), path)
	})
}

// Create is [Write], but fails with [fs.ErrExist] if something is at path.
func Create(path string, content []byte, mode fs.FileMode) error {
	return withDraft(path, mode, func(d *Draft) error { return d.commit(content, os.Link) })
}

// Replace is [Write] with the mode and owner of the file that is there, so that
// whoever could read it still can after an edit under sudo. A new one is public.
func Replace(path string, content []byte) error {
	old, err := os.Lstat(path)
	if err != nil || !old.Mode().IsRegular() {
		return Write(path, content, 0o644)
	}
	return withDraft(path, old.Mode().Perm(), func(d *Draft) error {
		owner := old.Sys().(*syscall.Stat_t)
		_, _ = d.file.Chown(-1, int(owner.Gid)), d.file.Chown(int(owner.Uid), -1) // each as far as this user may
		return d.Commit(content)
	})
}

// Sync waits until a file, or the names in a folder, are on the disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
