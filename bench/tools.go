package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/wirelatch/wirelatch/agent/client"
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
	root, err := os.MkdirTemp("", "wirelatch-bench-tools-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	names := []string{"app/.env", "app/main.go", "app/secrets/token"}
	for i := range toolRootFiles {
		names = append(names, fmt.Sprintf("library/package%d/file%d.go", i%500, i))
	}
	for _, name := range names {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			return err
		}
	}
	directly := func(args ...string) func() error {
		return func() error {
			_, err := exec.CommandContext(ctx, args[0], args[1:]...).Output()
			return err
		}
	}
	repository := filepath.Join(root, "app")
	if err := directly("git", "init", repository)(); err != nil {
		return err
	}
	g, err := b.startGateway(ctx, fmt.Sprintf(toolsPolicy, root), nil)
	if err != nil {
		return err
	}
	defer g.stop()
	agent := client.New(g.env["WIRELATCH_URL"], g.env["WIRELATCH_TOKEN"], nil)
	tool := func(name string) func() error {
		return func() error { return succeeded(agent.RunTool(ctx, agentapi.ToolCall{Tool: name})) }
	}

	fmt.Println()
	printRow([]string{b.heading + " (µs)", "median", "99th", "slowest"})
	printRow([]string{"---", "--:", "--:", "--:"})
	for _, row := range []struct {
		work string
		run  func() error
	}{
		{"true, directly", directly("true")},
		{"true, as an unsandboxed tool", tool("unsandboxed")},
		{"true, in a sandbox", tool("sandboxed")},
		{"true, with a root of 20,000 files to read", tool("reading")},
		{"true, with that root to write", tool("writing")},
		{"true, with the network", tool("networked")},
		{"git status, directly", directly("git", "-C", repository, "status")},
		{"git status, through the gateway", func() error {
			return succeeded(agent.Git(ctx, agentapi.GitCall{Repository: "work/app", Args: []string{"status"}}))
		}},
	} {
		if !b.work.MatchString(row.work) {
			continue
		}
		var times []float64
		err := row.run() // the first reads the root
		for end := time.Now().Add(b.duration); err == nil && time.Now().Before(end); {
			began := time.Now()
			err = row.run()
			times = append(times, 1000*time.Since(began).Seconds())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", row.work, err)
		}
		printLatencies(row.work, times)
	}
	return nil
}

func succeeded(output agentapi.Output, err error) error {
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("exit %d: %s", output.ExitCode, output.Stderr)
	}
	return err
}
