package git

import (
	"context"
	"net/http"
	"path/filepath"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/process"
)

// These are the operations of the same names, for files that cannot make git run a program.
var (
	Write = guarded(resources.Write, func(change resources.Change) string { return change.Path })
	Peek  = guarded(resources.Peek, func(path string) string { return path })
)

// guarded also keeps op from running between a git command's checks and its changes.
func guarded[In any, Out agentapi.FileWritten | resources.Former](op resources.Op[In, Out], pathOf func(In) string) resources.Op[In, Out] {
	return resources.Op[In, Out]{Name: op.Name, Run: func(ctx context.Context, call *resources.Call, in In) (none Out, _ error) {
		root, err := call.Root(call.Endpoint, true)
		if err != nil {
			return none, err
		}
		defer root.Close()
		if err := root.Check(pathOf(in)); err != nil {
			return none, err
		}
		path := filepath.Join(root.Path, pathOf(in))
		unlock, err := process.Lock(ctx, process.Claim{Path: path})
		if err != nil {
			return none, err
		}
		defer unlock()
		steering, err := ReadSteering(ctx, root, filepath.Dir(path))
		if err != nil {
			return none, err
		}
		objection := steering.objection(path)
		if isGitmodules(path) {
			objection = "says where the owner's git fetches submodules from"
		}
		if objection != "" {
			return none, resources.Fail(http.StatusForbidden, "Ask its owner to make the change.", "%s cannot be written, since it %s", root.Show(pathOf(in)), objection)
		}
		return op.Run(ctx, call, in)
	}}
}
