package explain

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASnapshotPastTheLimitIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.catalog.jsonl")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, 128<<20+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := readSnapshot(path); err == nil || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}
