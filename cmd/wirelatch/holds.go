package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/cli"
)

func holdsCommand(a *app) *cobra.Command {
	return group("holds", "See and answer the actions that wait for a person",
		holdsListCommand(a),
		holdsShowCommand(a),
		holdsAnswerCommand(a, true, "approve ID", "Let a held action run, once"),
		holdsAnswerCommand(a, false, "deny ID", "Refuse a held action; the note reaches the agent"))
}

func (a *app) client() (console.Client, error) {
	settings, err := a.settings()
	return console.Client{StateDir: settings.StateDir}, err
}

func holdsListCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{Use: "list", Short: "List the holds that wait for an answer", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&all, "all", false, "also those lately finished")
	return listing(cmd, func([]string) ([]approvals.Hold, error) {
		client, err := a.client()
		if err != nil {
			return nil, err
		}
		return client.Holds(cmd.Context(), all)
	}, func(holds []approvals.Hold) string { return cli.HoldTable(holds, time.Now()) })
}

func holdsShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show the whole of a held action", Args: cobra.ExactArgs(1)}
	return listing(cmd, func(args []string) (hold console.HoldDetail, err error) {
		client, err := a.client()
		if err != nil {
			return hold, err
		}
		if hold, err = client.Hold(cmd.Context(), args[0]); err != nil {
			err = fmt.Errorf("hold %s: %w", args[0], err)
		}
		return hold, err
	}, func(hold console.HoldDetail) string { return cli.Card(hold, time.Now()) })
}

func holdsAnswerCommand(a *app, approve bool, use, short string) *cobra.Command {
	var note string
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client()
			if err != nil {
				return err
			}
			hold, err := client.Answer(cmd.Context(), args[0], approvals.Answer{Approve: approve, By: cli.Operator(), Note: note})
			if err != nil {
				return fmt.Errorf("hold %s: %w", args[0], err)
			}
			return show(cmd, cli.Answered(hold, approve))
		},
	}
	cmd.Flags().StringVar(&note, "note", "", "why, for the audit log")
	return cmd
}
