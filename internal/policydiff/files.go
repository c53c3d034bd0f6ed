package policydiff

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/internal/explain"
)

// A digest stands for a file's content, and is zero if there is none to read. It is never shown.
type digest [sha256.Size]byte

// noteAuthority keeps a ca_file that a change to the policy's repository could replace.
func (s *Side) noteAuthority(heading, declaredIn string, expr hcl.Expression) {
	value, _ := expr.Value(nil) // it has loaded, so it is a constant string
	if path := value.AsString(); !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
		s.caFiles[heading] = filepath.Join(filepath.Dir(declaredIn), path)
	}
}

func (s *Side) digestFiles(read func(path string) (string, error)) {
	digestOf := func(path string) digest {
		text, err := read(path)
		if err != nil {
			return digest{}
		}
		return sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	}
	s.authorities, s.snapshots = map[string]digest{}, map[string]digest{}
	for heading, path := range s.caFiles {
		s.authorities[heading] = digestOf(path)
	}
	for name, endpoint := range s.Endpoints {
		if endpoint.Postgres != nil {
			s.snapshots[name] = digestOf(explain.SnapshotPath(endpoint))
		}
	}
}

// readFile gives for a link what git does: where it leads, and not what is there.
func readFile(path string) (string, error) {
	if target, err := os.Readlink(path); err == nil {
		return target, nil
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > explain.MaxSnapshotBytes {
		return "", errors.New("it is no ordinary file")
	}
	text, err := os.ReadFile(path)
	return string(text), err
}
