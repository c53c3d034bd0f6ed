package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/wirelatch/wirelatch/credentials"
)

// OwnFiles lists, as absolute paths, what no agent may read or change: the
// configuration (all of its folder, if it is one), the state folder, and every
// file that the configuration names. Some may not exist, or be links.
func (c *Config) OwnFiles() []string {
	paths := append(slices.Clone(c.named), c.Gateway.StateDir)
	paths = append(paths, c.ToolFiles()...)
	// Only the disk can tell which of a command's arguments are its scripts.
	addArguments := func(source credentials.Source) {
		command, _ := source.(credentials.Command)
		for _, argument := range command.Args {
			if !filepath.IsAbs(argument) {
				argument = filepath.Join(command.Dir, argument)
			}
			if info, err := os.Stat(argument); err == nil && info.Mode().IsRegular() {
				paths = append(paths, argument)
			}
		}
	}
	for _, credential := range c.Credentials {
		for _, source := range credential.Sources {
			addArguments(source)
		}
	}
	for _, source := range c.Gateway.Sources() {
		addArguments(source)
	}
	for _, approver := range c.Approvers {
		for _, source := range approver.Secrets {
			addArguments(source)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// own notes the places where a file of the configuration is, or another could be added.
func (c *Config) own(file File) {
	folder := file.Path
	if file.Folder != "" {
		folder = filepath.Dir(file.Path) // which a link may have led to
	}
	for _, path := range []string{file.Path, cmp.Or(file.Folder, file.Path), folder} {
		if path, err := filepath.Abs(path); err == nil {
			c.named = append(c.named, path)
		}
	}
}
