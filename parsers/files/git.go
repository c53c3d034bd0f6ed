package files

import "github.com/wirelatch/wirelatch/policy"

// The tiers of git commands.
const (
	GitRead   policy.Verb = "git-read"
	GitWrite  policy.Verb = "git-write"
	GitRemote policy.Verb = "git-remote"
)
