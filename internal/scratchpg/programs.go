package scratchpg

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// BinVariable names a folder of PostgreSQL programs to use before any other.
const BinVariable = "WIRELATCH_PG_BIN"

// Program finds one of PostgreSQL's programs, or PgBouncer. Distributions keep
// the server's off the PATH, so their usual folders are searched too.
func Program(name string) (string, error) {
	folders, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is valid
	slices.SortFunc(folders, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) })
	if chosen := os.Getenv(BinVariable); chosen != "" {
		folders = []string{chosen}
	}
	for _, folder := range append(folders, "", "/usr/sbin") {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s was not found; install PostgreSQL (on Debian: apt-get install postgresql) or set %s to its bin folder", name, BinVariable)
}

// Command prepares a server program. Servers refuse to run as root, so root
// runs them as nobody.
func Command(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	path, err := Program(name)
	if err != nil {
		return nil, err
	}
	owner, err := serverUser()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	// Its own session keeps a terminal's Ctrl-C for us to handle.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner, Setsid: true}
	endWithParent(cmd.SysProcAttr)
	return cmd, nil
}

// MakeDir creates a temporary directory that a [Command] can write to.
func MakeDir(prefix string) (string, error) {
	// Not TMPDIR: it may be closed to nobody, or too long for a socket's path.
	dir, err := os.MkdirTemp("/tmp", prefix)
	if err != nil {
		return "", err
	}
	return dir, handOver(dir)
}

// WriteFile writes a private file that a [Command] can read.
func WriteFile(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return handOver(path)
}

func handOver(path string) error {
	owner, err := serverUser()
	if owner == nil {
		return err
	}
	return os.Chown(path, int(owner.Uid), int(owner.Gid))
}

// serverUser returns nil when servers run as the current user.
func serverUser() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL cannot run as root: %w", err)
	}
	uid, err := strconv.ParseUint(nobody.Uid, 10, 32)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.ParseUint(nobody.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, err
}
