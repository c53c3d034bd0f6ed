package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/starter"
)

func initCommand(a *app) *cobra.Command {
	// Cobra's own errors would repeat the URL, password and all.
	errUsage := errors.New(`init takes a database only as --postgres "$DATABASE_URL"`)
	var url string
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a starter policy: reads allowed, row changes held, the rest denied",
		Example: `  wirelatch init --postgres "$DATABASE_URL"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errUsage
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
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
	return cmd
}
