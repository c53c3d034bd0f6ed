package policyfile

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
	"github.com/wirelatch/wirelatch/internal/config"
)

// Format returns the files at path that are not in the standard layout, as they
// would be in it. It needs only their syntax to be right.
func Format(path string) (changed []config.File, err error) {
	files, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		text, _, err := config.Syntax(file)
		if err != nil {
			return nil, err
		}
		if text = asSaved(file, string(hclwrite.Format([]byte(text)))); text != file.Text {
			changed = append(changed, config.File{Path: file.Path, Text: text})
		}
	}
	return changed, nil
}

// asSaved ends the text with one newline, and gives it the line endings and
// byte-order mark that its editor chose for the original.
func asSaved(original config.File, text string) string {
	if text = strings.Trim(text, "\n"); text != "" {
		text += "\n"
	}
	if first, _, _ := strings.Cut(original.Text, "\n"); strings.HasSuffix(first, "\r") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if strings.HasPrefix(original.Text, "\ufeff") {
		text = "\ufeff" + text
	}
	return text
}

// Save writes files of the configuration at root. It follows root if that is a link,
// but no link that leads out of it.
func Save(root string, files ...config.File) error {
	root, err := resolve(root)
	if err != nil {
		return err
	}
	paths := make([]string, len(files))
	for i, file := range files {
		if paths[i], err = resolve(file.Path); err != nil {
			return err
		}
		if relative, err := filepath.Rel(root, paths[i]); err != nil || !filepath.IsLocal(relative) {
			return fmt.Errorf("nothing was written, because %s is a link out of the folder; name that file itself with -c", file.Path)
		}
	}
	for i, file := range files {
		if err := atomicfile.Replace(paths[i], []byte(file.Text)); err != nil {
			return err
		}
	}
	return nil
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
