package git

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/argv"
)

// maxPasses bounds how often leaving files out of a log may bring other commits into it.
const maxPasses = 8

// planRead returns the arguments for a command that changes nothing.
func (r *repository) planRead(c *argv.GitCommand) []string {
	switch c.Name {
	case "diff":
		return r.planDiff(c)
	case "stash show":
		stash := r.stash(c.Operands)
		if !c.PrintsContent() && !c.Flags.Has("--name-only --name-status --numstat --shortstat") {
			c.Flags = append(c.Flags, argv.GitFlag{Name: "--stat"})
		}
		return r.planDiff(&argv.GitCommand{Name: "diff", Flags: c.Flags, Operands: list(stash+"^1", stash), Dashes: true})
	case "log", "show":
		if c.Name == "show" && slices.ContainsFunc(c.Operands, namesFile) {
			return words(list("show", "--no-textconv"), r.filesAt(c.Operands), list("--"))
		}
		return r.planLog(c)
	case "cat-file":
		if len(c.Operands) != 1 || len(c.Flags) != 1 {
			r.refuse("give cat-file one of -p, -t, -s and -e, and a commit or COMMIT:PATH")
		} else if namesFile(c.Operands[0]) {
			return words(c.Words(), r.filesAt(c.Operands))
		} else {
			r.commit(c.Operands[0])
		}
	case "grep":
		return r.planGrep(c)
	case "blame":
		return r.planBlame(c)
	case "shortlog", "rev-list":
		revisions, paths := r.revisionsAndPaths(c.Operands, c.Paths, c.Dashes)
		if len(revisions) == 0 && !c.Flags.Has("--all") {
			revisions = list("HEAD")
		}
		return words(c.Words(), revisions, dashed(paths))
	case "ls-tree":
		if len(c.Operands) > 0 {
			return words(c.Words(), list(r.commit(c.Operands[0])), dashed(r.pathspecs(words(c.Operands[1:], c.Paths))))
		}
	case "status", "ls-files", "check-ignore", "submodule status":
		if c.Name == "status" && r.stat(".gitmodules") == nil { // git then enters no nested repository, so none need be disarmed
			return words(c.Words(), list("--ignore-submodules=dirty"), dashed(r.pathspecs(words(c.Operands, c.Paths))))
		}
		r.entries()
		return words(c.Words(), dashed(r.pathspecs(words(c.Operands, c.Paths))))
	case "describe":
		r.entries()
		r.commits(c.Operands...)
	case "branch", "tag":
		if len(c.Operands) > 0 {
			return words(c.Words(), list("--list"), c.Operands)
		}
	case "stash list":
		return c.Words()
	}
	return c.Args()
}

func namesFile(operand string) bool {
	return strings.Contains(operand, ":") && !strings.HasPrefix(operand, ":!") && !strings.HasPrefix(operand, ":^") && !strings.HasPrefix(operand, ":(")
}

// filesAt checks operands of the forms COMMIT:PATH, :PATH and :STAGE:PATH.
func (r *repository) filesAt(operands []string) (checked []string) {
	for _, operand := range operands {
		revision, name, ok := strings.Cut(operand, ":")
		switch {
		case !ok:
			r.refuse("show commits and files in separate commands")
		case revision != "":
			revision = r.commit(revision)
		case len(name) > 2 && name[1] == ':' && strings.Contains("0123", name[:1]):
			revision, name = ":"+name[:1], name[2:]
		default:
			revision = ":0"
		}
		if name == "" || r.local(name) == "." {
			name = "" // the top folder
		} else {
			name = r.local(name)
			r.mustRead(name)
		}
		checked = append(checked, revision+":"+name)
	}
	return checked
}

func plainDiffs(c *argv.GitCommand) []string {
	return append(c.Words(), "--no-ext-diff", "--no-textconv")
}

func (r *repository) planDiff(c *argv.GitCommand) []string {
	r.entries()
	revisions, paths := r.revisionsAndPaths(c.Operands, c.Paths, c.Dashes)
	if len(revisions) > 2 {
		r.refuse("compare at most two commits")
	}
	sides := c.Flags.Only("--cached --staged --merge-base").Words()
	names := r.names(words(list("diff", "--name-only", "-z", "--no-renames"), sides, revisions, dashed(paths))...)
	excluded, hidden := r.exclusions(names, r.readable)
	r.noteLeftOut(hidden)
	if len(revisions) < 2 && !c.Flags.Has("--cached --staged") {
		others, _ := r.exclusions(r.listed(paths), r.readableByName) // any of which may change before the diff is made
		excluded = append(excluded, others...)
	}
	return words(plainDiffs(c), revisions, dashed(words(paths, excluded)))
}

func (r *repository) planLog(c *argv.GitCommand) []string {
	revisions, paths := r.revisionsAndPaths(c.Operands, c.Paths, c.Dashes)
	if c.Name == "log" && !c.PrintsContent() {
		return words(plainDiffs(c), revisions, dashed(paths))
	}
	if c.Flags.Has("--follow") {
		c.Flags, paths = append(c.Flags.Without("--follow"), argv.GitFlag{Name: "-M"}), r.formerNames(revisions, paths)
	}
	var names, excluded, keep []string
	for range maxPasses {
		var commits []string
		query := words(list(c.Name), c.Selectors().Words(), keep, list("--no-patch", "--format=%x00%H%x00"), revisions, dashed(words(paths, excluded)))
		for i, field := range strings.Split(string(r.ask(nil, query...).Stdout), "\x00") {
			if i%2 == 1 {
				commits = append(commits, field)
			}
		}
		names = append(names, pathsOf(r.within(commits, dashed(paths)...))...)
		next, hidden := r.exclusions(names, r.readable)
		if slices.Equal(next, excluded) {
			r.noteLeftOut(hidden)
			return words(plainDiffs(c), keep, revisions, dashed(words(paths, excluded)))
		}
		if excluded = next; len(paths) == 0 {
			keep = list("--full-history", "--sparse") // the same commits as with no pathspec
		}
	}
	r.refuse("too many of those commits change forbidden or denied files; name other paths")
	return nil
}

// formerNames does what --follow would, which cannot be told to leave a name out.
func (r *repository) formerNames(revisions, paths []string) []string {
	for _, c := range r.changes(nil, "log", words(list("--follow", "--format="), revisions, dashed(paths))...) {
		if c.from != "" {
			paths = append(paths, ":(literal)"+c.from)
		}
	}
	return paths
}

func (r *repository) planGrep(c *argv.GitCommand) []string {
	operands, flags := c.Operands, c.Words()
	if !c.Flags.Has("-e") && len(operands) > 0 {
		flags, operands = append(flags, "-e", operands[0]), operands[1:]
	}
	revisions, paths := r.revisionsAndPaths(operands, c.Paths, c.Dashes)
	var names []string
	for _, revision := range revisions {
		names = append(names, pathsOf(r.between(r.emptyTree(), r.commit(revision), paths...))...)
	}
	if len(revisions) == 0 {
		names = r.listed(paths)
	}
	excluded, hidden := r.exclusions(names, func(name string) bool { return r.readable(name) && (len(revisions) > 0 || !r.throughLink(name)) })
	r.noteLeftOut(hidden)
	return words(flags, list("--no-textconv"), revisions, dashed(words(paths, excluded)))
}

func (r *repository) planBlame(c *argv.GitCommand) []string {
	operands := words(c.Operands, c.Paths)
	if len(operands) == 0 || len(operands) > 2 {
		r.refuse("give blame a file, or a commit and a file")
		return nil
	}
	revisions, _ := r.revisionsAndPaths(operands[:len(operands)-1], nil, true)
	name := r.local(operands[len(operands)-1])
	r.mustRead(name)
	r.mustBeDirect(name)
	// The file of commits to ignore is often in the work tree, where it could be a symlink.
	return words(c.Words(), list("--no-textconv", "--no-ignore-revs-file"), revisions, list("--", name))
}

func (r *repository) mustBeDirect(name string) {
	if r.throughLink(name) {
		r.refuse("%.200q is below a symlink; name the file itself", name)
	}
}

// stash returns the name of the entry that operands choose.
func (r *repository) stash(operands []string) string {
	number := "0"
	if len(operands) > 0 {
		number = strings.TrimSuffix(strings.TrimPrefix(operands[0], "stash@{"), "}")
	}
	if len(operands) > 1 || number == "" || strings.Trim(number, "0123456789") != "" {
		r.refuse("name one entry of `stash list`, as in stash@{0}")
	}
	name := "refs/stash@{" + number + "}"
	if r.try("rev-parse", "-q", "--verify", name) == "" {
		r.refuse("there is no such entry; `stash list` shows what there is")
	}
	return name
}
