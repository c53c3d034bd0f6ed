package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/backup"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/server"
)

func keysCommand(a *app) *cobra.Command {
	rotate := &cobra.Command{Use: "rotate", Short: "Replace the token signing key and the CA", Args: cobra.NoArgs}
	overlap := rotate.Flags().Duration("overlap", 7*24*time.Hour, "how long older tokens and CA bundles go on working")
	now := rotate.Flags().Bool("now", false, "for a leaked key: end every older token, grant and CA bundle at once")
	rotate.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *now && cmd.Flags().Changed("overlap"):
			return usagef("give only one of --now and --overlap")
		case *now:
			*overlap = 0
		case *overlap < time.Second:
			return usagef("--overlap is at least 1s; for none, give --now")
		}
		return a.operate(cmd, func(client console.Client) (string, error) {
			until, err := client.RotateKeys(cmd.Context(), *overlap, cli.Operator())
			return cli.Rotated(until), err
		})
	}
	return group("keys", "Replace the gateway's keys", rotate)
}

func stateCommand(a *app) *cobra.Command {
	return group("state", "Back up or move the gateway's state", backupCommand(a), &cobra.Command{
		Use:   "move",
		Short: "Move a stopped gateway's state and keys into the empty database that replicas will share",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			moved, err := server.MoveState(cmd.Context(), settings)
			if err != nil {
				return err
			}
			return show(cmd, cli.MovedState(moved))
		},
	})
}

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Copy the state, the keys and the audit log to a new tar file, or with - to standard output",
		Example: "  wirelatch state backup state.tar\n  wirelatch state backup - | gpg --symmetric > state.tar.gpg",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			if settings.Shared != nil {
				cmd.PrintErrln("This copies this replica's audit log alone. Back up the shared database with pg_dump, and keep state_key.")
			}
			if args[0] != "-" {
				return backup.Save(untilStopped(cmd), settings, args[0])
			}
			if cli.IsTerminal(os.Stdout) {
				return usagef("the archive holds private keys, and standard output is a terminal; redirect it, or name a file")
			}
			return backup.Write(untilStopped(cmd), settings, os.Stdout)
		},
	}
}
