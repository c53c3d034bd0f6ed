// Package gitsweep switches off whatever a confined command has left in a git
// repository that would have the user's own git run a program.
//
// A repository can be made in any folder, under any name, so all are looked at. What
// has changed is told by the time of a file's last change, which no command can set.
// Nothing is deleted: a setting becomes a comment, and a file gets another name.
package gitsweep

// Options say where to look. No path has a link in it.
type Options struct {
	// Folders are those that the command may write in.
	Folders []string

	// Guarded are settings and folders of hooks that it cannot change, or is meant to.
	Guarded []string

	// Unswept is a folder that commands write in too, and that no repository may lead to.
	Unswept string
}
