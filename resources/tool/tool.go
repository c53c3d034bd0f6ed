// Package tool runs an operator's programs for agents, in a sandbox that shows
// only the files that both the tool was given and the agent may reach.
package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/process"
)

// Run runs the order's endpoint once. The order's body is its standard input.
var Run = resources.Op[Job, process.Result]{Name: "tool", Run: run}

// A Job is one run of a tool.
type Job struct {
	Args []string

	// Verb is what the arguments were judged as. A tool that is only inspected can write nothing.
	Verb string

	// View, if set, is the same for two jobs only if the policy shows them the same files.
	View string

	// Way is set if the gateway lets the tool call it.
	Way *Way
}

// A launch is a tool that is about to run.
type launch struct {
	*config.Tool
	call *resources.Call
	way  *Way // nil without a network

	// spec gets its Argv changed, and its Dir set, by whatever confines it.
	spec  process.Spec
	views []*view

	searchPath []string

	// repeats is set if the same call is likely to come again.
	repeats bool

	// guarded is set if each name is judged before the tool makes it, which leaves nothing to sweep up.
	guarded  bool
	refusing sync.Mutex
	refusals []string

	cleanups []func()
}

func (l *launch) afterwards(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func run(ctx context.Context, call *resources.Call, job Job) (process.Result, error) {
	l := &launch{Tool: call.Declared.Tool, call: call, repeats: job.View != ""}
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
	}()
	if err := l.prepare(job); err != nil {
		return process.Result{}, err
	}
	if l.Unsandboxed {
		if _, _, err := l.onHost(ctx); err != nil {
			return process.Result{}, err
		}
		return l.start(ctx)
	}
	if err := l.look(ctx, job.View); err != nil {
		return process.Result{}, err
	}
	result, err := l.confine(ctx)
	for _, v := range l.views {
		if len(v.mounts) > 0 && v.mounts[0].access == hidden {
			result.Notes = append(result.Notes, fmt.Sprintf("the tool saw nothing of %q, since no rule lets this agent read any of it", v.root.Endpoint))
		}
		if v.canWrite() && !l.guarded {
			notes, failed := v.sweep(context.WithoutCancel(ctx))
			result.Notes, err = append(result.Notes, notes...), errors.Join(err, failed)
		}
	}
	l.refusing.Lock()
	defer l.refusing.Unlock()
	result.Notes = append(result.Notes, l.refusals...)
	return result, err
}

// prepare checks the job against this machine's own declaration of the tool.
func (l *launch) prepare(job Job) (err error) {
	if l.Tool == nil {
		return resources.Fail(http.StatusForbidden, "Ask its owner to declare it in the backend's configuration.", "the backend has no tool %q", l.call.Endpoint)
	}
	effect, err := l.Read(job.Args)
	if err != nil {
		return resources.Fail(http.StatusForbidden, "No rule or grant can change that.", "%v", err)
	}
	if l.Network {
		l.way = job.Way
	}
	for _, name := range slices.Concat(l.Reads, l.Writes) {
		writes := slices.Contains(l.Writes, name) && effect.Verb == argv.Run && job.Verb == string(argv.Run)
		root, err := l.call.Root(name, writes)
		if err != nil {
			return err
		}
		l.afterwards(func() { root.Close() })
		l.views = append(l.views, &view{root: root, writes: writes})
	}
	l.searchPath = process.SearchPath(l.allRoots()...)
	program, err := process.Find(l.Command[0], l.searchPath)
	if err != nil {
		return resources.Fail(http.StatusBadGateway, "Retrying will not help.", "%v", err)
	}
	l.spec = process.Spec{
		Argv: slices.Concat([]string{program}, l.Command[1:], job.Args), Timeout: l.Timeout, MaxOutput: l.MaxOutput,
		Env: []string{"PATH=" + strings.Join(l.searchPath, ":"), "LANG=C.UTF-8", "TERM=dumb", "NO_COLOR=1"},
	}
	l.spec.Stdin, err = io.ReadAll(l.call.Body)
	return err
}

// allRoots are the real paths of every files endpoint of this machine, also those that the tool is not given.
func (l *launch) allRoots() (roots []string) {
	for _, endpoint := range l.call.Config.Endpoints {
		if endpoint.Files != nil && endpoint.Backend == "" && !endpoint.Files.OnAgent {
			if root, err := filepath.EvalSymlinks(endpoint.Files.Root); err == nil {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// look works out what the tool may see. Until it ends, no other call of an agent
// changes what it reads, and none uses what it writes.
func (l *launch) look(ctx context.Context, cacheKey string) error {
	var claims []process.Claim
	for _, v := range l.views {
		claims = append(claims, process.Claim{Path: v.root.Path, Exclusive: v.writes})
	}
	unlock, err := process.Lock(ctx, claims...)
	if err != nil {
		return err
	}
	l.afterwards(unlock)
	for _, v := range l.views {
		if err := v.plan(ctx, l.call.Config, cacheKey); err != nil {
			return err
		}
	}
	return nil
}

// start runs the spec. The operator's variables come last, and so win.
func (l *launch) start(ctx context.Context) (process.Result, error) {
	l.spec.Env = append(l.spec.Env, l.Env...)
	return process.Run(ctx, l.spec)
}

// scratch makes a folder that lasts as long as the run.
func (l *launch) scratch() (string, error) {
	folder, err := os.MkdirTemp("", "wirelatch-tool-")
	if err != nil {
		return "", err
	}
	l.afterwards(func() { os.RemoveAll(folder) })
	return filepath.EvalSymlinks(folder)
}

// startFolder is where the tool starts, given the folder that has its roots by name.
func (l *launch) startFolder(top string) string {
	name, path, _ := files.Split(l.Directory) // an empty one gives the top
	return filepath.Join(top, name, path)
}

// onHost sets the tool up to run among this machine's own files and ports. It
// returns its scratch folder, and the address of its proxy if it has one.
func (l *launch) onHost(ctx context.Context) (scratch, proxy string, err error) {
	if scratch, err = l.scratch(); err != nil {
		return "", "", err
	}
	top, home := filepath.Join(scratch, "files"), filepath.Join(scratch, "home")
	err = errors.Join(os.Mkdir(top, 0o700), os.Mkdir(home, 0o700))
	for _, v := range l.views {
		err = errors.Join(err, os.Symlink(v.root.Path, filepath.Join(top, v.root.Endpoint)))
	}
	l.spec.Dir, l.spec.Env = l.startFolder(top), append(l.spec.Env, "HOME="+home, "TMPDIR="+home)
	if l.way != nil && err == nil {
		proxy, err = l.listenOnHost(ctx, filepath.Join(scratch, "ca.pem"))
	}
	return scratch, proxy, err
}

func errNoSandbox(why string) error {
	return resources.Fail(http.StatusForbidden, "Ask the operator to mend that, or to mark the tool unsandboxed.", "the tool was not run, since it cannot be put in a sandbox: %s", why)
}

// private lists, in order, the real paths that must stay out of sight even if they are among the system's files.
func (l *launch) private() []string {
	paths, programs := l.allRoots(), l.call.Config.ToolFiles()
	for _, path := range l.call.Config.OwnFiles() {
		if !slices.Contains(programs, path) {
			paths = append(paths, forbidden.Real(path))
		}
	}
	slices.Sort(paths)
	return paths
}

func within(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return forbidden.Within(folder, path) })
}
