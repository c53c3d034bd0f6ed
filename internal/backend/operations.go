package backend

import "github.com/wirelatch/wirelatch/resources"

// operations are all that a gateway can ask of this machine.
func operations() []resources.Operation {
	return []resources.Operation{
		resources.Read.Remote(),
		resources.Stat.Remote(),
		resources.Find.Remote(),
		resources.Peek.Remote(),
		resources.Write.Remote(),
	}
}
