package agentapi

// GitPath takes a [GitCall] and answers with an [Output].
const GitPath = Prefix + "git"

// A GitCall is one git command in a repository of a files endpoint.
type GitCall struct {
	// Repository is the top of the work tree, as ENDPOINT/path.
	Repository string `json:"repository"`

	// Args are what follows the word git, starting with the subcommand.
	Args []string `json:"args"`

	// Stdin is the message, for a command that has -F -.
	Stdin []byte `json:"stdin,omitempty"`
}
