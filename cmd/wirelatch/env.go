package main

import (
	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/agentenv"
)

func envCommand(a *app) *cobra.Command {
	var (
		options = agentenv.Options{TTL: agentenv.DefaultTTL}
		format  string
	)
	cmd := &cobra.Command{
		Use:     "env AGENT",
		Short:   "Mint a token and print an agent's environment",
		Example: "  eval \"$(wirelatch env agent)\"\n  wirelatch env agent --ttl 1h --format dotenv > agent.env\n  wirelatch env agent --format kubernetes | kubectl apply --server-side -f -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			render := agentenv.Formats[format]
			if render == nil {
				return usagef("unknown format %q; use sh, dotenv, json or kubernetes", format)
			}
			cfg, err := a.load()
			if err != nil {
				return err
			}
			options.Agent, options.Pod = args[0], format == agentenv.PodFormat
			environment, err := agentenv.New(cfg, options)
			if err != nil {
				return err
			}
			text, err := render(environment)
			if err != nil {
				return err
			}
			if len(cfg.EndpointsFor(options.Agent, options.Profiles...)) == 0 {
				cmd.PrintErrf("No allow or hold rule names agent %q within its profiles, so it will be refused everything.\n", options.Agent)
			}
			return show(cmd, text)
		},
	}
	addScopeFlags(cmd, "token", &options.TTL, &options.Profiles)
	cmd.Flags().StringVar(&format, "format", "sh", "sh, dotenv, json or kubernetes")
	cmd.Flags().StringVar(&options.Dir, "dir", "", "a `folder` for the files that the agent must read (default in /var/tmp, or "+agentenv.PodDir+" in a pod)")
	return cmd
}
