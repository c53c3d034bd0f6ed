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
	return installed(t, "conda", name, "bin", program)
}

// NodeModules returns the folder of the npm packages, for NODE_PATH.
func NodeModules(t testing.TB) string {
	t.Helper()
	return installed(t, "npm", "node_modules")
}

func installed(t testing.TB, parts ...string) string {
	t.Helper()
	path := filepath.Join(cache(), filepath.Join(parts...))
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
