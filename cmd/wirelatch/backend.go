package main

import (
	"cmp"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/backend"
	"github.com/wirelatch/wirelatch/internal/cli"
)

func backendCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backend",
		Short: "Offer this machine's files, repositories and tools to a gateway",
		Long: "Offer this machine's files, repositories and tools to a gateway, until Ctrl-C or SIGTERM. It dials out,\n" +
			"and opens no port. Unless -c names another, its configuration is wirelatch/backend.hcl in your config folder.",
		Example: "  wirelatch backend add laptop                           # where the gateway runs\n" +
			"  wirelatch backend --join CODE --root work=~/projects   # here, the first time\n  wirelatch backend",
		Args: cobra.NoArgs,
	}
	join := cmd.Flags().String("join", "", "the `code` that backend add printed")
	roots := cmd.Flags().StringArray("root", nil, "with --join, offer a folder as a files endpoint: `NAME=FOLDER`; may be repeated")
	readOnly := cmd.Flags().Bool("read-only", false, "with --join, let nothing be written in those folders")
	runLogged(cmd, func(cmd *cobra.Command, log daemonLog) (err error) {
		options := backend.Options{ConfigPath: a.namedConfig(), Log: log.Logger}
		if options.ConfigPath == "" {
			if options.ConfigPath, err = backend.DefaultConfigPath(); err != nil {
				return err
			}
		}
		if *join != "" {
			code, err := backend.ParseCode(*join)
			if err == nil {
				err = backend.Join(options.ConfigPath, code, *roots, *readOnly)
			}
			if err != nil {
				return err
			}
			options.Invitation = code.Invitation
			if !log.json {
				cmd.Printf("What this machine offers is in %s. Next time, leave out --join and --root.\n", options.ConfigPath)
			}
		} else if len(*roots) > 0 || *readOnly {
			return usagef("--root and --read-only go with --join; afterwards, edit %s", options.ConfigPath)
		} else if _, err := os.Stat(options.ConfigPath); err != nil {
			return fmt.Errorf("%w; first get a code with `wirelatch backend add NAME` where the gateway runs, and give it with --join", err)
		}
		serving, running := untilStoppedTwice(cmd)
		options.Stopping = serving.Done()
		return backend.Run(running, options)
	})
	cmd.AddCommand(backendAddCommand(a), backendListCommand(a), backendRemoveCommand(a))
	return cmd
}

func backendAddCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "add NAME", Short: "Where the gateway runs: print a code that lets one machine join", Args: cobra.ExactArgs(1)}
	given := cmd.Flags().String("address", "", "the `host:port` that it dials, if not the one that agents dial the proxy at")
	return listing(cmd, func(args []string) (cli.BackendCode, error) {
		cfg, err := a.load()
		if err != nil {
			return cli.BackendCode{}, err
		}
		address, _ := cfg.Gateway.AgentAddress(cfg.Gateway.Proxy)
		address = cmp.Or(*given, address)
		if _, _, err := net.SplitHostPort(address); err != nil {
			return cli.BackendCode{}, usagef("--address is a host and port, such as gateway.internal:6480")
		}
		var invitation string
		if err := a.operate(cmd, func(client console.Client) (_ string, err error) {
			invitation, err = client.InviteBackend(cmd.Context(), args[0], cli.Operator())
			return "", err
		}); err != nil {
			return cli.BackendCode{}, err
		}
		code, err := backend.NewCode(cmd.Context(), cfg.Gateway, args[0], address, invitation)
		return cli.NewBackendCode(cfg, args[0], code, address), err
	}, cli.BackendCode.Words)
}

func backendListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Where the gateway runs: list its backends", Args: cobra.NoArgs}
	return listing(cmd, func([]string) ([]access.Backend, error) { return stored(a, cmd, access.Store.Backends) }, cli.BackendTable)
}

func backendRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Where the gateway runs: send nothing more to a backend",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd, func(client console.Client) (string, error) {
				return "Removed backend " + args[0] + ".\n", client.RemoveBackend(cmd.Context(), args[0], cli.Operator())
			})
		},
	}
}
