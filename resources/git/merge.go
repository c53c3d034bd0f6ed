package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/argv"
)

// planMerge is for the commands that bring in the changes of other commits.
func (r *repository) planMerge(c *argv.GitCommand) []string {
	if c.Flags.Has("--continue --skip --abort --quit") {
		r.checkStep(c)
		return c.Words()
	}
	operands := c.Operands
	if len(operands) == 0 && (c.Name == "merge" || c.Name == "rebase") {
		operands = list("@{upstream}")
	}
	if c.Flags.Has("--autostash") {
		r.mustChange(r.dirty(r.head()))
	}
	switch c.Name {
	case "merge":
		r.checkMerge(operands[0])
	case "rebase":
		r.checkRebase(operands, c.Flags.Value("--onto"))
	default:
		if revisions, _ := r.revisionsAndPaths(operands, nil, true); len(revisions) > 0 {
			r.checkPicks(r.lines(words(list("rev-list", "--no-walk"), revisions, list("--"))...), c.Name == "revert")
		}
	}
	return words(c.Words(), operands)
}

func (r *repository) bases(ours, theirs string) []string {
	return strings.Fields(r.try("merge-base", "--all", ours, theirs))
}

func (r *repository) checkMerge(revision string) {
	if revision == "FETCH_HEAD" {
		r.mustHaveFetchedOne()
	}
	ours, theirs := r.head(), r.commit(revision)
	bases := r.bases(ours, theirs)
	var changes []change
	for _, base := range bases {
		changes = append(changes, r.between(base, theirs)...)
	}
	if len(bases) == 0 {
		changes = r.between(r.emptyTree(), theirs)
	}
	r.mustMerge(changes, ours, bases)
}

// mustHaveFetchedOne makes sure that FETCH_HEAD means to merge what it means to rev-parse.
func (r *repository) mustHaveFetchedOne() {
	lines := strings.Split(r.ownFile("FETCH_HEAD"), "\n")
	if len(slices.DeleteFunc(lines, func(line string) bool { return line == "" || strings.Contains(line, "\tnot-for-merge\t") })) != 1 {
		r.refuse("there is not exactly one fetched branch to merge; name it, as in pull origin main")
	}
}

func (r *repository) checkRebase(operands []string, onto string) {
	if len(operands) > 2 {
		r.refuse("give rebase an upstream, and at most one branch")
	}
	head, upstream := r.head(), r.commit(operands[0])
	start, branch := upstream, head
	if onto != "" {
		start = r.commit(onto)
	}
	if len(operands) > 1 {
		branch = r.commit(operands[1])
	}
	r.mustChange(slices.Concat(r.between(head, start), r.between(head, branch)))
	r.mustMerge(r.within(r.lines("rev-list", "--no-merges", upstream+".."+branch, "--")), start, r.bases(upstream, branch))
}

func (r *repository) checkPicks(commits []string, reverts bool) {
	if len(commits) == 0 {
		return
	}
	changes := r.within(commits)
	if reverts {
		changes = r.within(commits, "-R")
	}
	withParents := strings.Fields(string(r.ask(commits, "rev-list", "--no-walk", "--parents", "--stdin").Stdout))
	slices.Sort(withParents)
	r.mustMerge(changes, r.head(), slices.Compact(withParents))
}

func (r *repository) checkUnstash(stash string) {
	ids := r.commits(stash, stash+"^1", stash+"^2", stash+"^3")
	changes := slices.Concat(r.between(ids[1], ids[0]), r.between(ids[1], ids[2]))
	if untracked := ids[3]; untracked != "" {
		changes = append(changes, r.between(r.emptyTree(), untracked)...)
	}
	r.mustMerge(changes, r.head(), ids[1:2])
}

// checkStep is for going on with, or giving up, what the owner may have begun.
func (r *repository) checkStep(c *argv.GitCommand) {
	if _, err := os.Lstat(filepath.Join(r.gitDir, "rebase-apply")); err == nil || len(c.Operands) > 0 {
		r.refuse("give that flag alone, and only for a merge, rebase or pick that was begun here")
	}
	discard := r.staged
	if c.Name == "rebase" {
		discard = r.dirty
	}
	if stash := cmp.Or(r.ownFile("rebase-merge/autostash"), r.ownFile("MERGE_AUTOSTASH")); stash != "" {
		r.checkUnstash(stash)
	}
	switch {
	case c.Flags.Has("--abort"):
		r.mustChange(discard(cmp.Or(r.ownFile("rebase-merge/orig-head"), r.ownFile("sequencer/head"), r.head())))
	case c.Flags.Has("--skip"):
		r.mustChange(discard(r.head()))
		r.checkTodo()
	case c.Flags.Has("--continue"):
		r.mustStage(pathsOf(r.staged(r.head())))
		r.checkTodo()
	}
}

func (r *repository) checkTodo() {
	if r.ownFile("rebase-merge/strategy") != "" && r.ownFile("rebase-merge/strategy") != "ort" || strings.Contains(r.ownFile("sequencer/opts"), "strategy =") {
		r.refuse("this was begun with a merge strategy, which may be a program; ask the owner to finish it")
	}
	var picks, reverts []string
	for line := range strings.Lines(r.ownFile("rebase-merge/git-rebase-todo") + "\n" + r.ownFile("sequencer/todo")) {
		fields := slices.DeleteFunc(strings.Fields(line), func(field string) bool { return field == "-C" || field == "-c" })
		switch {
		case len(fields) == 0 || strings.HasPrefix(fields[0], "#") || slices.Contains(list("noop", "drop", "d", "break", "b"), fields[0]):
		case len(fields) > 1 && fields[0] == "revert":
			reverts = append(reverts, r.commit(fields[1]))
		case len(fields) > 1 && slices.Contains(list("pick", "p", "fixup", "f", "squash", "s", "reword", "r", "edit", "e"), fields[0]):
			picks = append(picks, fields[1])
		default:
			r.refuse("a step of this rebase is %.20q, which is not allowed; ask the owner to finish it", fields[0])
		}
	}
	r.checkPicks(r.commits(picks...), false)
	r.checkPicks(reverts, true)
}
