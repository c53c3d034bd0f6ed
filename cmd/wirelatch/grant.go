package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/cli"
)

// grantFlags say what is to be granted, for an operator and an agent alike.
type grantFlags struct {
	spelled access.Grant
	levels  map[string]*bool
	tools   []string
	ttl     time.Duration
	reason  string
}

func addGrantFlags(cmd *cobra.Command) *grantFlags {
	f := &grantFlags{levels: map[string]*bool{}}
	cmd.Flags().SortFlags = false
	for _, level := range agentapi.Levels() {
		f.levels[level.Name] = cmd.Flags().Bool(level.Name, false, level.Doc)
	}
	cmd.Flags().StringSliceVar(&f.tools, "tool", nil, "use the tool of this `name`; may be repeated")
	cmd.Flags().StringVar(&f.spelled.Endpoint, "endpoint", "", "for any kind of endpoint: its `name`")
	cmd.Flags().StringSliceVar(&f.spelled.Verbs, "verb", nil, "a `verb`, @read or @write; may be repeated")
	cmd.Flags().StringArrayVar(&f.spelled.Targets, "target", nil, "a `target`, as in a rule; may be repeated")
	cmd.Flags().DurationVar(&f.ttl, "ttl", time.Hour, "how long it lasts")
	cmd.Flags().StringVar(&f.reason, "reason", "", "why, for the audit log")
	return f
}

// grants returns one for each endpoint that the flags and the places name.
func (f *grantFlags) grants(places []string) (grants []access.Grant, err error) {
	var verbs []string
	for _, level := range agentapi.Levels() {
		for _, verb := range level.Verbs {
			if *f.levels[level.Name] && !slices.Contains(verbs, verb) {
				verbs = append(verbs, verb)
			}
		}
	}
	if verbs != nil {
		if grants, err = access.FileGrants(verbs, places); err != nil {
			return nil, usageError{err}
		}
	} else if len(places) > 0 {
		return nil, usagef("say what may be done in %s: --read, --write, --git, --git-write or --git-full", places[0])
	}
	for _, tool := range slices.Compact(slices.Sorted(slices.Values(f.tools))) {
		grants = append(grants, access.ToolGrant(tool))
	}
	switch spelled := f.spelled; {
	case spelled.Endpoint != "" && len(spelled.Verbs) > 0 && len(spelled.Targets) > 0:
		return append(grants, spelled), nil
	case grants == nil || spelled.Endpoint != "" || len(spelled.Verbs)+len(spelled.Targets) > 0:
		return nil, usagef("a grant needs --endpoint, --verb and --target; --target '**' means every target. For files and tools there are also --read 'work/app/**', --tool NAME and the like")
	}
	return grants, nil
}

func grantCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grant AGENT [ENDPOINT/PATTERN...]",
		Short: "Let an agent do something for a while, within the policy",
		Long: "Let an agent do something for a while. A grant switches on rules that say granted = true, or stands\n" +
			"in for the approvals of one hold rule. It never beats a deny, a require, a quorum or a signature.",
		Example: "  wirelatch grant coder --git-write 'work/app/**' --tool calc --ttl 24h\n" +
			"  wirelatch grant coder --endpoint shop --verb update --target public.orders --ttl 30m",
		Args: cobra.MinimumNArgs(1),
	}
	flags := addGrantFlags(cmd)
	allTools := cmd.Flags().Bool("tools-all", false, "use every tool that the rules now name for this agent")
	rule := cmd.Flags().String("rule", "", "the hold `rule` to stand in for, if several could be meant")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *allTools {
			tools, err := a.grantableTools(args[0])
			if err != nil {
				return err
			}
			flags.tools = append(flags.tools, tools...)
		}
		grants, err := flags.grants(args[1:])
		if err != nil {
			return err
		}
		return a.operate(cmd, func(client console.Client) (text string, _ error) {
			for _, grant := range grants {
				grant.Agent, grant.By, grant.Rule, grant.Reason = args[0], cli.Operator(), *rule, flags.reason
				given, err := client.Grant(cmd.Context(), grant, flags.ttl)
				if err != nil && text != "" {
					err = fmt.Errorf("%sBut the rest was not granted, since at %s: %w", text, grant.Endpoint, err)
				}
				if err != nil {
					return "", err
				}
				text += cli.Granted(given)
			}
			return text, nil
		})
	}
	cmd.AddCommand(activeListing(a, "List the grants in force", access.Store.Grants, cli.GrantTable), grantRevokeCommand(a), grantRequestCommand())
	return cmd
}

// grantableTools leaves out those on which a grant would change nothing.
func (a *app) grantableTools(agent string) (names []string, _ error) {
	cfg, err := a.load()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		grant := access.ToolGrant(name)
		if grant.Agent = agent; cfg.Endpoints[name].Kind == "tool" && gateway.Grantable(cfg, grant) {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil, fmt.Errorf("no tool is in a rule with granted = true for agent %q; add one with `wirelatch tool register`", agent)
	}
	return names, nil
}

func grantRequestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "request [ENDPOINT/PATTERN...]",
		Short:   "As an agent: ask a person for a grant, and wait for the answer",
		Example: "  wirelatch grant request --write 'work/app/**' --ttl 2h --reason 'to fix the failing test'",
	}
	flags := addGrantFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		grants, err := flags.grants(args)
		if err != nil {
			return err
		}
		if flags.reason == "" {
			return usagef("give a --reason, for the person who answers")
		}
		return asAgent(cmd, func(ctx context.Context, c *client.Client) error {
			for _, grant := range grants {
				given, err := c.RequestGrant(ctx, agentapi.GrantRequest{Endpoint: grant.Endpoint, Verbs: grant.Verbs, Targets: grant.Targets, TTL: flags.ttl.String(), Reason: flags.reason})
				if err == nil {
					err = show(cmd, fmt.Sprintf("Granted %s: %s at %s until %s.\n", given.ID, grant.Scope(), grant.Endpoint, given.Expires.Local().Format(time.RFC3339)))
				}
				if err != nil {
					return err
				}
				passOn(cmd, given.Receipt)
			}
			return nil
		})
	}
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
