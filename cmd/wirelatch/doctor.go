package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/doctor"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

func doctorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check each link from the configuration to the upstreams, and say how to mend it",
		Long: "Check the configuration, the secrets, each upstream's login, the approvers, the tunnel and what\n" +
			"this kernel can confine. It changes nothing, and works whether or not a gateway is running.",
		Args: cobra.NoArgs,
	}
	timeout := cmd.Flags().Duration("timeout", 15*time.Second, "how long each kind of check may take")
	var report doctor.Report
	cmd.PostRunE = func(*cobra.Command, []string) error {
		if report.Count(doctor.Failed) > 0 {
			return errors.New("some checks failed")
		}
		return nil
	}
	return listing(cmd, func([]string) (doctor.Report, error) {
		if *timeout <= 0 {
			return nil, usagef("--timeout must be longer than zero, as in 30s")
		}
		report = doctor.Run(cmd.Context(), doctor.Options{ConfigPath: a.configPath(), Timeout: *timeout, Probe: sandbox.Probe})
		return report, nil
	}, doctor.Report.String)
}
