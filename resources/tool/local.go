package tool

import (
	"bytes"
	"context"
	"slices"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
)

// Describe says what a tool takes. It leaves out the command and its variables, which are the operator's.
func Describe(endpoint *config.Endpoint) agentapi.Tool {
	t := endpoint.Tool
	about := agentapi.Tool{
		Name: endpoint.Name, Description: t.Description, Examples: t.Examples, Subcommands: t.Subcommands, Flags: t.Flags,
		DeniedSubcommands: t.DeniedSubcommands, DeniedFlags: t.DeniedFlags, ReadOnly: t.ReadOnly, MayRun: true, Reads: t.Reads, Writes: t.Writes,
	}
	if endpoint.Backend == "" {
		about.Timeout = t.Timeout.String()
	}
	return about
}

// Try runs a tool for its operator, with no gateway: in its sandbox, but with no
// network, and with no rule to hide files.
func Try(ctx context.Context, cfg *config.Config, call agentapi.ToolCall) (agentapi.Output, error) {
	accepted, err := new(resources.Backend).Accept(cfg, resources.Order{
		Endpoint: call.Tool, Body: bytes.NewReader(call.Stdin),
		Ask: func(_ context.Context, q resources.Question) ([]policy.Sight, error) {
			return slices.Repeat([]policy.Sight{policy.Open}, len(q.Paths)), nil
		},
	})
	if err != nil {
		return agentapi.Output{}, err
	}
	result, err := run(ctx, accepted, Job{Args: call.Args, Verb: string(argv.Run)})
	return result.Output(func(text string) string { return text }), err
}
