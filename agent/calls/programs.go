package calls

import (
	"context"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/agent/skills"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

type gitArguments struct {
	Repository string   `json:"repository" jsonschema:"the top of the work tree, as ENDPOINT/path"`
	Args       []string `json:"args" jsonschema:"what follows the word git, one argument an element"`
}

type toolArguments struct {
	Tool  string   `json:"tool" jsonschema:"a name from tool_list"`
	Args  []string `json:"args,omitempty" jsonschema:"one argument an element; no shell reads them"`
	Stdin string   `json:"stdin,omitempty"`
}

// gitReads change nothing with any of the flags that the gateway accepts.
var gitReads = []string{"status", "diff", "log", "show", "blame", "ls-files"}

func programTools() []Tool {
	return []Tool{
		newTool("git_read", Reads, needs("files", "git-read"), (*Runner).gitRead,
			"Looks at one of your owner's repositories, with git "+strings.Join(gitReads, ", ")+"."),
		newTool("git", Destroys, needs("files", "git-write", "git-remote"), (*Runner).git,
			"Runs git in one of your owner's repositories, where it is: add, commit -m, switch, merge, rebase, stash, fetch, pull, push and the like. There is no need to clone."),
		newTool("tool_list", Reads, needs("tool", "inspect", "run"), (*Runner).toolList,
			"Lists the command-line tools on your owner's machine that you may run, with examples."),
		newTool("tool_run", Destroys, needs("tool", "inspect", "run"), (*Runner).toolRun,
			"Runs one of the tools that tool_list shows."),
	}
}

func (r *Runner) gitRead(ctx context.Context, in gitArguments) Result {
	if len(in.Args) == 0 || !slices.Contains(gitReads, in.Args[0]) {
		return failed("git_read takes only %s as its first argument. For anything else use the tool git, if you have it.", strings.Join(gitReads, ", "))
	}
	return r.git(ctx, in)
}

func (r *Runner) git(ctx context.Context, in gitArguments) Result {
	return programResult(r.client.Git(ctx, agentapi.GitCall{Repository: in.Repository, Args: in.Args}))
}

func (r *Runner) toolRun(ctx context.Context, in toolArguments) Result {
	return programResult(r.client.RunTool(ctx, agentapi.ToolCall{Tool: in.Tool, Args: in.Args, Stdin: []byte(in.Stdin)}))
}

func (r *Runner) toolList(ctx context.Context, _ struct{}) Result {
	tools, err := r.client.Tools(ctx)
	if err != nil {
		return failure(err)
	}
	return done("Tools that you may run: %d.\n%s", len(tools), skills.DescribeTools(tools))
}

func programResult(output agentapi.Output, err error) Result {
	if err != nil {
		return failure(err)
	}
	result := done("Exit status %d.", output.ExitCode)
	switch result.Failed = output.ExitCode != 0; {
	case output.TimedOut:
		result.Summary += " It ran out of time; ask for less at once."
	case output.Truncated:
		result.Summary += " The output is cut; ask for less at once."
	case result.Failed:
		result.Summary += " Read its output, and correct the arguments if they are the cause."
	}
	for _, note := range output.Notes {
		result.Summary += " " + plaintext.Line(note)
	}
	data := output.Stdout
	if len(output.Stderr) > 0 {
		data = slices.Concat(data, []byte("\n[stderr]\n"), output.Stderr)
	}
	return result.with(data, output.Truncated).noted(output.Receipt)
}
