package backend

import (
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/git"
	"github.com/wirelatch/wirelatch/resources/tool"
)

// operations are all that a gateway can ask of this machine.
func operations(s ownSecrets) []resources.Operation {
	return []resources.Operation{
		cleaned(s, s.read(), nil),
		cleaned(s, resources.Stat, nil),
		cleaned(s, resources.Find, s.entries),
		cleaned(s, git.Peek, s.former),
		cleaned(s, git.Write, nil),
		cleaned(s, git.Resolve, nil),
		cleaned(s, git.Run, s.reply),
		cleaned(s, tool.Run, s.output),
	}
}
