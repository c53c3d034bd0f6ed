package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// MaxBytes is the most that all of a configuration's files may have.
	MaxBytes   = 2 << 20
	maxFolders = 1000
)

// A File is one piece of configuration, as it was read.
type File struct {
	Path string
	Text string

	// Folder is the configuration, if that is a folder.
	Folder string
}

// Load reads and checks the configuration at path.
func Load(path string) (*Config, error) {
	files, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(files)
}

// Read returns the file at path, or the .hcl files in the folder at path.
func Read(path string) ([]File, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; create it with `wirelatch init`, or name another with -c", path)
	}
	if err != nil {
		return nil, err
	}
	var r reader
	if info.IsDir() {
		r.top = path
		err = r.folder(path)
	} else {
		err = r.file(path)
	}
	if err != nil {
		return nil, err
	}
	if len(r.files) == 0 {
		return nil, fmt.Errorf("%s holds no .hcl file; create one with `wirelatch init`, or name another folder with -c", path)
	}
	return r.files, nil
}

// A reader gathers files, within limits that no stray link can lead it past.
type reader struct {
	files          []File
	top            string
	bytes, folders int
}

func (r *reader) file(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(MaxBytes-r.bytes+1)))
	if r.bytes += len(text); r.bytes > MaxBytes {
		return fmt.Errorf("%s takes the configuration past %d MiB; check that it belongs there", path, MaxBytes>>20)
	}
	r.files = append(r.files, File{Path: path, Text: string(text), Folder: r.top})
	return err
}

// folder goes into subfolders and follows links, so that no deny is silently
// left out. Hidden names belong to editors, git and Kubernetes.
func (r *reader) folder(folder string) error {
	if r.folders++; r.folders > maxFolders {
		return fmt.Errorf("%s takes the configuration past %d folders; keep it in a folder of its own", folder, maxFolders)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := r.entry(filepath.Join(folder, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) entry(path string, kind fs.FileMode) error {
	if kind&fs.ModeSymlink != 0 {
		info, err := os.Stat(path)
		if err != nil {
			return fmt.Errorf("%w; mend or remove this link, which might have led to rules", err)
		}
		kind = info.Mode()
	}
	switch {
	case kind.IsDir():
		return r.folder(path)
	case !strings.EqualFold(filepath.Ext(path), ".hcl"):
		return nil
	case !kind.IsRegular():
		return fmt.Errorf("%s is not a regular file; remove it", path)
	}
	return r.file(path)
}
