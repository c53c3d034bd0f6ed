package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/agent/calls"
	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/jq"
	"github.com/wirelatch/wirelatch/agent/mcp"
	"github.com/wirelatch/wirelatch/agent/setup"
	"github.com/wirelatch/wirelatch/internal/cli"
)

func loginFlag(cmd *cobra.Command) (connect func() (*client.Client, error)) {
	path := cmd.Flags().String("login", "", "the `file` that setup saved, for when WIRELATCH_URL is not set")
	return func() (*client.Client, error) { return client.FromEnvironmentOr(*path) }
}

func mcpCommand(*app) *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Serve an agent's files, git, tools, APIs and databases over MCP", Args: cobra.NoArgs}
	var (
		connect = loginFlag(cmd)
		address = cmd.Flags().String("http", "", "serve HTTP on a loopback `address`, in place of stdio")
		wait    = cmd.Flags().Duration("wait", calls.DefaultPatience, "how long a call waits before it returns an id to retry with; 0 for no limit")
	)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *wait < 0 {
			return usagef("--wait cannot be below zero")
		}
		c, err := connect()
		if err != nil {
			return err
		}
		server, err := mcp.New(calls.NewRunner(c, *wait))
		if err != nil {
			return err
		}
		if *address == "" {
			return server.ServeStdio(untilStopped(cmd))
		}
		listener, err := mcp.Listen(*address)
		if err != nil {
			return err
		}
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		path := filepath.Join(setup.StateDir(home), "mcp-secret")
		secret, err := mcp.Secret(path)
		if err != nil {
			return err
		}
		cmd.PrintErrf("Serving MCP at http://%s/mcp to clients that send Authorization: Bearer and the secret in %s\n", listener.Addr(), path)
		return server.Serve(untilStopped(cmd), listener, secret)
	}
	return cmd
}

func batchCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "batch", Short: "Make several calls at once, and print each one's result as JSON", Args: cobra.NoArgs,
		Example: `  echo '[{"label": "readme", "tool": "file_read", "arguments": {"path": "work/README.md"}}]' | wirelatch batch`,
	}
	connect, path := loginFlag(cmd), cmd.Flags().StringP("file", "f", "-", "a JSON `file` with the list of calls, or - for stdin")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		c, err := connect()
		if err != nil {
			return err
		}
		var text []byte
		if *path == "-" {
			text, err = io.ReadAll(cmd.InOrStdin())
		} else {
			text, err = os.ReadFile(*path)
		}
		if err != nil {
			return fmt.Errorf("%w; give --file a JSON list of calls", err)
		}
		result := calls.NewRunner(c, 0).BatchFile(untilStopped(cmd), text)
		if result.Items == nil {
			return usageError{errors.New(result.Summary)}
		}
		printed, err := cli.JSON(result.Items)
		if err == nil {
			err = show(cmd, printed)
		}
		if err == nil && slices.ContainsFunc(result.Items, func(item calls.Result) bool { return item.Failed }) {
			return errors.New(result.Summary + " Each summary says what to try.")
		}
		return err
	}
	return cmd
}

func jqWorkerCommand(*app) *cobra.Command {
	return &cobra.Command{Use: jq.Command, Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return jq.Work(cmd.InOrStdin(), cmd.OutOrStdout())
	}}
}
