package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/policyfile"
)

func configCommand(a *app) *cobra.Command {
	cmd := group("config", "Add, show and remove blocks; alone on a terminal, it asks", configAddCommand(a), configShowCommand(a), configRemoveCommand(a))
	needsCommand := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 || !onTerminal() {
			return needsCommand(cmd, args)
		}
		return policyfile.Ask(a.configPath(), cmd.InOrStdin(), cmd.OutOrStdout())
	}
	return cmd
}

func onTerminal() bool { return cli.IsTerminal(os.Stdin) }

func configAddCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add TYPE [KIND] NAME [ATTRIBUTE=VALUE...]",
		Short: "Add a block, if the configuration still loads with it",
		Example: `  wirelatch config add agent coder
  wirelatch config add credential token github 'secret=env("GITHUB_TOKEN")'
  wirelatch config add endpoint http github hosts=api.github.com credential=github
  wirelatch config add allow github-reads endpoints=github verbs=get,head`,
		Args: cobra.MinimumNArgs(2),
	}
	file := cmd.Flags().String("file", "", "which `file` of a folder (default the last with a block of this type)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		block, err := policyfile.NewBlock(args)
		if err != nil {
			return usageError{err}
		}
		path, err := policyfile.Add(a.configPath(), *file, block)
		if err != nil {
			return err
		}
		return show(cmd, plaintext.Block("Added to "+path+":\n"+block))
	}
	return cmd
}

func configShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [TYPE [NAME]]",
		Short: "List the blocks, or print one; the type rule is any allow, hold or deny",
		Args:  cobra.MaximumNArgs(2),
	}
	return listing(cmd, func([]string) ([]policyfile.Block, error) {
		return policyfile.Show(a.configPath(), cmd.Flags().Arg(0), cmd.Flags().Arg(1))
	}, func(blocks []policyfile.Block) string { return policyfile.Listing(blocks, cmd.Flags().Arg(1) != "") })
}

func configRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove TYPE NAME",
		Short: "Remove a block and print it, if the configuration still loads without it",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			block, err := policyfile.Remove(a.configPath(), args[0], args[1])
			if err != nil {
				return err
			}
			return show(cmd, plaintext.Block("Removed from "+block.At+":\n"+block.Text))
		},
	}
}
