package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/starter"
)

func initCommand(a *app) *cobra.Command {
	// Cobra's own errors would repeat the URL, password and all.
	errUsage := errors.New(`init takes a database only as --postgres "$DATABASE_URL", and a preset as --preset NAME`)
	var (
		url     string
		presets []string
		outside bool
	)
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter policy: reads allowed, row changes held, the rest denied",
		Example: `  wirelatch init --postgres "$DATABASE_URL"
  wirelatch init --preset github-contributor,anthropic-api > wirelatch.hcl
  wirelatch init --outside --preset development-commands`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errUsage
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if outside {
				if a.namedConfig() != "" {
					return usagef("--outside picks the file's place; leave out either it, or -c and WIRELATCH_CONFIG")
				}
				if a.usual, err = config.OutsidePath(); err != nil {
					return err
				}
			}
			if cmd.Flags().Changed("preset") {
				return givePresets(cmd, a, presets, outside)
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
	cmd.Flags().BoolVar(&outside, "outside", false, "keep this folder's policy in your configuration folder, as run needs")
	cmd.Flags().StringSliceVar(&presets, "preset", nil, "print a ready-made `policy` with its tests, or with --outside write it: "+strings.Join(starter.PresetNames(), ", "))
	return cmd
}

func givePresets(cmd *cobra.Command, a *app, names []string, save bool) error {
	if cmd.Flags().Changed("postgres") {
		return usagef("--postgres writes a file and --preset prints a policy; give one of them")
	}
	text, err := starter.Presets(names)
	if err != nil {
		return usageError{err}
	}
	if save {
		if err := starter.Create(a.usual, []byte(text)); err != nil {
			return err
		}
		text = plaintext.Line("Wrote "+a.usual+".") + "\n" +
			"Replace its example hosts and names with yours, and see what is missing with `wirelatch doctor`.\n"
	}
	return show(cmd, text)
}
