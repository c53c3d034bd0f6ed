package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/join"
	"github.com/wirelatch/wirelatch/internal/netstack"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/wireguard"
)

const joinCodeLife = 15 * time.Minute

// PeerOptions are those of `peer add`.
type PeerOptions struct {
	Agent, Name string
	Profiles    []string
	TTL         time.Duration // zero for no end

	// With neither of these, the key is made here, and may be shown as a QR code too.
	Join      bool
	PublicKey string
	QR        bool
}

// AddPeer returns the peer's configuration or join code, and writes what to do
// with it to notes. The gateway is told no private key.
func AddPeer(ctx context.Context, client console.Client, options PeerOptions, notes io.Writer) (string, error) {
	now := time.Now()
	peer := access.Peer{Name: options.Name, PeerTerms: access.PeerTerms{Agent: options.Agent, Profiles: options.Profiles, By: Operator(), Created: now}}
	if options.TTL > 0 {
		peer.Expires = now.Add(options.TTL)
	}
	machine := wireguard.Client{Key: wireguard.NewPrivateKey()}
	public := machine.Key.Public()
	if options.PublicKey != "" {
		machine.Key = wireguard.PrivateKey{}
		if err := public.UnmarshalText([]byte(options.PublicKey)); err != nil {
			return "", err
		}
	}
	if peer.PublicKey = public.String(); options.Join {
		peer.PublicKey, peer.CodeKey, peer.CodeExpires = "", public.String(), now.Add(joinCodeLife)
	}
	added, err := client.AddPeer(ctx, peer)
	if err != nil {
		return "", err
	}
	machine.Gateway, machine.Endpoint, machine.PathMTU = added.Gateway, added.WireGuard.Advertise, added.WireGuard.PathMTU
	fmt.Fprintf(notes, "Added peer %s, as agent %s. ", added.Peer.Name, added.Peer.Agent)
	if options.Join {
		machine.Address = netstack.Machine(added.Peer.Number + 1)
		fmt.Fprintf(notes, "On its machine, run `wirelatch join CODE`. This code works once, for %.0f minutes:\n", joinCodeLife.Minutes())
		return machine.Code() + "\n", nil
	}
	machine.Address = netstack.Machine(added.Peer.Number)
	fmt.Fprintf(notes, "On its machine, save this as %s, for root alone, and give it to `wg-quick up`.\n"+
		"Then run `wirelatch join` there for the CA and the environment, or fetch http://%s%s.\n", box.TunnelFile, netstack.Gateway(), box.CAPath)
	if options.QR && options.PublicKey == "" {
		picture, err := qrCode(machine.Config())
		if err != nil {
			return "", err
		}
		fmt.Fprint(notes, picture)
	}
	return machine.Config(), nil
}

// IsTerminal reports whether what is written goes to a person's screen.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A Peer is one as it is listed.
type Peer struct {
	access.Peer
	State     string       `json:"state"`
	Addresses []netip.Addr `json:"addresses"`
}

// Peers reads them all.
func Peers(s access.Store, ctx context.Context) ([]Peer, error) {
	stored, err := s.Peers(ctx)
	peers := make([]Peer, len(stored))
	for i, peer := range stored {
		address := netstack.Machine(peer.Number)
		peers[i] = Peer{peer, peer.State(), []netip.Addr{address, netstack.To6(address)}}
	}
	return peers, err
}

// PeerTable lists peers, one a line.
func PeerTable(peers []Peer) string {
	when := func(t time.Time) string {
		if t.IsZero() {
			return "never"
		}
		return moment(t)
	}
	return columns("No peers.\n", "NAME\tID\tAGENT\tPROFILES\tADDRESS\tSTATE\tEXPIRES\tLAST HANDSHAKE\tFROM", peers, func(p Peer) []string {
		return []string{p.Name, p.ID, p.Agent, cmp.Or(strings.Join(p.Profiles, ","), "-"), p.Addresses[0].String(), p.State, when(p.Expires), when(p.Seen), cmp.Or(p.SeenFrom, "-")}
	})
}

// RemovedPeer confirms a removal.
func RemovedPeer(peer access.Peer) string {
	return fmt.Sprintf("Removed peer %s of agent %s.\n", peer.Name, peer.Agent)
}

// Joined says what is left to do on a machine, whose tunnel is down if it is new.
func Joined(joined *box.Box, place join.Place, isNew bool) string {
	text := plaintext.Line(fmt.Sprintf("This machine is peer %s, as agent %s.", joined.Peer, joined.Agent)) + "\n"
	if isNew {
		text += "Send all its traffic through the gateway, which cuts off SSH from other networks:\n  sudo wg-quick up " +
			agentenv.ShellWord(filepath.Join(place.Dir, box.TunnelFile)) + "\n"
	}
	return text + "In the agent's shell:\n  . " + agentenv.ShellWord(filepath.Join(place.AgentDir, box.ShellFile)) + "\n"
}
