// Package testprograms finds what scripts/install has put in its cache. A
// missing program fails the test. The one exception is `make test` outside CI
// on a machine without micromamba, which lists each test that it leaves out.
package testprograms

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
		if list := os.Getenv("WIRELATCH_LEFT_OUT"); list != "" && os.Getenv("CI") == "" {
			leaveOut(t, list, filepath.Base(path))
		}
		t.Fatalf("%v; `make test` installs it, from scripts/programs.txt", err)
	}
	return path
}

// leaveOut skips the test, once it is on the list that scripts/test prints.
func leaveOut(t testing.TB, list, program string) {
	t.Helper()
	file, err := os.OpenFile(list, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg := strings.TrimSuffix(filepath.Base(os.Args[0]), ".test")
	test, _, _ := strings.Cut(t.Name(), "/")
	if test != t.Name() {
		test += ", in part or whole"
	}
	_, err = fmt.Fprintf(file, "%s: %s (needs %s)\n", pkg, test, program)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	t.Skipf("%s is not installed", program)
}

func cache() string {
	base := "/var/cache"
	if os.Geteuid() != 0 {
		base = cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	}
	return cmp.Or(os.Getenv("WIRELATCH_CACHE"), filepath.Join(base, "wirelatch"))
}
