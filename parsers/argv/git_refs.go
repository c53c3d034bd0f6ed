package argv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	heads = "refs/heads/"
	tags  = "refs/tags/"
)

// A GitState answers what a command line leaves to the repository.
type GitState interface {
	// Branch is the full name of the branch that a commit would move, or "".
	Branch() string

	// Setting returns a value of git's configuration, or "".
	Setting(key string) string

	// Lookup returns the full name, if it has one, and the id of a commit or tag.
	Lookup(revision string) (name, id string, ok bool)

	// Refs lists the full names below a prefix.
	Refs(prefix string) []string
}

// A GitScope is what a command would act on, with nothing left to defaults.
type GitScope struct {
	Remote string   `json:"remote,omitempty"`
	Refs   []GitRef `json:"refs,omitempty"`
}

// A GitRef is a ref that a command sets or deletes, here or on the remote.
type GitRef struct {
	Name string `json:"name"`

	// Source is what a push or fetch sets it to, and ID what that is now.
	Source string `json:"source,omitempty"`
	ID     string `json:"id,omitempty"`

	Force  bool `json:"force,omitempty"`
	Delete bool `json:"delete,omitempty"`
}

// Equal reports whether both would do the same.
func (s GitScope) Equal(other GitScope) bool {
	return s.Remote == other.Remote && slices.Equal(s.Refs, other.Refs)
}

// String says what becomes of the ref, for an approver.
func (r GitRef) String() string {
	switch {
	case r.Delete:
		return "delete " + r.Name
	case r.ID != "":
		return r.Name + "=" + r.ID
	}
	return r.Name
}

// Refspec is the ref as an argument of push or fetch.
func (r GitRef) Refspec() string {
	if r.Force {
		return "+" + r.Source + ":" + r.Name
	}
	return r.Source + ":" + r.Name
}

// Scope works out the remote and the refs, so that `push` is judged as
// `push origin main` would be.
func (c *GitCommand) Scope(state GitState) (GitScope, error) {
	scope, err := c.scope(state)
	for _, ref := range scope.Refs {
		// Git would read such a name as something other than what was judged.
		last := ref.Name[strings.LastIndex(ref.Name, "/")+1:]
		if strings.Contains(ref.Name, "@{") || isWordOf(last, "@ - HEAD") || len(last) >= 40 && strings.Trim(last, "0123456789abcdefABCDEF") == "" {
			return scope, fmt.Errorf("%.80q could be taken for another ref or a commit; spell out a plain name", ref.Name)
		}
	}
	return scope, err
}

func (c *GitCommand) scope(state GitState) (GitScope, error) {
	switch {
	case c.Verb == GitRead:
		return GitScope{}, nil
	case c.Name == "push":
		return c.pushScope(state)
	case isWordOf(c.Name, "fetch pull ls-remote"):
		return c.fetchScope(state)
	case strings.HasPrefix(c.Name, "remote "):
		count, usage := 1, "the name of one remote"
		if isWordOf(c.Name[len("remote "):], "add set-url rename") {
			count, usage = 2, "the name of a remote, and then its new URL or name"
		}
		if len(c.Operands) != count || !IsRemoteName(c.Operands[0]) || c.Name == "remote rename" && !IsRemoteName(c.Operands[1]) {
			return GitScope{}, fmt.Errorf("git %s needs %s", c.Name, usage)
		}
		return GitScope{Remote: c.Operands[0]}, nil
	}
	var scope GitScope
	for _, name := range c.localRefs(state) {
		scope.Refs = append(scope.Refs, GitRef{Name: name, Delete: isWordOf(c.Name, "branch tag") && c.Flags.Has("-d -D --delete")})
	}
	return scope, nil
}

func (c *GitCommand) localRefs(state GitState) []string {
	has, first := c.Flags.Has, c.Operands[:min(1, len(c.Operands))]
	switch c.Name {
	case "rebase":
		if len(c.Operands) > 1 {
			return prefixed(heads, c.Operands[1:2])
		}
		return []string{state.Branch()}
	case "commit", "merge", "reset", "cherry-pick", "revert":
		return []string{state.Branch()}
	case "switch", "checkout":
		var names []string
		for _, flag := range c.Flags.Only("-b -B -c -C --create --force-create") {
			names = append(names, heads+flag.Value)
		}
		return names
	case "tag":
		if has("-d --delete") {
			return prefixed(tags, c.Operands)
		}
		return prefixed(tags, first)
	case "branch":
		renames := has("-m -M --move")
		switch {
		case has("-d -D --delete") && has("-r --remotes"):
			return prefixed("refs/remotes/", c.Operands)
		case len(c.Operands) == 0 || renames && len(c.Operands) == 1:
			return append(prefixed(heads, c.Operands), state.Branch())
		case renames || has("-d -D --delete -c -C --copy"):
			return prefixed(heads, c.Operands)
		}
		return prefixed(heads, first)
	}
	return nil
}

func prefixed(prefix string, names []string) (full []string) {
	for _, name := range names {
		full = append(full, prefix+name)
	}
	return full
}

// Forces reports whether a flag of the command lets it overwrite or discard.
func (c *GitCommand) Forces() bool {
	switch c.Name {
	case "branch":
		return c.Flags.Has("-f --force -D -M -C")
	case "switch", "checkout":
		return c.Flags.Has("-f --force --discard-changes -B -C --force-create")
	case "reset":
		return c.Flags.Has("--hard")
	case "push", "fetch", "tag", "clean", "rm", "mv":
		return c.Flags.Has("-f --force --force-with-lease")
	}
	return false
}

func branchSetting(state GitState, name string) string {
	return state.Setting("branch." + strings.TrimPrefix(state.Branch(), heads) + "." + name)
}

// remoteAndRefspecs takes the remote from the first operand, or else from usual.
func (c *GitCommand) remoteAndRefspecs(usual string) (string, []string, error) {
	if len(c.Operands) == 0 {
		return cmp.Or(usual, "origin"), nil, nil
	}
	if !IsRemoteName(c.Operands[0]) {
		return "", nil, errors.New("name a remote, such as origin, and not a URL or path; `remote -v` lists them")
	}
	return c.Operands[0], c.Operands[1:], nil
}

// IsRemoteName reports whether name can be nothing but the name of a remote.
func IsRemoteName(name string) bool {
	return name != "" && !strings.ContainsAny(name[:1], ".-") && !strings.ContainsFunc(name, func(r rune) bool {
		return !isLetter(r) && !strings.ContainsRune("0123456789._-", r)
	})
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func readRefspec(text string) (ref GitRef, hasDestination bool, err error) {
	text, ref.Force = strings.CutPrefix(text, "+")
	ref.Source, ref.Name, hasDestination = strings.Cut(text, ":")
	if text == "" || hasDestination && ref.Name == "" || strings.ContainsAny(text, "* ") || strings.ContainsAny(ref.Name, ":^~@") ||
		strings.ContainsAny(text[:1], "+^-") || text == "tag" {
		err = fmt.Errorf("the refspec %.80q is not allowed; name each ref, as BRANCH or SOURCE:BRANCH", text)
	}
	return ref, hasDestination, err
}

// qualify gives a destination its full name, under prefix unless it has one.
func qualify(name, prefix string) (string, error) {
	switch {
	case !strings.HasPrefix(name, "refs/"):
		return prefix + name, nil
	case isWordOf(strings.Split(name, "/")[1], "heads tags remotes for"):
		return name, nil
	}
	return "", fmt.Errorf("%.80q is no branch or tag; name one of those", name)
}

func (c *GitCommand) fetchScope(state GitState) (scope GitScope, err error) {
	var refspecs []string
	if scope.Remote, refspecs, err = c.remoteAndRefspecs(branchSetting(state, "remote")); err != nil || c.Name == "ls-remote" {
		return scope, err
	}
	if c.Flags.Has("--all") {
		scope.Remote = "*"
	}
	for _, text := range refspecs {
		ref, sets, err := readRefspec(text)
		if err == nil && c.Name == "pull" && (sets || len(refspecs) > 1) {
			err = errors.New("pull one branch at a time, by its name alone")
		}
		if err == nil && sets {
			ref.Name, err = qualify(ref.Name, heads)
			scope.Refs = append(scope.Refs, ref)
		}
		if err != nil {
			return scope, err
		}
	}
	if c.Name == "pull" {
		scope.Refs = []GitRef{{Name: state.Branch()}}
	}
	return scope, nil
}

func (c *GitCommand) pushScope(state GitState) (scope GitScope, err error) {
	var refspecs []string
	usual := cmp.Or(branchSetting(state, "pushremote"), state.Setting("remote.pushdefault"), branchSetting(state, "remote"))
	if scope.Remote, refspecs, err = c.remoteAndRefspecs(usual); err != nil {
		return scope, err
	}
	switch {
	case c.Flags.Has("-d --delete") && len(refspecs) == 0:
		return scope, errors.New("name the remote and the branch to delete")
	case c.Flags.Has("-d --delete"):
		refspecs = prefixed(":", refspecs)
	case c.Flags.Has("--all"):
		refspecs = slices.Concat(refspecs, state.Refs(heads))
	case c.Flags.Has("--tags"):
		refspecs = slices.Concat(refspecs, state.Refs(tags))
	case len(refspecs) == 0 && isWordOf(state.Setting("push.default"), "upstream tracking") && branchSetting(state, "merge") != "":
		refspecs = []string{"HEAD:" + branchSetting(state, "merge")}
	case len(refspecs) == 0:
		refspecs = []string{"HEAD"}
	}
	if len(refspecs) == 0 || len(refspecs) > maxArguments {
		return scope, errors.New("there are no refs to push, or too many; name each")
	}
	for _, text := range refspecs {
		ref, err := pushedRef(state, text)
		if err != nil {
			return scope, err
		}
		scope.Refs = append(scope.Refs, ref)
	}
	return scope, nil
}

func pushedRef(state GitState, refspec string) (GitRef, error) {
	ref, _, err := readRefspec(refspec)
	if err != nil {
		return ref, err
	}
	ref.Delete = ref.Source == ""
	name, id, found := state.Lookup(cmp.Or(ref.Source, ref.Name))
	if !ref.Delete {
		if !found {
			return ref, fmt.Errorf("%.80q is no branch, tag or commit; `branch -a` lists what there is", ref.Source)
		}
		ref.Source, ref.ID, ref.Name = cmp.Or(name, id), id, cmp.Or(ref.Name, name)
	}
	prefix := heads
	if strings.HasPrefix(name, tags) {
		prefix = tags
	}
	if ref.Name == "" {
		return ref, errors.New("say which branch to push to, as in HEAD:BRANCH")
	}
	ref.Name, err = qualify(ref.Name, prefix)
	return ref, err
}
