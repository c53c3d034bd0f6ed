package testprograms

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Wirelatch returns the program, built from this checkout as the test itself
// was. Every user may run it.
func Wirelatch(t testing.TB) string {
	t.Helper()
	path, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var built = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	build, _ := debug.ReadBuildInfo()
	race := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	// Test packages share the file, so that it is linked once.
	dir := filepath.Join(cache(), "build", fmt.Sprintf("%08x-%t", crc32.ChecksumIEEE([]byte(root)), race))
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // tests run it as other users
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "wirelatch")
	command := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-ldflags=-w", "-o", path, "./cmd/wirelatch")
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(output)))
	}
	// The race detector would otherwise sleep for a second at every exit.
	return path, os.Setenv("GORACE", "atexit_sleep_ms=0")
})
