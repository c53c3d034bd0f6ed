package git

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/argv"
)

// planWrite returns the arguments for a command that changes the repository.
func (r *repository) planWrite(c *argv.GitCommand) []string {
	r.entries()
	switch c.Name {
	case "add":
		return r.planAdd(c.Flags, r.pathspecs(words(c.Operands, c.Paths)))
	case "commit":
		return r.planCommit(c)
	case "mv":
		return r.planMove(c)
	case "switch":
		r.checkSwitch(c)
	case "checkout":
		return r.planCheckout(c)
	case "reset":
		return r.planReset(c)
	case "rm", "restore", "clean", "stash push":
		paths := r.pathspecs(words(c.Operands, c.Paths))
		r.checkPaths(c, paths)
		return words(c.Words(), dashed(paths))
	case "stash pop", "stash apply":
		stash := r.stash(c.Operands)
		r.checkUnstash(stash)
		return append(c.Words(), stash)
	case "stash drop":
		return append(c.Words(), r.stash(c.Operands))
	case "merge", "rebase", "cherry-pick", "revert":
		return r.planMerge(c)
	case "branch", "tag":
		if len(c.Operands) > 1 && !c.Flags.Has("-d -D --delete -m -M --move -c -C --copy") {
			r.commit(c.Operands[1])
		}
	}
	return c.Args()
}

func (r *repository) planAdd(flags argv.GitFlags, paths []string) []string {
	args := words(list("add"), flags.Words())
	if len(paths) == 0 && !flags.Has("-A --all -u --update --renormalize") {
		return args
	}
	kinds := list("--modified")
	if flags.Has("--renormalize --chmod") {
		kinds = list("--cached")
	}
	if !flags.Has("-u --update") {
		kinds = append(kinds, "--others")
		if !flags.Has("-f --force") {
			kinds = append(kinds, "--exclude-standard")
		}
	}
	excluded, hidden := r.exclusions(r.listed(paths, kinds...), r.stageable)
	for _, name := range paths {
		if slices.Contains(hidden, path.Clean(name)) {
			r.mustStage(list(path.Clean(name)))
		}
	}
	r.noteLeftOut(hidden)
	return words(args, dashed(words(paths, excluded)))
}

func (r *repository) planCommit(c *argv.GitCommand) []string {
	paths := r.pathspecs(words(c.Operands, c.Paths))
	if len(paths) > 0 {
		r.mustStage(pathsOf(r.dirty(r.head(), paths...)))
		return words(c.Words(), dashed(paths))
	}
	r.mustStage(pathsOf(r.staged(r.head())))
	if c.Flags.Has("-a --all") && !c.Flags.Has("--dry-run") {
		if excluded, hidden := r.exclusions(r.listed(nil, "--modified"), r.stageable); len(hidden) > 0 {
			r.noteLeftOut(hidden)
			if result := r.perform(words(list("add", "--update"), dashed(excluded))); result.ExitCode != 0 {
				r.fail(&failure{result})
			}
			c.Flags = c.Flags.Without("-a --all")
		}
	}
	return c.Words()
}

func (r *repository) planMove(c *argv.GitCommand) []string {
	operands := words(c.Operands, c.Paths)
	if len(operands) < 2 {
		r.refuse("give mv what to move, and where to")
		return nil
	}
	destination := r.local(operands[len(operands)-1])
	info := r.stat(destination)
	var moved []string
	for _, source := range operands[:len(operands)-1] {
		from, to := r.local(source), destination
		if info != nil && info.IsDir() {
			to = path.Join(destination, path.Base(from))
		}
		if r.stat(from) == nil {
			r.refuse("%.200q is not in the work tree, or is below a symlink; check the path", from)
		}
		for _, name := range append(r.below(from), from) {
			newName := to + strings.TrimPrefix(name, from)
			r.checkMoved(name, newName)
			moved = append(moved, name, newName)
		}
	}
	if info != nil && info.Mode()&fs.ModeSymlink != 0 {
		r.refuse("%.200q is a symlink; name the folder itself", destination)
	}
	r.mustChange(changesTo(moved))
	return words(c.Words(), dashed(operands))
}

func (r *repository) checkMoved(from, to string) {
	r.mustBeDirect(to)
	if isGitmodules(to) {
		r.refuse("only the owner may make a .gitmodules; choose another name")
	}
	if target, err := os.Readlink(filepath.Join(r.dir, from)); err == nil {
		r.mustLink(to, target)
	}
}

// checkPaths is for the commands that act on the paths given, or else on all.
func (r *repository) checkPaths(c *argv.GitCommand, paths []string) {
	has := c.Flags.Has
	switch c.Name {
	case "rm":
		names := r.listed(paths)
		if has("--cached") {
			r.mustRestage(names)
			return
		}
		for _, name := range names {
			r.mustBeDirect(name)
		}
		r.mustChange(changesTo(names))
	case "restore":
		staged, source := has("-S --staged"), c.Flags.Value("-s --source")
		switch {
		case staged && !has("-W --worktree"):
			r.checkUnstage(source, paths)
		case staged && source == "":
			r.checkRestore("HEAD", paths)
		default:
			r.checkRestore(source, paths)
		}
	case "clean":
		if has("-n --dry-run") {
			return
		}
		kinds := list("--others", "--exclude-standard")
		if has("-x") {
			kinds = kinds[:1]
		} else if has("-X") {
			kinds = append(kinds, "--ignored")
		}
		r.mustChange(changesTo(r.listed(paths, kinds...)))
	case "stash push":
		changes := r.dirty(r.head(), paths...)
		if has("-u --include-untracked") {
			changes = append(changes, changesTo(r.listed(paths, "--others", "--exclude-standard"))...)
		}
		r.mustChange(changes)
	}
}

// checkUnstage lets anything be put back as HEAD has it, but takes nothing hidden from another commit.
func (r *repository) checkUnstage(source string, paths []string) {
	if source != "" {
		r.mustRestage(pathsOf(r.between(r.head(), r.commit(source), paths...)))
	}
}

// checkRestore takes the index for the source if there is none.
func (r *repository) checkRestore(source string, paths []string) {
	if source != "" {
		r.mustChange(r.dirty(r.commit(source), paths...))
		return
	}
	modified, changes := map[string]bool{}, r.assumed(paths)
	for _, name := range r.listed(paths, "--modified") {
		modified[name] = true
	}
	for _, entry := range r.entries() {
		if modified[entry.path] {
			changes = append(changes, change{path: entry.path, mode: entry.mode, id: entry.id, submodule: entry.mode == gitlinkMode})
		}
	}
	r.mustChange(changes)
}

// guesses returns the remote branches that git may make a branch of that name from.
func (r *repository) guesses(name string) []string {
	if strings.ContainsAny(name, "*?[\\") {
		return nil
	}
	return r.lines("for-each-ref", "--format=%(objectname)", "refs/remotes/**/"+name)
}

func (r *repository) checkSwitch(c *argv.GitCommand) {
	targets := list(r.head())
	switch {
	case len(c.Operands) > 1:
		r.refuse("name one branch or commit")
	case len(c.Operands) == 1:
		name := c.Operands[0]
		if targets = r.guesses(name); name == "-" || len(targets) == 0 || r.commits(name)[0] != "" {
			targets = list(r.commit(name))
		}
	}
	for _, target := range targets {
		// With no index at all, git checks out every file.
		if c.Flags.Has("-f --force --discard-changes") || len(r.entries()) == 0 {
			r.mustChange(r.dirty(target))
		}
		r.mustChange(r.between(r.head(), target))
	}
}

func (r *repository) planCheckout(c *argv.GitCommand) []string {
	operands := c.Operands
	onlyBranch := len(c.Paths) == 0 && (len(operands) == 0 || len(operands) == 1 &&
		(c.Dashes || operands[0] == "-" || r.commits(operands[0])[0] != "" || !r.looksLikePath(operands[0])))
	if onlyBranch {
		r.checkSwitch(c)
		return words(c.Words(), operands, list("--"))
	}
	revisions, paths := r.revisionsAndPaths(operands, c.Paths, c.Dashes)
	r.checkRestore(r.single(revisions), paths)
	return words(c.Words(), revisions, dashed(paths))
}

// single returns the one revision, or "" if there is none.
func (r *repository) single(revisions []string) string {
	if len(revisions) > 1 {
		r.refuse("name one commit, and put paths after --")
	}
	return strings.Join(revisions, " ")
}

func (r *repository) planReset(c *argv.GitCommand) []string {
	revisions, paths := r.revisionsAndPaths(c.Operands, c.Paths, c.Dashes)
	source, target := r.single(revisions), r.head()
	if source != "" {
		target = r.commit(source)
	}
	switch {
	case len(paths) > 0:
		r.checkUnstage(source, paths)
	case c.Flags.Has("--hard"):
		r.mustChange(r.dirty(target))
	case c.Flags.Has("--keep --merge"):
		r.mustChange(slices.Concat(r.staged(target), r.between(r.head(), target)))
	}
	return words(c.Words(), revisions, dashed(paths))
}
