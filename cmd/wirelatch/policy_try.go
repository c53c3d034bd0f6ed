package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/atomicfile"
	"github.com/wirelatch/wirelatch/internal/explain"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

func policyTestCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test",
		Short: "Run the test blocks, and list the rules that none reaches",
		Args:  cobra.NoArgs,
	}
	strict := cmd.Flags().Bool("strict", false, "also fail if no test reaches some rule")
	var report *explain.Report
	cmd.PostRunE = func(*cobra.Command, []string) error {
		switch {
		case report.Failed > 0:
			return errors.New("the policy does not pass its tests")
		case *strict && len(report.Unreached) > 0:
			return errors.New("with --strict, every rule needs a test that reaches it")
		}
		return nil
	}
	return listing(cmd, func([]string) (*explain.Report, error) {
		cfg, err := a.load()
		if err != nil {
			return nil, err
		}
		if len(cfg.Tests) == 0 {
			return nil, fmt.Errorf("%s has no test block; add one, as in `wirelatch init --preset postgres-read-only`", a.configPath())
		}
		report = explain.RunTests(cfg)
		return report, nil
	}, (*explain.Report).String)
}

func policySnapshotCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "snapshot [ENDPOINT...]",
		Short: "Save a database's names beside the policy, through the running gateway",
		Long: "Save a database's names beside the policy, so that test and explain see through its views.\n" +
			"The running gateway reads them. No row is saved, and no constant of a view or default.",
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			databases := slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Endpoints)), func(name string) bool { return cfg.Endpoints[name].Postgres == nil })
			if len(databases) == 0 {
				return errors.New("the configuration has no postgres endpoint, and only those have snapshots")
			}
			for _, name := range names {
				if !slices.Contains(databases, name) {
					return usagef("no postgres endpoint is named %q; %s", name, policy.Suggest(name, databases))
				}
			}
			if len(names) == 0 {
				names = databases
			}
			for _, name := range names {
				path := explain.SnapshotPath(cfg.Endpoints[name])
				snapshot, err := console.Client{StateDir: cfg.Gateway.StateDir}.Snapshot(cmd.Context(), name)
				if err == nil {
					err = atomicfile.Replace(path, snapshot)
				}
				if err == nil {
					err = show(cmd, "Wrote "+plaintext.Line(path)+".\n")
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}
