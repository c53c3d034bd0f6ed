package main

import (
	"time"

	"github.com/spf13/cobra"
)

// addScopeFlags adds --ttl and --profile, which bound the token or peer that cmd
// makes. It checks them before cmd runs.
func addScopeFlags(cmd *cobra.Command, what string, ttl *time.Duration, profiles *[]string) {
	usage := "how long the " + what + " lasts"
	if *ttl == 0 {
		usage += " (default until it is removed)"
	}
	flags := cmd.Flags()
	flags.DurationVar(ttl, "ttl", *ttl, usage)
	flags.StringSliceVar(profiles, "profile", nil, "narrow the "+what+" to a `profile`; several intersect")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case flags.Changed("ttl") && *ttl <= 0:
			return usagef("--ttl must be above zero, such as 24h")
		case flags.Changed("profile") && len(*profiles) == 0:
			return usagef("--profile is empty; name a profile, or leave the flag out")
		}
		return nil
	}
}
