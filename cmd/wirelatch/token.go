package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/cli"
)

func tokenCommand(a *app) *cobra.Command {
	return group("token", "See and revoke agents' tokens",
		activeListing(a, "List the active tokens", access.Store.Tokens, cli.TokenTable), tokenShowCommand(a), tokenRevokeCommand(a))
}

// activeListing is a list command that leaves out what has ended, unless asked.
func activeListing[T interface{ State() string }](a *app, short string, read func(access.Store, context.Context) ([]T, error), words func([]T) string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: short, Args: cobra.NoArgs}
	all := cmd.Flags().Bool("all", false, "also those revoked or lately expired")
	return listing(cmd, func([]string) ([]T, error) {
		items, err := stored(a, cmd, read)
		return slices.DeleteFunc(items, func(item T) bool { return !*all && item.State() != "active" }), err
	}, words)
}

func (a *app) findToken(cmd *cobra.Command, idOrToken string) (access.Token, error) {
	return stored(a, cmd, func(s access.Store, ctx context.Context) (access.Token, error) { return s.FindToken(ctx, idOrToken) })
}

func tokenShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID|TOKEN", Short: "Show a token and its live connections", Args: cobra.ExactArgs(1)}
	return listing(cmd, func(args []string) (detail cli.TokenDetail, err error) {
		var liveErr error
		detail.Token, err = a.findToken(cmd, args[0])
		detail.Connections, _, liveErr = a.connections(cmd)
		detail.Connections = slices.DeleteFunc(detail.Connections, func(c gateway.Connection) bool { return c.TokenID != detail.ID })
		return detail, errors.Join(err, liveErr)
	}, cli.TokenDetail.Words)
}

func tokenRevokeCommand(a *app) *cobra.Command {
	var (
		choice access.TokenChoice
		reason string
	)
	cmd := &cobra.Command{
		Use:   "revoke ID|TOKEN | --agent AGENT | --all",
		Short: "Refuse tokens from now on, and end their connections",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("agent") && choice.Agent == "" {
				return usagef("--agent is empty")
			}
			if named := len(args) > 0; named == (choice != access.TokenChoice{}) {
				return usagef("name one token, or give --agent or --all")
			} else if named {
				token, err := a.findToken(cmd, args[0])
				if err != nil {
					return err
				}
				choice.ID = token.ID
			}
			return a.operate(cmd, func(client console.Client) (string, error) {
				tokens, err := client.RevokeTokens(cmd.Context(), choice, cli.Operator(), reason)
				return cli.RevokedTokens(tokens), err
			})
		},
	}
	cmd.Flags().StringVar(&choice.Agent, "agent", "", "all of this `agent`'s tokens")
	cmd.Flags().BoolVar(&choice.All, "all", false, "every token minted so far")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the audit log and for whoever shows the token")
	return cmd
}
