package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/wirelatch/wirelatch/internal/forbidden"
)

// SearchPath is this process's PATH without the folders that an agent could
// put a program in: relative ones, and those in the roots.
func SearchPath(roots ...string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		return !filepath.IsAbs(folder) || slices.ContainsFunc(roots, func(root string) bool { return forbidden.Within(root, forbidden.Real(folder)) })
	})
}

// Find returns the path of a program, which is either absolute or in one of the folders.
func Find(name string, folders []string) (string, error) {
	if filepath.IsAbs(name) {
		folders, name = []string{filepath.Dir(name)}, filepath.Base(name)
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("the program %s is not installed where the files are; ask the operator to install it outside the roots", name)
}
