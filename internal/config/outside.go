package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// DefaultName is the configuration's file, unless the user names another.
const DefaultName = "wirelatch.hcl"

// OutsidePath is where the working folder's configuration is kept when an agent
// may write in that folder. The file need not exist.
func OutsidePath() (string, error) {
	base, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	project, err := os.Getwd()
	if err == nil {
		project, err = filepath.EvalSymlinks(project)
	}
	if err != nil {
		return "", fmt.Errorf("finding the working folder: %w", err)
	}
	digest := sha256.Sum256([]byte(project))
	return filepath.Join(base, "wirelatch", fmt.Sprintf("%.20s-%x", filepath.Base(project), digest[:6]), DefaultName), nil
}
