package argv

import (
	"errors"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

// The three tiers of git.
const (
	GitRead   = files.GitRead
	GitWrite  = files.GitWrite
	GitRemote = files.GitRemote
)

// GitVocabulary is what rules can say about the repositories below a root.
var GitVocabulary = &policy.Vocabulary{Name: "repository", Facts: gitFacts.Specs(), Verbs: []policy.VerbSpec{
	{Verb: GitRead, Class: policy.Read, Syntax: files.Paths, Doc: "A git command that changes nothing."},
	{Verb: GitWrite, Class: policy.Write, Syntax: files.Paths, Doc: "A git command that changes the repository or its files."},
	{Verb: GitRemote, Syntax: files.Paths, Doc: "A git command that talks to a remote, or changes which there are."},
}}

// A gitEffect is a command as it acts on one ref, or on none.
type gitEffect struct {
	command *GitCommand
	remote  string
	ref     GitRef
}

func (e *gitEffect) Fact(name string) (policy.Value, error) { return gitFacts.Read(e, name) }

var gitFacts = policy.FactTable[*gitEffect]{
	{Name: "git.command", Type: policy.TypeString, Doc: "The subcommand, as in push or stash pop.", Read: func(e *gitEffect) (policy.Value, error) {
		return policy.String(e.command.Name), nil
	}},
	{Name: "git.ref", Type: policy.TypeString, Doc: "The branch or tag that is changed or pushed to, as in refs/heads/main, or else empty.", Read: func(e *gitEffect) (policy.Value, error) {
		if strings.HasSuffix(e.ref.Name, unknownBranch) {
			return policy.Value{}, errors.New("git.ref depends on the repository; name the branch, or give the fact")
		}
		return policy.String(e.ref.Name), nil
	}},
	{Name: "git.force", Type: policy.TypeBool, Doc: "Whether it is forced, as by push -f, a + refspec, branch -D or reset --hard, or deletes a ref on the remote.", Read: func(e *gitEffect) (policy.Value, error) {
		return policy.Bool(e.ref.Force || e.command.Forces() || e.ref.Delete && e.command.Verb == GitRemote), nil
	}},
	{Name: "git.delete", Type: policy.TypeBool, Doc: "Whether the ref is deleted.", Read: func(e *gitEffect) (policy.Value, error) {
		return policy.Bool(e.ref.Delete), nil
	}},
	{Name: "git.remote", Type: policy.TypeString, Doc: "The name of the remote, * for all, or else empty.", Read: func(e *gitEffect) (policy.Value, error) {
		return policy.String(e.remote), nil
	}},
}

// Effects returns one effect on the repository for each ref. A command that goes
// to a remote and then changes a branch or files here has both verbs.
func (c *GitCommand) Effects(repository policy.Target, scope GitScope) (effects []policy.Effect) {
	refs := scope.Refs
	if len(refs) == 0 {
		refs = []GitRef{{}}
	}
	for _, ref := range refs {
		facts := &gitEffect{command: c, remote: scope.Remote, ref: ref}
		effects = append(effects, policy.Effect{Verb: c.Verb, Target: repository, Facts: facts})
		if c.Name == "pull" || c.Name == "submodule update" || c.Name == "fetch" && ref.Name != "" {
			effects = append(effects, policy.Effect{Verb: GitWrite, Target: repository, Facts: facts})
		}
	}
	return effects
}

// unknownBranch cannot be part of a ref's name.
const unknownBranch = "(the current branch)"

// NoRepository is the [GitState] for reading a command offline. It takes every
// name for a branch.
type NoRepository struct{}

func (NoRepository) Branch() string              { return heads + unknownBranch }
func (NoRepository) Setting(string) string       { return "" }
func (NoRepository) Refs(prefix string) []string { return []string{prefix + "HEAD"} }

func (n NoRepository) Lookup(revision string) (name, id string, ok bool) {
	switch {
	case revision == "@" || strings.HasSuffix("/"+revision, "/HEAD"):
		return n.Branch(), "", true
	case strings.HasPrefix(revision, "refs/"):
		return revision, "", true
	}
	return heads + revision, "", true
}
