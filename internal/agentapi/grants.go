package agentapi

import "time"

// GrantRequestPath takes a [GrantRequest], and waits for a person's answer.
const GrantRequestPath = Prefix + "grants/request"

// A GrantRequest asks for access for a while. Verbs and Targets are as in a rule.
type GrantRequest struct {
	Endpoint string   `json:"endpoint"`
	Verbs    []string `json:"verbs"`
	Targets  []string `json:"targets"`
	TTL      string   `json:"ttl,omitempty"` // as in "30m"; the default is an hour
	Reason   string   `json:"reason"`
}

// Granted answers a [GrantRequest] that a person approved. The grant is in force.
type Granted struct {
	Receipt
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
}

// A Level is a usual degree of access to files.
type Level struct {
	Name, Doc string
	Verbs     []string
}

// Levels lists them. Each git tier includes the one before, and the matching file access.
func Levels() []Level {
	return []Level{
		{"read", "read and list files", []string{"read", "list", "stat"}},
		{"write", "read, list and write files", []string{"read", "list", "stat", "write"}},
		{"git", "read files, and run git status, diff, log and the like", []string{"read", "list", "stat", "git-read"}},
		{"git-write", "write files, and also add, commit, switch and merge", []string{"read", "list", "stat", "write", "git-read", "git-write"}},
		{"git-full", "write files, commit, and also fetch, pull and push", []string{"read", "list", "stat", "write", "git-read", "git-write", "git-remote"}},
	}
}
