package backend

import (
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/git"
	"github.com/wirelatch/wirelatch/resources/tool"
)

// operations are all that a gateway can ask of this machine.
func operations() []resources.Operation {
	return []resources.Operation{
		resources.Read.Remote(),
		resources.Stat.Remote(),
		resources.Find.Remote(),
		git.Peek.Remote(),
		git.Write.Remote(),
		git.Resolve.Remote(),
		git.Run.Remote(),
		tool.Run.Remote(),
	}
}
