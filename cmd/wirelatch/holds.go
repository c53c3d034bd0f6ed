package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/config"
)

// An approver is an app with the flags that say where and as whom to answer.
type approver struct {
	*app
	gateway, key, caFile string
}

func holdsCommand(a *app) *cobra.Command {
	who := &approver{app: a}
	cmd := group("holds", "See and answer the actions that wait for a person",
		a.orShared(holdsListCommand(who)),
		a.orShared(holdsShowCommand(who)),
		a.orShared(holdsAnswerCommand(who, true, "approve ID", "Let a held action run")),
		a.orShared(holdsAnswerCommand(who, false, "deny ID", "Refuse a held action; the note reaches the agent")))
	cmd.PersistentFlags().StringVar(&who.key, "key", "", "sign with the Ed25519 or SSH key in this `file`")
	cmd.PersistentFlags().StringVar(&who.gateway, "gateway", "", "the console's `URL`, for a gateway on another machine; needs --key")
	cmd.PersistentFlags().StringVar(&who.caFile, "ca-file", "", "a `file` with the CA of that console's certificate")
	return cmd
}

func (a *app) client() (console.Client, error) {
	settings, err := a.settings()
	return console.Client{StateDir: settings.StateDir}, err
}

func (a *approver) client() (client console.Client, err error) {
	switch address, bad := url.Parse(a.gateway); {
	case a.gateway == "":
		client, err = a.app.client()
	case bad != nil || address.Host == "" || (address.Scheme != "https" && (address.Scheme != "http" || !config.IsLoopback(address.Hostname()))):
		err = usagef("--gateway is the console's https:// URL; http:// is only for loopback")
	case a.key == "":
		err = usagef("--gateway needs --key, with a key that a person block lists")
	default:
		client.URL = address.Scheme + "://" + address.Host
		client.Roots, err = config.ReadRoots(a.caFile)
	}
	if err == nil && a.key != "" {
		client.Key, err = cli.LoadKey(a.key)
	}
	return client, err
}

func holdsListCommand(a *approver) *cobra.Command {
	var all bool
	cmd := &cobra.Command{Use: "list", Short: "List the holds that wait for an answer", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&all, "all", false, "also those lately finished")
	return listing(cmd, func([]string) ([]approvals.Hold, error) {
		client, err := a.client()
		if err != nil {
			return nil, err
		}
		return client.Holds(cmd.Context(), all)
	}, func(holds []approvals.Hold) string { return cli.HoldTable(holds, time.Now()) })
}

func holdsShowCommand(a *approver) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show the whole of a held action", Args: cobra.ExactArgs(1)}
	return listing(cmd, func(args []string) (hold console.HoldDetail, err error) {
		client, err := a.client()
		if err != nil {
			return hold, err
		}
		if hold, err = client.Hold(cmd.Context(), args[0]); err != nil {
			err = fmt.Errorf("hold %s: %w", args[0], err)
		}
		return hold, err
	}, func(hold console.HoldDetail) string { return cli.Card(hold, time.Now()) })
}

func holdsAnswerCommand(a *approver, approve bool, use, short string) *cobra.Command {
	answer, unasked := approvals.Answer{Approve: approve}, !approve
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client()
			if err != nil {
				return err
			}
			answer.By = cli.Operator()
			hold, err := giveAnswer(cmd, client, args[0], answer, unasked)
			if err != nil {
				return fmt.Errorf("hold %s: %w", args[0], err)
			}
			return show(cmd, cli.Answered(hold, approve))
		},
	}
	cmd.Flags().StringVar(&answer.Note, "note", "", "why, for the audit log")
	if approve {
		cmd.Flags().DurationVar(&answer.For, "for", 0, "also approve the same effects for this long, such as 30m")
		cmd.Flags().BoolVarP(&unasked, "yes", "y", false, "approve without showing the card and asking")
	}
	return cmd
}

// giveAnswer first shows a card that is to be signed for, or that a person at a
// terminal may know only from a shortened line of the list.
func giveAnswer(cmd *cobra.Command, client console.Client, id string, answer approvals.Answer, unasked bool) (approvals.Hold, error) {
	if client.Key == nil && (unasked || !onTerminal()) {
		return client.Answer(cmd.Context(), id, answer)
	}
	seen, err := client.Hold(cmd.Context(), id)
	if err != nil {
		return approvals.Hold{}, err
	}
	if client.Key == nil {
		if seen.Answerable() == nil && cli.Shortens(seen.Card) && !confirms(cmd, seen, "Approve exactly this?") {
			return approvals.Hold{}, errors.New("nothing was approved; answer y, or give --yes")
		}
		return client.Answer(cmd.Context(), id, answer)
	}
	if err := seen.Answerable(); err != nil {
		return approvals.Hold{}, err
	}
	if !unasked && !confirms(cmd, seen, "Sign an approval of exactly this?") {
		return approvals.Hold{}, errors.New("nothing was signed; answer y, or give --yes")
	}
	return client.AnswerSigned(cmd.Context(), seen, answer)
}

func confirms(cmd *cobra.Command, hold console.HoldDetail, question string) bool {
	cmd.PrintErr(cli.Card(hold, time.Now()), "\n", question, " [y/N] ")
	reply, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no reply is no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(reply)))
}
