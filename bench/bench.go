package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// A bench is the command line's choices, and the state of one suite.
type bench struct {
	binary     string
	ironProxy  string // a peer's binary, or empty to leave it out
	clawPatrol string
	duration   time.Duration
	rounds     int
	work       *regexp.Regexp

	rest time.Duration // before each run that is timed by itself

	settings string   // more for the gateway block
	heading  string   // of a table whose head is not yet printed
	notes    []string // to print below the suite's tables
	cleanups []func()
}

// atEnd has f run when the suite ends, before whatever was registered earlier.
func (b *bench) atEnd(f func()) { b.cleanups = append(b.cleanups, f) }

func (b *bench) cleanUp() {
	for _, f := range slices.Backward(b.cleanups) {
		f()
	}
}

// tempDir returns a folder with the files, which lasts as long as the suite.
func (b *bench) tempDir(files map[string]string) (string, error) {
	dir, err := os.MkdirTemp("", "wirelatch-bench-")
	if err != nil {
		return "", err
	}
	b.atEnd(func() { _ = os.RemoveAll(dir) })
	return dir, writeFiles(dir, files)
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			return err
		}
	}
	return nil
}
