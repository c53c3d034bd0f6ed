package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/server"
)

// operate makes a change through the gateway, or to its state if it is not
// running, and prints what change returns.
func (a *app) operate(cmd *cobra.Command, change func(console.Client) (string, error)) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	attempt := func() error {
		text, err := change(client)
		if err != nil {
			return err
		}
		return show(cmd, text)
	}
	if err := attempt(); !errors.Is(err, console.ErrNoGateway) {
		return err
	}
	cfg, err := a.load()
	if err != nil {
		return err
	}
	if err := whileIdle(cmd, cfg, attempt); err != nil || cfg.Gateway.Shared != nil {
		return err
	}
	cmd.PrintErrf("No gateway is running with state_dir %s. This takes effect when one starts there.\n", client.StateDir)
	return nil
}

func whileIdle(cmd *cobra.Command, cfg *config.Config, attempt func() error) error {
	return server.WhileIdle(cmd.Context(), cfg, cli.NewLogger(cmd.ErrOrStderr(), slog.LevelWarn), attempt)
}

// orShared has a command that needs a gateway use the shared state, if no replica runs here.
func (a *app) orShared(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		failure := run(cmd, args)
		if !errors.Is(failure, console.ErrNoGateway) {
			return failure
		}
		if settings, _ := a.settings(); settings.Shared == nil {
			return failure
		}
		cfg, err := a.load()
		if err != nil {
			return err
		}
		return whileIdle(cmd, cfg, func() error { return run(cmd, args) })
	}
	return cmd
}

// stored reads the gateway's state, whether or not it is running.
func stored[T any](a *app, cmd *cobra.Command, read func(access.Store, context.Context) (T, error)) (result T, err error) {
	settings, err := a.settings()
	if err != nil {
		return result, err
	}
	return access.With(cmd.Context(), settings, read)
}

// connections are none if the gateway is not running.
func (a *app) connections(cmd *cobra.Command) (connections []gateway.Connection, running bool, err error) {
	client, err := a.client()
	if err == nil {
		connections, err = client.Connections(cmd.Context())
	}
	if errors.Is(err, console.ErrNoGateway) {
		return []gateway.Connection{}, false, nil
	}
	return connections, true, err
}

func pauseCommand(a *app) *cobra.Command {
	return orderCommand(a, approvals.Paused, "pause", "Make new actions wait, of one agent or of all")
}

func stopCommand(a *app) *cobra.Command {
	return orderCommand(a, approvals.Stopped, "stop", "End and refuse everything, of one agent or of all")
}

func resumeCommand(a *app) *cobra.Command {
	return orderCommand(a, approvals.Running, "resume", "Lift one agent's pause or stop, or all of them")
}

func orderCommand(a *app, mode approvals.Mode, name, short string) *cobra.Command {
	order := approvals.Order{Mode: mode}
	cmd := &cobra.Command{
		Use:   name + " [AGENT]",
		Short: short,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if order.By = cli.Operator(); len(args) > 0 {
				if order.Agent = args[0]; order.Agent == "" {
					return usagef("the agent's name is empty; leave it out to mean all agents")
				}
			}
			return a.operate(cmd, func(client console.Client) (string, error) {
				before, err := client.Supervise(cmd.Context(), order)
				return cli.Ordered(order, before), err
			})
		},
	}
	cmd.Flags().StringVar(&order.Reason, "reason", "", "why, for the audit log; a stopped agent is told too")
	return cmd
}

func noteCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "note AGENT TEXT",
		Short: "Leave an agent a note that rides on its next refusal",
		Long:  "Leave an agent a note that rides on its next refusal. It replaces any earlier note, and an empty\nTEXT takes that back.",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			confirmation := "The note will reach " + args[0] + " with its next refusal.\n"
			if args[1] == "" {
				confirmation = "No note waits for " + args[0] + " now.\n"
			}
			return a.operate(cmd, func(client console.Client) (string, error) {
				return confirmation, client.LeaveNote(cmd.Context(), access.Note{Agent: args[0], Text: args[1], By: cli.Operator()})
			})
		},
	}
}

func statusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show pauses, stops, notes and live connections", Args: cobra.NoArgs}
	return listing(cmd, func([]string) (status cli.Status, err error) {
		if status.Orders, err = stored(a, cmd, access.Store.Orders); err != nil {
			return status, err
		}
		if status.Notes, err = stored(a, cmd, access.Store.Notes); err != nil {
			return status, err
		}
		status.Connections, status.Running, err = a.connections(cmd)
		return status, err
	}, cli.Status.Words)
}
