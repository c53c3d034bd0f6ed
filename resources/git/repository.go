package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/resources/process"
)

const (
	timeout        = 5 * time.Minute
	maxOutput      = 512 << 10
	maxQueryOutput = 64 << 20
)

// A repository is a work tree below the root, with git made safe to run in it.
type repository struct {
	*run

	path        string // below the root
	dir, gitDir string
	program     string
	env         []string

	settings  settings
	overrides []setting

	index    []indexEntry // once it has been read
	steering *Steering
	sights   map[sightOf]bool
	links    map[string]bool // whether a folder is, or is below, a symlink
}

// A failure is a query that git itself turned down. The agent is told what it said.
type failure struct{ process.Result }

func (f *failure) Error() string { return strings.TrimSpace(string(f.Stderr)) }

func (shared *run) open(path string) *repository {
	r := &repository{run: shared, path: path, dir: filepath.Join(shared.root.Path, path), links: map[string]bool{}, sights: map[sightOf]bool{}}
	folder, err := r.root.OpenFolder(path)
	if err != nil {
		r.fail(err)
		return r
	}
	folder.Close()
	r.findGitDir()
	r.configure()
	return r
}

// findGitDir never searches, so that a bare repository made of an agent's files is not found.
func (r *repository) findGitDir() {
	r.gitDir = gitDirOf(r.dir)
	if r.gitDir == "" || !forbidden.Within(r.root.Path, r.gitDir) || !strings.Contains(r.gitDir+"/", "/.git/") {
		r.refuse("%.200q is not the top of a work tree whose .git is in the root; name the folder that has .git in it", r.path)
	}
}

// gitDirOf returns the real path that dir's .git is or names, or "".
func gitDirOf(dir string) string {
	path := filepath.Join(dir, ".git")
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	if info.Mode().IsRegular() {
		text, _ := os.ReadFile(path) // unreadable, it names nothing
		named, ok := strings.CutPrefix(strings.TrimSpace(string(text)), "gitdir: ")
		if !ok {
			return ""
		}
		path = expand(named, dir)
	}
	return forbidden.Real(path)
}

// expand makes a path from git's configuration absolute.
func expand(path, base string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// ownFile returns one of git's own small files, or "" if there is none.
func (r *repository) ownFile(name string) string {
	if r.err != nil {
		return ""
	}
	text, err := os.ReadFile(filepath.Join(r.gitDir, name))
	if err != nil && !os.IsNotExist(err) {
		r.fail(err)
	}
	return strings.TrimSpace(string(text))
}

// start runs git, unless something has gone wrong. The spec's Argv lacks the program.
func (r *repository) start(spec process.Spec) process.Result {
	if r.err != nil {
		return process.Result{ExitCode: 1}
	}
	env := slices.Concat(r.env, spec.Env, []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(r.overrides))})
	for i, s := range r.overrides {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	spec.Argv, spec.Env, spec.Timeout = append([]string{r.program}, spec.Argv...), env, timeout
	if spec.Dir == "" {
		spec.Dir = r.dir
	}
	result, err := process.Run(r.ctx, spec)
	if err != nil {
		r.fail(err)
		result.ExitCode = 1
	}
	return result
}

// act runs a command whose output is the agent's, once nothing is left to ask.
func (r *repository) act(spec process.Spec) process.Result {
	if len(r.unpermitted) > 0 {
		r.fail(errUnpermitted)
	}
	if r.fail(r.ctx.Err()); r.writes && spec.Dir == "" {
		defer func(ctx context.Context) { r.ctx = ctx }(r.ctx)
		r.ctx = context.WithoutCancel(r.ctx) // half a checkout is worse than a whole one
	}
	spec.MaxOutput = maxOutput
	result := r.start(spec)
	result.Stdout, result.Stderr = r.settings.withoutLogins(result.Stdout), r.settings.withoutLogins(result.Stderr)
	return result
}

func (r *repository) perform(args []string) process.Result {
	return r.act(process.Spec{Argv: args, Stdin: r.stdin})
}

// ask runs a query that must succeed, with lines on its standard input.
func (r *repository) ask(input []string, args ...string) process.Result {
	spec := process.Spec{Argv: args, MaxOutput: maxQueryOutput}
	if input != nil {
		spec.Stdin = []byte(strings.Join(input, "\n") + "\n")
	}
	result := r.start(spec)
	switch {
	case result.StdoutCut:
		r.refuse("that takes in too many files to check; name fewer commits or paths")
	case result.ExitCode != 0:
		result.Stdout, result.Stderr, result.MaxOutput = nil, r.settings.withoutLogins(result.Stderr), maxOutput
		r.fail(&failure{result})
	}
	if r.err != nil {
		return process.Result{}
	}
	return result
}

// try returns a query's one line, or "" if git has no answer.
func (r *repository) try(args ...string) string {
	result := r.start(process.Spec{Argv: args, MaxOutput: maxQueryOutput})
	if result.TimedOut {
		r.fail(&failure{result})
	}
	if result.ExitCode != 0 {
		return ""
	}
	return string(bytes.TrimSpace(result.Stdout))
}

func (r *repository) lines(args ...string) []string { return split(r.ask(nil, args...).Stdout, '\n') }

// names runs a query that has -z among its arguments.
func (r *repository) names(args ...string) []string { return split(r.ask(nil, args...).Stdout, 0) }

func split(output []byte, separator rune) []string {
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == separator })
}

// words joins the parts of a command line.
func words(parts ...[]string) []string { return slices.Concat(parts...) }

func list(words ...string) []string { return words }

func dashed(paths []string) []string { return append([]string{"--"}, paths...) }
