package files

import "github.com/wirelatch/wirelatch/policy"

// The tiers of git commands.
const (
	GitRead   policy.Verb = "git-read"
	GitWrite  policy.Verb = "git-write"
	GitRemote policy.Verb = "git-remote"
)

// GitVocabulary is what rules can say about the repositories below a root.
var GitVocabulary = &policy.Vocabulary{
	Name: "repository",
	Verbs: []policy.VerbSpec{
		{Verb: GitRead, Class: policy.Read, Syntax: Paths, Doc: "A git command that changes nothing."},
		{Verb: GitWrite, Class: policy.Write, Syntax: Paths, Doc: "A git command that changes the repository or its files."},
		{Verb: GitRemote, Syntax: Paths, Doc: "A git command that talks to a remote, or changes which there are."},
	},
}
