package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/learn"
	"github.com/wirelatch/wirelatch/internal/policydiff"
)

func policyDiffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff OLD NEW",
		Short:   "Show what a change lets agents do; each side is a file, folder or git revision",
		Example: "  wirelatch policy diff -c policy origin/main HEAD --format markdown",
		Args:    cobra.ExactArgs(2),
	}
	auditDir := cmd.Flags().String("audit", "", "also replay the audit log in this `folder`")
	format := cmd.Flags().String("format", "text", "text or markdown")
	failOnWiden := cmd.Flags().Bool("fail-on-widen", false, "exit 1 if anything widens")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		words := map[string]func(*policydiff.Report) string{"text": (*policydiff.Report).Text, "markdown": (*policydiff.Report).Markdown}[*format]
		if words == nil {
			return usagef("--format is text or markdown")
		}
		before, oldErr := policydiff.LoadOld(cmd.Context(), args[0], a.configPath())
		after, newErr := policydiff.Load(cmd.Context(), args[1], a.configPath())
		err := errors.Join(oldErr, newErr)
		if err != nil {
			return err
		}
		report := policydiff.Compare(before, after)
		if *auditDir != "" {
			if report.Traffic, err = policydiff.Replay(before, after, *auditDir); err != nil {
				return err
			}
		}
		if err := show(cmd, words(report)); err != nil || !*failOnWiden || len(report.Widenings) == 0 {
			return err
		}
		return errors.New("the change widens the policy")
	}
	return cmd
}

func policyLearnCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "learn AGENT",
		Short: "Print rules and tests for what an agent was refused, or all that it did; nothing is applied",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := config.Read(a.configPath())
			if err != nil {
				return err
			}
			dir, err := a.auditDir()
			if err != nil {
				return err
			}
			propose := learn.Propose
			if all {
				propose = learn.ProposeAfresh
			}
			text, err := propose(files, args[0], dir)
			if text == "" && err == nil {
				text = "# Nothing that is recorded needs a new rule.\n"
			}
			return errors.Join(show(cmd, text), err)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "cover all recorded traffic, in place of the allow rules that have no condition")
	return cmd
}
