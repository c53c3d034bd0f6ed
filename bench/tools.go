package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const toolsPolicy = `
endpoint "files" "work" { root = %q }
endpoint "tool" "unsandboxed" {
  command     = ["true"]
  unsandboxed = true
}
endpoint "tool" "sandboxed" { command = ["true"] }
endpoint "tool" "reading" {
  command = ["true"]
  reads   = [endpoint.work]
}
endpoint "tool" "writing" {
  command = ["true"]
  writes  = [endpoint.work]
}
endpoint "tool" "networked" {
  command = ["true"]
  network = true
}
allow "all" {
  endpoints = [endpoint.work, endpoint.unsandboxed, endpoint.sandboxed, endpoint.reading, endpoint.writing, endpoint.networked]
  verbs     = ["@read", "@write"]
}
deny "secrets" {
  endpoints = [endpoint.work]
  targets   = ["app/secrets/**"]
}
`

const toolRootFiles = 20_000

// benchTools times a program that does nothing, and git status, with and without the gateway.
func benchTools(ctx context.Context, b *bench) error {
	root, err := b.tempDir(map[string]string{"app/.env": "", "app/main.go": "", "app/secrets/token": ""})
	if err != nil {
		return err
	}
	directly := func(program string, args ...string) step {
		return func(ctx context.Context) error {
			return runProgram(ctx, nil, filepath.Join(root, "app"), program, args...)
		}
	}
	if err := errors.Join(writeFiles(filepath.Join(root, "library"), emptyFiles(toolRootFiles, 500)), directly("git", "init")(ctx)); err != nil {
		return err
	}
	g, err := b.startGateway(ctx, fmt.Sprintf(toolsPolicy, root), nil)
	if err != nil {
		return err
	}
	agent := g.agent()
	tool := func(name string) step {
		return func(ctx context.Context) error { return succeeded(agent.RunTool(ctx, agentapi.ToolCall{Tool: name})) }
	}
	err = b.latencies(ctx,
		task{"true, directly", directly("true")},
		task{"true, as an unsandboxed tool", tool("unsandboxed")},
		task{"true, in a sandbox", tool("sandboxed")},
		task{"true, with a root of 20,000 files to read", tool("reading")},
		task{"true, with that root to write", tool("writing")},
		task{"true, with the network", tool("networked")},
		task{"git status, directly", directly("git", "status")},
		task{"git status, through the gateway", func(ctx context.Context) error {
			return succeeded(agent.Git(ctx, agentapi.GitCall{Repository: "work/app", Args: []string{"status"}}))
		}},
	)
	if err != nil {
		return err
	}
	// An agent thinks between its calls, and the next sandbox is made meanwhile.
	b.rest = 20 * time.Millisecond
	return b.latencies(ctx,
		task{"true, directly, after a rest", directly("true")},
		task{"true, in a sandbox, after a rest", tool("sandboxed")},
		task{"true, with a root to write, after a rest", tool("writing")},
		task{"true, with the network, after a rest", tool("networked")},
	)
}

func succeeded(output agentapi.Output, err error) error {
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("exit %d: %s", output.ExitCode, output.Stderr)
	}
	return err
}
