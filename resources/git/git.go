// Package git runs an agent's git commands in the owner's repositories.
//
// Git starts no program but the owner's credential helper and ssh. Before a
// command runs, the files that it would print, stage or change are listed, and any
// that the agent may not reach is left out or refuses the command.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/process"
)

var (
	// Resolve says what a job would act on. It changes nothing.
	Resolve = resources.Op[Job, argv.GitScope]{Name: "git-resolve", Run: resolve}

	// Run carries out a job. The order's body is its standard input.
	Run = resources.Op[Job, Reply]{Name: "git", Run: carryOut}
)

// A Job is one command.
type Job struct {
	Repository string // below the root
	Args       []string

	// Scope is what was judged. If the command would now do otherwise, it does not run.
	Scope argv.GitScope
}

// A Reply is how git ended, unless it has Unpermitted paths.
type Reply struct {
	process.Result

	// Unpermitted are files that the command would change, and that the policy
	// denies or holds a write to. They must be admitted before it can run.
	Unpermitted []string
}

// Outcome is for the audit log.
func (r Reply) Outcome() string {
	if len(r.Unpermitted) > 0 {
		return "not run, since it changes files that must be judged too"
	}
	return r.Result.Outcome()
}

// errUnpermitted ends a run that has Unpermitted paths.
var errUnpermitted = errors.New("the gateway must be asked first")

// A run is what the repositories of one job share. Its first error sticks: after
// it every query is empty, and no command runs.
type run struct {
	ctx   context.Context
	call  *resources.Call
	root  *resources.Root
	job   Job
	stdin []byte

	// writes is set if the command changes the work tree, the index or a branch.
	writes bool

	unpermitted []string
	notes       []string
	err         error
}

// begin reads a job as if the gateway had not. Close the run's root afterwards.
func begin(ctx context.Context, call *resources.Call, job Job) (*run, *argv.GitCommand, error) {
	c, err := argv.ParseGit(job.Args)
	if err != nil {
		return nil, nil, refusal(err.Error())
	}
	root, err := call.Root(call.Endpoint, c.Verb != argv.GitRead)
	return &run{ctx: ctx, call: call, root: root, job: job, writes: c.Verb == argv.GitWrite || c.Name == "pull" || c.Name == "submodule update"}, c, err
}

func resolve(ctx context.Context, call *resources.Call, job Job) (argv.GitScope, error) {
	shared, c, err := begin(ctx, call, job)
	if err != nil {
		return argv.GitScope{}, err
	}
	defer shared.root.Close()
	scope := shared.open(job.Repository).scope(c)
	if failed, ok := errors.AsType[*failure](shared.err); ok {
		return scope, refusal(failed.Error())
	}
	return scope, shared.err
}

func (r *repository) scope(c *argv.GitCommand) argv.GitScope {
	scope, err := c.Scope(state{r})
	if err != nil {
		r.refuse("%v", err)
	}
	return scope
}

func carryOut(ctx context.Context, call *resources.Call, job Job) (Reply, error) {
	shared, c, err := begin(ctx, call, job)
	if err != nil {
		return Reply{}, err
	}
	defer shared.root.Close()
	if shared.stdin, err = io.ReadAll(call.Body); err != nil {
		return Reply{}, err
	}
	unlock, err := lock(ctx, filepath.Join(shared.root.Path, job.Repository), c.Verb != argv.GitRead)
	if err != nil {
		return Reply{}, err
	}
	defer unlock()
	r := shared.open(job.Repository)
	if !r.scope(c).Equal(job.Scope) {
		r.refuse("the branch or its commit changed after the command was judged; run it again")
	}
	result := r.do(c)
	if failed, ok := errors.AsType[*failure](r.err); ok {
		result, r.err = failed.Result, nil
	}
	if errors.Is(r.err, errUnpermitted) {
		slices.Sort(r.unpermitted)
		return Reply{Unpermitted: slices.Compact(r.unpermitted)}, nil
	}
	result.Notes = append(result.Notes, r.notes...)
	return Reply{Result: result}, r.err
}

// lock keeps refs and files still between a command's checks and its run. Linked
// work trees share their refs, so it also takes the one that has them.
func lock(ctx context.Context, dir string, exclusive bool) (unlock func(), _ error) {
	claims := []process.Claim{{Path: dir, Exclusive: exclusive}}
	if main, _, ok := strings.Cut(gitDirOf(dir), "/.git/"); ok {
		claims = append(claims, process.Claim{Path: main + "/.git", Exclusive: exclusive})
	}
	return process.Lock(ctx, claims...)
}

// refusal takes what follows the text's last semicolon for what to try instead.
func refusal(text string) error {
	hint := "Correct the command and try again."
	if at := strings.LastIndex(text, "; "); at >= 0 && len(text) > at+2 {
		text, hint = text[:at], strings.ToUpper(text[at+2:at+3])+text[at+3:]+"."
	}
	return resources.Fail(http.StatusForbidden, hint, "%s", text)
}

func (r *run) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *run) refuse(format string, args ...any) { r.fail(refusal(fmt.Sprintf(format, args...))) }

func (r *repository) do(c *argv.GitCommand) process.Result {
	if r.err != nil {
		return process.Result{}
	}
	if c.Verb == argv.GitRemote {
		return r.reach(c)
	}
	var args []string
	if c.Verb == argv.GitRead && c.Name != "clean" {
		args = r.planRead(c)
	} else {
		args = r.planWrite(c)
	}
	return r.perform(args)
}

// state answers for a repository as it is now.
type state struct{ *repository }

func (s state) Setting(key string) string { return s.settings.value(key) }

func (s state) Branch() string {
	if name := s.ownFile("rebase-merge/head-name"); name != "" && name != "detached HEAD" {
		return name
	}
	return s.try("symbolic-ref", "-q", "HEAD")
}

func (s state) Lookup(revision string) (name, id string, ok bool) {
	if id = s.commits(revision)[0]; id == "" {
		return "", "", false
	}
	if name = s.try("rev-parse", "--symbolic-full-name", revision); name == "HEAD" {
		name = ""
	}
	return name, id, true
}

func (s state) Refs(prefix string) []string {
	return s.lines("for-each-ref", "--format=%(refname)", prefix)
}
