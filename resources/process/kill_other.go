//go:build !linux

package process

// killMarked has no way here to find descendants that have left the process group.
func killMarked(string) {}
