package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
	"github.com/wirelatch/wirelatch/internal/rawconn"
)

const fileSuffix = ".jsonl"

// A fileName places a file in its folder. Chains are numbered in the order they
// began, and so are the parts of each, both from 1.
type fileName struct{ chain, part int }

func (n fileName) stem() string { return fmt.Sprintf("%06d-%06d", n.chain, n.part) }

func (n fileName) String() string { return n.stem() + fileSuffix }

func (n fileName) in(dir string) string { return filepath.Join(dir, n.String()) }

func (n fileName) compare(other fileName) int {
	return cmp.Or(cmp.Compare(n.chain, other.chain), cmp.Compare(n.part, other.part))
}

func parseFileName(text string) (name fileName, ok bool) {
	_, err := fmt.Sscanf(text, "%d-%d", &name.chain, &name.part)
	return name, err == nil && name.chain > 0 && name.part > 0 && name.String() == text
}

// listFiles returns the files of the log in dir, in order.
func listFiles(dir string) ([]fileName, error) {
	entries, err := os.ReadDir(dir)
	var names []fileName
	for _, entry := range entries {
		if name, ok := parseFileName(entry.Name()); ok {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, fileName.compare)
	return names, err
}

// listChains returns the files of each chain in dir, all in order.
func listChains(dir string) ([][]fileName, error) {
	names, err := listFiles(dir)
	if err != nil {
		return nil, err
	}
	var chains [][]fileName
	for i, name := range names {
		if i == 0 || name.chain != names[i-1].chain {
			chains = append(chains, nil)
		}
		chains[len(chains)-1] = append(chains[len(chains)-1], name)
	}
	return chains, nil
}

// storage is the part of [os.File] that writing uses.
type storage interface {
	Write([]byte) (int, error)
	Truncate(size int64) error
	Sync() error
	Close() error
}

type diskFile struct{ *os.File }

func (f diskFile) Write(p []byte) (int, error) { return rawconn.WriteFile(f.File, p) }

// An openFile is a file that this process created and appends to.
type openFile struct {
	storage
	name     fileName
	path     string
	identity fs.FileInfo
	size     int64 // of its whole lines
	torn     bool  // a failed write left part of a line after them
}

// createFile takes the first name that is free, going from name by step.
func createFile(dir string, name, step fileName) (*openFile, error) {
	for ; ; name = (fileName{name.chain + step.chain, name.part + step.part}) {
		file, err := os.OpenFile(name.in(dir), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		identity, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return &openFile{storage: diskFile{file}, name: name, path: file.Name(), identity: identity}, nil
	}
}

// check reports a file that was removed, replaced or resized, since writing to
// such a file still succeeds.
func (f *openFile) check() error {
	found, err := os.Stat(f.path)
	switch {
	case err != nil:
		return err
	case !os.SameFile(found, f.identity):
		return fmt.Errorf("%s was replaced by another file", f.path)
	case found.Size() != f.size:
		return fmt.Errorf("something else changed %s from %d to %d bytes", f.path, f.size, found.Size())
	}
	return nil
}

// lastLink returns the newest record that can be read, or nil if there is none.
// Damage is for Verify to report: it must not keep the gateway from starting.
func lastLink(dir string, chains [][]fileName) (*Link, error) {
	for _, files := range slices.Backward(chains) {
		for _, name := range slices.Backward(files) {
			end, err := wholeSize(name.in(dir))
			if err != nil {
				return nil, err
			}
			for line, err := range linesBackward(name.in(dir), end) {
				if err != nil {
					return nil, err
				}
				if record, err := Parse(line); err == nil {
					// A power cut must not keep the link and lose what it points to.
					return &Link{File: name.String(), ID: record.ID, Hash: record.Hash}, atomicfile.Sync(name.in(dir))
				}
			}
		}
	}
	return nil, nil
}
