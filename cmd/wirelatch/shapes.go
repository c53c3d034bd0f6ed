package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/policy"
)

// group is a command that only holds others. Calling it without one is bad usage.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	var names []string
	for _, member := range members {
		names = append(names, member.Name())
	}
	cmd := &cobra.Command{
		Use:   name + " COMMAND",
		Short: short,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("%s needs a command; %s", name, policy.Suggest("", names))
			}
			return usagef("unknown command %q; %s", args[0], policy.Suggest(args[0], names))
		},
	}
	cmd.AddCommand(members...)
	return cmd
}

// listing makes cmd print what get returns: in words, or with --json as it is.
func listing[T any](cmd *cobra.Command, get func(args []string) (T, error), words func(T) string) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		result, err := get(args)
		if err != nil {
			return err
		}
		if !*asJSON {
			return show(cmd, words(result))
		}
		text, err := cli.JSON(result)
		if err != nil {
			return err
		}
		return show(cmd, text)
	}
	return cmd
}

// show writes a command's result, and fails if it could not be written.
func show(cmd *cobra.Command, text string) error {
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}
