package agentenv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// sharedRoot can be read by an agent that runs as another user, as neither the
// state folder nor a home folder can, and it outlasts a reboot.
const sharedRoot = "/var/tmp"

const (
	public    fs.FileMode = 0o644 // for a file with no token in it
	publicDir fs.FileMode = 0o755
)

// makeDir returns the absolute path of the folder for an agent's files.
func makeDir(chosen, stateDir, agent string) (string, error) {
	if chosen != "" {
		dir, err := filepath.Abs(chosen)
		if err != nil {
			return "", err
		}
		return dir, makePublicDirs(dir)
	}
	own := filepath.Join(sharedRoot, fmt.Sprintf("wirelatch-%d", os.Geteuid()))
	if err := claimDir(own); err != nil {
		return "", err
	}
	gateway := sha256.Sum256([]byte(stateDir))
	dir := filepath.Join(own, fmt.Sprintf("%s-%x", agent, gateway[:4]))
	return dir, makePublicDirs(dir)
}

// makePublicDirs is [os.MkdirAll] whatever the umask. Folders that exist keep their modes.
func makePublicDirs(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makePublicDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, publicDir); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, publicDir)
}

// claimDir refuses a folder in which someone else could swap the CA.
func claimDir(dir string) error {
	if err := makePublicDirs(dir); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s is not a folder that only you can change", dir)
	}
	return nil
}

// writeFile puts a file in the agent's folder and returns its path.
func (b *builder) writeFile(name string, content []byte, mode fs.FileMode) string {
	path := filepath.Join(b.dir, name)
	if b.pod.files != nil {
		b.pod.files[name] = string(content)
	} else if err := atomicfile.WriteUnsynced(path, content, mode); err != nil {
		b.problems = append(b.problems, fmt.Errorf("writing %s: %w; name another folder with --dir", path, err))
	}
	return path
}
