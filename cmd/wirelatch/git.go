package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/parsers/argv"
)

func gitCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "git ENDPOINT/REPOSITORY ARGS...",
		Short: "As an agent: run git in one of the owner's repositories",
		Example: `  wirelatch git work/app status --short
  wirelatch git work/app commit -am "Round totals once"
  wirelatch git work/app push -u origin HEAD`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			call := agentapi.GitCall{Repository: args[0], Args: args[1:]}
			if command, err := argv.ParseGit(call.Args); err == nil && command.Flags.Value("-F --file") == "-" {
				if call.Stdin, err = cli.ReadInput(cmd.InOrStdin()); err != nil {
					return err
				}
			}
			return runRemotely(cmd, (*client.Client).Git, call)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// runRemotely prints what a program did, and exits as it did.
func runRemotely[Call any](cmd *cobra.Command, run func(*client.Client, context.Context, Call) (agentapi.Output, error), call Call) error {
	return asAgent(cmd, func(ctx context.Context, c *client.Client) error {
		output, err := run(c, ctx, call)
		if err != nil {
			return err
		}
		return endLike(cmd, output)
	})
}

func endLike(cmd *cobra.Command, output agentapi.Output) error {
	err := cli.PrintOutput(cmd.OutOrStdout(), cmd.ErrOrStderr(), output)
	if passOn(cmd, output.Receipt); err == nil && output.ExitCode != 0 {
		os.Exit(output.ExitCode)
	}
	return err
}
