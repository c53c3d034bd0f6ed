package main

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/sharedaudit"
)

func auditCommand(a *app) *cobra.Command {
	return group("audit", "Read, search and verify the audit log", auditTailCommand(a), auditSearchCommand(a), auditVerifyCommand(a))
}

func (a *app) auditDir() (string, error) {
	settings, err := a.settings()
	if err != nil {
		return "", err
	}
	return cli.AuditDir(settings)
}

func auditTailCommand(a *app) *cobra.Command {
	var (
		count          int
		follow, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Show the newest records",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if count < 0 {
				return usagef("-n cannot be negative")
			}
			dir, err := a.auditDir()
			if err != nil {
				return err
			}
			return cli.TailAudit(untilStopped(cmd), cmd.OutOrStdout(), dir, cli.TailOptions{Count: count, Follow: follow, JSON: asJSON})
		},
	}
	cmd.Flags().IntVarP(&count, "lines", "n", 20, "how many records")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on showing new records")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each record whole, as a line of JSON")
	return cmd
}

// searchAudit calls search with every replica's records, or else with this gateway's files.
func (a *app) searchAudit(cmd *cobra.Command, search func(audit.Source) error) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	if settings.Shared != nil {
		_, err = access.With(cmd.Context(), settings, func(s access.Store, _ context.Context) (struct{}, error) {
			return struct{}{}, search(sharedaudit.Source{DB: s.DB})
		})
		return err
	}
	dir, err := cli.AuditDir(settings)
	if err != nil {
		return err
	}
	return search(audit.Folder{Dir: dir})
}

func auditSearchCommand(a *app) *cobra.Command {
	var q audit.Query
	cmd := &cobra.Command{
		Use:     "search [WORD...]",
		Short:   "Find records, newest first",
		Example: "  wirelatch audit search --agent coder --verdict deny --since 24h\n  wirelatch audit search --verb delete --target public.orders 4711",
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&q.Agents, "agent", nil, "only the agents with these `names`")
	flags.StringVar(&q.Endpoint, "endpoint", "", "only the endpoint with this `name`")
	flags.StringVar(&q.Verdict, "verdict", "", "only this `verdict`: allow, hold or deny")
	flags.StringVar(&q.Rule, "rule", "", "only what the rule with this `name` decided")
	flags.StringVar(&q.Verb, "verb", "", "only actions with an effect that has this `verb`")
	flags.StringVar(&q.Target, "target", "", "only actions with an effect whose target contains this `text`")
	flags.StringVar(&q.HoldID, "hold", "", "only the decisions of the hold with this `id`")
	flags.StringVar((*string)(&q.ID), "id", "", "only the record with this `id`, and its outcome")
	flags.Var((*cli.Moment)(&q.Since), "since", "only from this time on: 36h, 2027-01-02 or 2027-01-02T15:04:05Z")
	flags.Var((*cli.Moment)(&q.Until), "until", "only before this time")
	flags.IntVarP(&q.Limit, "lines", "n", 50, "how many records, or 0 for all")
	kind := flags.String("kind", "", "only this `kind`: decision, event or outcome (default the first two)")
	asJSON := flags.Bool("json", false, "print each record whole, as a line of JSON")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		switch q.Text = strings.Join(words, " "); {
		case q.Limit < 0:
			return usagef("-n cannot be negative")
		case !slices.Contains([]string{"", "allow", "hold", "deny"}, q.Verdict):
			return usagef("--verdict is allow, hold or deny, not %q", q.Verdict)
		case slices.Contains([]audit.Kind{audit.KindDecision, audit.KindEvent, audit.KindOutcome}, audit.Kind(*kind)):
			q.Kinds = []audit.Kind{audit.Kind(*kind)}
		case *kind != "":
			return usagef("--kind is decision, event or outcome, not %q", *kind)
		case q.ID == "":
			q.Kinds = []audit.Kind{audit.KindDecision, audit.KindEvent}
		}
		return a.searchAudit(cmd, func(source audit.Source) error {
			return cli.SearchAudit(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), source, q, *asJSON)
		})
	}
	return cmd
}

func auditVerifyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Check every hash and checkpoint, and name the first change", Args: cobra.NoArgs}
	kept := cmd.Flags().StringArray("checkpoints", nil, "also check those in this `file`, such as the gateway's own log")
	trusted := cmd.Flags().StringArray("trust", nil, "believe checkpoints signed by this public `key` too")
	return listing(cmd, func([]string) (audit.Report, error) {
		dir, err := a.auditDir()
		if err != nil {
			return audit.Report{}, err
		}
		trust := audit.Trust{Kept: *kept}
		for _, text := range *trusted {
			key, err := base64.RawURLEncoding.DecodeString(text)
			if err != nil || len(key) != ed25519.PublicKeySize {
				return audit.Report{}, usagef("--trust takes a key as a checkpoint spells it, in 43 characters")
			}
			trust.Keys = append(trust.Keys, key)
		}
		own, err := a.checkpointKeys(cmd.Context())
		if err != nil {
			return audit.Report{}, err
		}
		trust.Keys = append(trust.Keys, own...)
		return cli.VerifyAudit(dir, trust)
	}, cli.Verified)
}

func (a *app) checkpointKeys(ctx context.Context) ([]ed25519.PublicKey, error) {
	settings, err := a.settings()
	if err != nil {
		return nil, err
	}
	if settings.Shared == nil {
		return credentials.CheckpointKeys(settings.StateDir)
	}
	state, err := access.Open(ctx, settings)
	if err != nil {
		return nil, err
	}
	return state.Signer.PublicKeys(), state.DB.Close()
}
