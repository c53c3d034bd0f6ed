package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/starter"
)

func initCommand(a *app) *cobra.Command {
	// Cobra's own errors would repeat the URL, password and all.
	errUsage := errors.New(`init takes a database only as --postgres "$DATABASE_URL", and a preset as --preset NAME`)
	var (
		url     string
		presets []string
	)
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter policy: reads allowed, row changes held, the rest denied",
		Example: `  wirelatch init --postgres "$DATABASE_URL"
  wirelatch init --preset github-contributor,anthropic-api > wirelatch.hcl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errUsage
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("preset") {
				return printPresets(cmd, presets)
			}
			database := starter.Example()
			if cmd.Flags().Changed("postgres") {
				if database, err = starter.ParseURL(url); err != nil {
					return usagef("--postgres: %w", err)
				}
			}
			written, err := starter.Write(a.configPath(), database)
			if err != nil {
				return err
			}
			return show(cmd, written.Report(a.program()))
		},
	}
	cmd.SetFlagErrorFunc(func(*cobra.Command, error) error { return errUsage })
	cmd.Flags().StringVar(&url, "postgres", "", "the `URL` of the database to guard; its password is kept outside this folder")
	cmd.Flags().StringSliceVar(&presets, "preset", nil, "print a ready-made `policy` with its tests, and write nothing: "+strings.Join(starter.PresetNames(), ", "))
	return cmd
}

func printPresets(cmd *cobra.Command, names []string) error {
	if cmd.Flags().Changed("postgres") {
		return usagef("--postgres writes a file and --preset prints a policy; give one of them")
	}
	text, err := starter.Presets(names)
	if err != nil {
		return usageError{err}
	}
	return show(cmd, text)
}
