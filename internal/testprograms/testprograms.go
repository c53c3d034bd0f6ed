// Package testprograms finds what scripts/install has put in its cache. A
// missing program fails the test; it is never a skip.
package testprograms

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Path returns a program of the conda line that scripts/programs.txt calls name.
func Path(t testing.TB, name, program string) string {
	t.Helper()
	return installed(t, Place(name, program))
}

// Place is where [Path] looks, for a caller that is not a test.
func Place(name, program string) string {
	return filepath.Join(cache(), "conda", name, "bin", program)
}

// NodeModules returns the folder of the npm packages, for NODE_PATH.
func NodeModules(t testing.TB) string {
	t.Helper()
	return installed(t, filepath.Join(cache(), "npm", "node_modules"))
}

func installed(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; `make test` installs it, from scripts/programs.txt", err)
	}
	return path
}

func cache() string {
	base := "/var/cache"
	if os.Geteuid() != 0 {
		base = cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	}
	return cmp.Or(os.Getenv("WIRELATCH_CACHE"), filepath.Join(base, "wirelatch"))
}
