package main

import (
	"cmp"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/join"
)

func peerCommand(a *app) *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the peers, and when each was last heard from", Args: cobra.NoArgs}
	listing(list, func([]string) ([]cli.Peer, error) { return stored(a, list, cli.Peers) }, cli.PeerTable)
	return group("peer", "Let agents' machines in through WireGuard", peerAddCommand(a), list, peerRemoveCommand(a))
}

func peerAddCommand(a *app) *cobra.Command {
	var options cli.PeerOptions
	cmd := &cobra.Command{
		Use:     "add AGENT",
		Short:   "Add a machine, and print its wg-quick configuration or a join code",
		Example: "  wirelatch peer add coder --name devbox --join\n  (umask 077; wirelatch peer add coder > wirelatch.conf)",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			switch {
			case flags.Changed("public-key") && options.PublicKey == "":
				return usagef("--public-key is empty")
			case options.Join && options.PublicKey != "", options.QR && (options.Join || options.PublicKey != ""):
				return usagef("give only one of --join, --public-key and --qr")
			}
			// The QR code holds the private key, which must not end up in a log.
			if !flags.Changed("qr") {
				options.QR = cli.IsTerminal(cmd.OutOrStdout()) && cli.IsTerminal(cmd.ErrOrStderr())
			}
			options.Agent = args[0]
			return a.operate(cmd, func(client console.Client) (string, error) {
				return cli.AddPeer(cmd.Context(), client, options, cmd.ErrOrStderr())
			})
		},
	}
	cmd.Flags().StringVar(&options.Name, "name", "", "what to call the machine")
	cmd.Flags().BoolVar(&options.Join, "join", false, "print a one-time code for wirelatch join, so that the machine makes its own key")
	cmd.Flags().StringVar(&options.PublicKey, "public-key", "", "the `key` of a machine that has made its own")
	cmd.Flags().BoolVar(&options.QR, "qr", false, "also show the configuration as a QR code (default on a terminal)")
	addScopeFlags(cmd, "peer", &options.TTL, &options.Profiles)
	return cmd
}

func peerRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME|ID",
		Short: "Refuse a machine from now on, and end its connections",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd, func(client console.Client) (string, error) {
				peer, err := client.RemovePeer(cmd.Context(), args[0], cli.Operator())
				return cli.RemovedPeer(peer), err
			})
		},
	}
}

func joinCommand(*app) *cobra.Command {
	var agentDir string
	cmd := &cobra.Command{
		Use:   "join [CODE | -]",
		Short: "Make this machine a peer of a gateway",
		Long: "Make this machine a peer, with a code from `wirelatch peer add AGENT --join`; - reads it from standard input.\n" +
			"With no code, and the tunnel up, fetch the CA and the agent's environment again.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			const longestCode = 4096
			dir, err := box.Dir()
			if err != nil {
				return err
			}
			place := join.Place{Dir: dir}
			if place.AgentDir, err = filepath.Abs(cmp.Or(agentDir, dir)); err != nil {
				return err
			}
			var joined *box.Box
			switch {
			case len(args) == 0:
				joined, err = place.Refresh(cmd.Context())
			case args[0] != "-":
				joined, err = place.Join(cmd.Context(), args[0])
			default:
				var code []byte
				if code, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), longestCode)); err == nil {
					joined, err = place.Join(cmd.Context(), string(code))
				}
			}
			if err != nil {
				return err
			}
			return show(cmd, cli.Joined(joined, place, len(args) > 0))
		},
	}
	cmd.Flags().StringVar(&agentDir, "dir", "", "a `folder` for the CA and the environment, if the agent runs as another user")
	return cmd
}
