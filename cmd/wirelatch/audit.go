package main

import (
	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/cli"
)

func auditCommand(a *app) *cobra.Command {
	return group("audit", "Read and verify the audit log", auditTailCommand(a), auditVerifyCommand(a))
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

func auditVerifyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Check every hash, and name the first change", Args: cobra.NoArgs}
	return listing(cmd, func([]string) (audit.Report, error) {
		dir, err := a.auditDir()
		if err != nil {
			return audit.Report{}, err
		}
		return cli.VerifyAudit(dir)
	}, cli.Verified)
}
