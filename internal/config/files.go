package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A File is one piece of configuration, as it was read.
type File struct {
	Path string
	Text string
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
	paths := []string{path}
	if info.IsDir() {
		if paths, err = listFolder(path); err != nil {
			return nil, err
		}
	}
	files := make([]File, len(paths))
	for i, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[i] = File{path, string(text)}
	}
	return files, nil
}

// listFolder goes into subfolders too, so that no deny is silently left out.
// Hidden names belong to editors, git and Kubernetes.
func listFolder(folder string) (paths []string, err error) {
	err = filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && strings.HasPrefix(entry.Name(), ".") && filepath.Clean(path) != filepath.Clean(folder)
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case !hidden && !entry.IsDir() && strings.EqualFold(filepath.Ext(path), ".hcl"):
			paths = append(paths, path)
		}
		return nil
	})
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s holds no .hcl file", folder)
	}
	return paths, err
}
