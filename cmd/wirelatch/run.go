package main

import (
	"os"

	"github.com/spf13/cobra"

	agentrun "github.com/wirelatch/wirelatch/agent/run"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

func runCommand(a *app) *cobra.Command {
	var (
		options    agentrun.Options
		token      = agentenv.Options{TTL: agentenv.DefaultTTL}
		unconfined bool
	)
	cmd := &cobra.Command{
		Use:     "run AGENT -- COMMAND [ARGUMENT...]",
		Short:   "Run a command as an agent, with the gateway as its only way out",
		Example: "  wirelatch run agent -- claude\n  wirelatch run agent --write ../library -- make test",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch flags := cmd.Flags(); {
			case cmd.ArgsLenAtDash() != 1 || len(args) < 2:
				return usagef("name one agent, then -- and the command")
			case unconfined && (flags.Changed("read") || flags.Changed("hide")):
				return usagef("--unconfined guards no file; leave out either it, or --read and --hide")
			}
			token.Agent, options.Command, options.Notices = args[0], args[1:], cmd.ErrOrStderr()
			find := func() (*agentrun.Gateway, error) { return a.gatewayFor(cmd, token, !unconfined) }
			if unconfined {
				gateway, err := find()
				if err != nil {
					return err
				}
				return agentrun.Unconfined(gateway, options)
			}
			code, err := agentrun.Confined(cmd.Context(), find, options)
			if err != nil {
				cmd.PrintErrln(plaintext.Log(plaintext.Block(err.Error())))
			}
			os.Exit(code)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Write, "write", nil, "let the command change a `path` too")
	flags.StringArrayVar(&options.Read, "read", nil, "show a `path`, read-only")
	flags.StringArrayVar(&options.Hide, "hide", nil, "keep a `path` out of reach")
	flags.StringSliceVar(&options.Keep, "keep-env", nil, "pass on a `variable` that looks secret")
	flags.BoolVar(&options.HostSockets, "host-sockets", false, "before Linux 7.1, allow Unix sockets, and so the host's in any folder that is shown")
	flags.BoolVar(&unconfined, "unconfined", false, "give the command the agent's variables, and confine nothing")
	addScopeFlags(cmd, "run", &token.TTL, &token.Profiles)
	return cmd
}

// gatewayFor prefers a joined gateway to ./wirelatch.hcl, which an agent could have left.
func (a *app) gatewayFor(cmd *cobra.Command, token agentenv.Options, confined bool) (*agentrun.Gateway, error) {
	if a.namedConfig() == "" {
		switch joined, err := box.Load(); {
		case err != nil:
			return nil, err
		case joined != nil && (cmd.Flags().Changed("ttl") || cmd.Flags().Changed("profile")):
			return nil, usagef("a joined machine has no token for --ttl or --profile; set a profile on the agent")
		case joined != nil:
			return agentrun.Joined(cmd.Context(), joined, token.Agent, confined)
		}
	}
	cfg, err := a.load()
	if err != nil {
		return nil, err
	}
	return agentrun.Local(cfg, token)
}

func sandboxInitCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    sandbox.InitCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return sandbox.Init() },
	}
}
