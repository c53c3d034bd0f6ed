package agentapi

const (
	// ToolRunPath takes a [ToolCall] and answers with an [Output].
	ToolRunPath = Prefix + "tools/run"

	// ToolListPath takes an empty object and answers with a list of [Tool].
	ToolListPath = Prefix + "tools/list"
)

// A ToolCall is one run of a tool.
type ToolCall struct {
	Tool  string   `json:"tool"`
	Args  []string `json:"args,omitempty"`
	Stdin []byte   `json:"stdin,omitempty"`
}

// A Tool is what an agent is told about a tool that it may use.
type Tool struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Examples    []string `json:"examples,omitempty"`

	// Subcommands and Flags, where given, are the only ones that it takes.
	Subcommands       []string `json:"subcommands,omitempty"`
	Flags             []string `json:"flags,omitempty"`
	DeniedSubcommands []string `json:"denied_subcommands,omitempty"`
	DeniedFlags       []string `json:"denied_flags,omitempty"`

	// ReadOnly are the subcommands that change nothing. Unless MayRun is set,
	// the agent may use no others.
	ReadOnly []string `json:"read_only,omitempty"`
	MayRun   bool     `json:"may_run"`

	// Reads and Writes are the files endpoints that it sees.
	Reads  []string `json:"reads,omitempty"`
	Writes []string `json:"writes,omitempty"`

	Timeout string `json:"timeout"`
}

// An Output is how git or a tool ended. A program that fails is no refusal: it
// has an ExitCode other than 0.
type Output struct {
	Receipt

	Stdout   []byte `json:"stdout,omitempty"`
	Stderr   []byte `json:"stderr,omitempty"`
	ExitCode int    `json:"exit_code"`

	// Truncated says that output past the limit was dropped.
	Truncated bool `json:"truncated,omitempty"`

	// TimedOut says that the program was killed. Its ExitCode is then 124.
	TimedOut bool `json:"timed_out,omitempty"`

	// Notes are the gateway's own words: what it left out, and what to try instead.
	Notes []string `json:"notes,omitempty"`
}
