package git

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// An object is what a revision names. Its kind is "" if there is none.
type object struct{ id, kind string }

func (r *repository) objects(revisions ...string) []object {
	found := make([]object, len(revisions))
	if len(revisions) == 0 {
		return found
	}
	if slices.ContainsFunc(revisions, func(rev string) bool { return strings.ContainsAny(rev, "\r\n") }) {
		r.refuse("a revision has a line break in it; put paths after --")
	}
	result := r.ask(revisions, "cat-file", "--batch-check=%(objectname) %(objecttype) found")
	// Given a branch and a tag of one name, commands differ in which they take.
	if bytes.Contains(result.Stderr, []byte("warning: refname")) {
		r.refuse("more than one ref has that name; give it in full, as in refs/heads/NAME")
	}
	for i, line := range split(result.Stdout, '\n') {
		if fields := strings.Fields(line); i < len(found) && len(fields) == 3 && fields[2] == "found" {
			found[i] = object{fields[0], fields[1]}
		}
	}
	return found
}

// commits returns the id of each revision, or "" where it names nothing. One that
// names a blob or a tree is refused, since no path comes with it to be judged.
func (r *repository) commits(revisions ...string) []string {
	var questions []string
	for _, revision := range revisions {
		if strings.Contains(revision, ":") {
			revision = "" // a path or pathspec, if anything
		}
		questions = append(questions, revision, revision+"^{commit}")
	}
	found, ids := r.objects(questions...), make([]string, len(revisions))
	for i, revision := range revisions {
		if bare, peeled := found[2*i], found[2*i+1]; bare.kind != "" {
			if ids[i] = peeled.id; peeled.kind != "commit" {
				r.refuse("%.80q is the id of a blob or tree, which could be any file; use COMMIT:PATH with show", revision)
			}
		}
	}
	return ids
}

// commit is like commits for one revision, which must exist.
func (r *repository) commit(revision string) string {
	if revision == "-" {
		revision = "@{-1}"
	}
	id := r.commits(revision)[0]
	if id == "" {
		r.refuse("%.80q is not a commit; `branch -a` and `log` show what there is", revision)
	}
	return id
}

// head is the commit that is checked out, or before the first one an empty tree.
func (r *repository) head() string {
	if id := r.try("rev-parse", "-q", "--verify", "HEAD^{commit}"); id != "" {
		return id
	}
	return r.emptyTree()
}

func (r *repository) emptyTree() string { return r.try("hash-object", "-t", "tree", "--stdin") }

// ends returns the revisions that a range such as a..b or ^a is made of.
func ends(operand string) []string {
	from, to, isRange := strings.Cut(operand, "..")
	if !isRange {
		for _, suffix := range list("^!", "^@", "^-") {
			operand = strings.TrimSuffix(operand, suffix)
		}
		return list(strings.TrimPrefix(operand, "^"))
	}
	both := list(from, strings.TrimPrefix(to, "."))
	for i := range both {
		if both[i] == "" {
			both[i] = "HEAD"
		}
	}
	return both
}

// revisionsAndPaths takes operands for commits and ranges up to the first that is
// neither, and the rest for paths. With dashes, all must be commits or ranges.
func (r *repository) revisionsAndPaths(operands, paths []string, dashes bool) (revisions, _ []string) {
	var all []string
	for _, operand := range operands {
		all = append(all, ends(operand)...)
	}
	ids := r.commits(all...)
	for i, operand := range operands {
		count := len(ends(operand))
		if slices.Contains(ids[:count], "") {
			if dashes || !r.looksLikePath(operand) {
				r.refuse("%.80q is neither a commit nor a file in the work tree; put the paths of deleted files after --", operand)
			}
			return operands[:i], r.pathspecs(operands[i:])
		}
		ids = ids[count:]
	}
	return operands, r.pathspecs(paths)
}

func (r *repository) looksLikePath(operand string) bool {
	return strings.HasPrefix(operand, ":") || strings.ContainsAny(operand, "*?[") || !filepath.IsLocal(operand) || r.stat(operand) != nil ||
		slices.ContainsFunc(r.entries(), func(e indexEntry) bool { return e.path == operand || strings.HasPrefix(e.path, operand+"/") }) ||
		r.objects("HEAD:" + operand)[0].kind != ""
}

// pathspecs refuses those that leave the work tree, and all magic but exclusion.
func (r *repository) pathspecs(given []string) []string {
	for _, pathspec := range given {
		for _, magic := range list(":!", ":^", ":(exclude)") {
			pathspec = strings.TrimPrefix(pathspec, magic)
		}
		if pathspec != ":/" {
			r.local(pathspec)
		}
	}
	return given
}

// local returns a clean path that is inside the work tree.
func (r *repository) local(given string) string {
	if !filepath.IsLocal(given) || strings.HasPrefix(given, ":") || slices.Contains(strings.Split(given, "/"), "..") {
		r.refuse("%.200q is not a plain path inside the repository; give it from the top of the work tree, without ..", given)
		return "."
	}
	return path.Clean(given)
}
