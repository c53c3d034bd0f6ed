// Package policyfile changes the files that a policy is kept in. It keeps their
// comments, and a running gateway never sees half of a change.
package policyfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace puts content at path in one step, with the mode of the file that was
// there. A link at path is replaced, not followed.
func Replace(path string, content []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".wirelatch-*") // loading skips hidden names
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
