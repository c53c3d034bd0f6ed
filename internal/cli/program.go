package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// maxInput leaves room, once encoded, within what the gateway reads of a call.
const maxInput = 16 << 20

// ReadInput reads what is to be a program's standard input.
func ReadInput(stdin io.Reader) ([]byte, error) {
	input, err := io.ReadAll(io.LimitReader(stdin, maxInput+1))
	if len(input) > maxInput {
		return nil, fmt.Errorf("standard input has more than %d MiB; send less, or write it to a file that the tool can see", maxInput>>20)
	}
	return input, err
}

// PrintOutput passes a program's streams on as they are, and then the gateway's notes.
func PrintOutput(stdout, stderr io.Writer, output agentapi.Output) error {
	for _, note := range output.Notes {
		output.Stderr = fmt.Appendf(output.Stderr, "wirelatch: %s\n", plaintext.Line(note))
	}
	_, first := stdout.Write(output.Stdout)
	_, second := stderr.Write(output.Stderr)
	return errors.Join(first, second)
}

// FindTool picks one by its name.
func FindTool(tools []agentapi.Tool, name string) (agentapi.Tool, error) {
	var names []string
	for _, tool := range tools {
		if names = append(names, tool.Name); tool.Name == name {
			return tool, nil
		}
	}
	return agentapi.Tool{}, fmt.Errorf("no tool is named %q; %s", name, policy.Suggest(name, names))
}

// ToolList is a line for each tool.
func ToolList(tools []agentapi.Tool) (text string) {
	for _, tool := range tools {
		text += strings.TrimSpace(plaintext.Line(fmt.Sprintf("%-20s %s", tool.Name, tool.Description))) + "\n"
	}
	return cmp.Or(text, "No tools.\n")
}

// ToolInfo is all that there is to say about a tool.
func ToolInfo(tool agentapi.Tool) string {
	text := ToolList([]agentapi.Tool{tool})
	add := func(label string, values ...string) {
		if joined := strings.Join(values, ", "); joined != "" {
			text += plaintext.Line(fmt.Sprintf("  %-19s %s", label, joined)) + "\n"
		}
	}
	if tool.MayRun {
		add("subcommands", tool.Subcommands...)
		add("read-only", tool.ReadOnly...)
	} else {
		add("only", tool.ReadOnly...)
	}
	add("denied subcommands", tool.DeniedSubcommands...)
	add("flags", tool.Flags...)
	add("denied flags", tool.DeniedFlags...)
	add("reads", tool.Reads...)
	add("writes", tool.Writes...)
	add("timeout", tool.Timeout)
	for _, example := range tool.Examples {
		add("example", example)
	}
	return text
}
