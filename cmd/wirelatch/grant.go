package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/cli"
)

func grantCommand(a *app) *cobra.Command {
	var (
		grant access.Grant
		ttl   time.Duration
	)
	cmd := &cobra.Command{
		Use:   "grant AGENT",
		Short: "Let an agent do something for a while, within the policy",
		Long: "Let an agent do something for a while. A grant switches on rules that say granted = true, or stands\n" +
			"in for the approvals of one hold rule. It never beats a deny, a require, a quorum or a signature.",
		Example: "  wirelatch grant coder --endpoint shop --verb update --target public.orders --ttl 30m",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if grant.Endpoint == "" || len(grant.Verbs) == 0 || len(grant.Targets) == 0 {
				return usagef("a grant needs --endpoint, --verb and --target; --target '**' means every target")
			}
			grant.Agent, grant.By = args[0], cli.Operator()
			return a.operate(cmd, func(client console.Client) (string, error) {
				given, err := client.Grant(cmd.Context(), grant, ttl)
				return cli.Granted(given), err
			})
		},
	}
	cmd.Flags().StringVar(&grant.Endpoint, "endpoint", "", "the endpoint's `name`")
	cmd.Flags().StringSliceVar(&grant.Verbs, "verb", nil, "a `verb`, @read or @write; may be repeated")
	cmd.Flags().StringArrayVar(&grant.Targets, "target", nil, "a `target`, as in a rule; may be repeated")
	cmd.Flags().DurationVar(&ttl, "ttl", time.Hour, "how long it lasts")
	cmd.Flags().StringVar(&grant.Rule, "rule", "", "the hold `rule` to stand in for, if several could be meant")
	cmd.Flags().StringVar(&grant.Reason, "reason", "", "why, for the audit log")
	cmd.AddCommand(activeListing(a, "List the grants in force", access.Store.Grants, cli.GrantTable), grantRevokeCommand(a))
	return cmd
}

func grantRevokeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID", Short: "End a grant now", Args: cobra.ExactArgs(1)}
	reason := cmd.Flags().String("reason", "", "why, for the audit log")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.operate(cmd, func(client console.Client) (string, error) {
			grant, err := client.RevokeGrant(cmd.Context(), args[0], cli.Operator(), *reason)
			return "Revoked " + grant.ID + ", of " + grant.Agent + ": " + grant.Scope() + "\n", err
		})
	}
	return cmd
}
