// Package join makes a machine a peer of a gateway.
//
// A join code is a WireGuard key that is good for one thing: to tell the gateway
// whose public key the code holds, through a tunnel inside this process, the
// public half of a key that was made here.
package join

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/atomicfile"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/netstack"
	"github.com/wirelatch/wirelatch/internal/wireguard"
)

const (
	patience = 12 * time.Second // three of WireGuard's attempts
	mtu      = 1280 - wireguard.Overhead
)

// A Request spends a code.
type Request struct {
	PublicKey wireguard.PublicKey `json:"public_key"`
}

// An Answer is the new peer's place in the tunnel.
type Answer struct {
	Address netip.Addr `json:"address"`
	PathMTU int        `json:"path_mtu"`
	Box     *box.Box   `json:"box"`
}

// A Place is where a machine keeps what it gets.
type Place struct {
	// Dir is the user's alone. AgentDir takes what holds no secret, and may be the same.
	Dir, AgentDir string
}

// Join writes the tunnel's configuration and the agent's files.
func (p Place) Join(ctx context.Context, code string) (*box.Box, error) {
	client, err := wireguard.ParseCode(code)
	if err != nil {
		return nil, err
	}
	// The code is spent only if what it buys can be kept.
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return nil, err
	}
	draft, err := atomicfile.Begin(filepath.Join(p.Dir, box.TunnelFile), 0o600, 4<<10)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()

	key := wireguard.NewPrivateKey()
	answer, err := ask(ctx, client, Request{key.Public()})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no answer from UDP %s; see that the gateway runs and that its port is open, or get a new code, since one that has expired gets no answer", client.Endpoint)
	} else if err != nil {
		return nil, err
	}
	client.Key, client.Address, client.PathMTU = key, answer.Address, answer.PathMTU
	if err := draft.Commit([]byte(client.Config())); err != nil {
		return nil, err
	}
	if err := p.install(answer.Box); err != nil {
		return nil, fmt.Errorf("%w; the machine has joined, so bring the tunnel up and run `wirelatch join` with no code", err)
	}
	return answer.Box, nil
}

// Refresh writes the agent's files again, on a machine whose tunnel is up.
func (p Place) Refresh(ctx context.Context) (*box.Box, error) {
	current, err := (&box.Box{Info: infoAddress().String()}).Current(ctx)
	if err != nil {
		if _, missing := os.Stat(filepath.Join(p.Dir, box.TunnelFile)); errors.Is(missing, os.ErrNotExist) {
			return nil, errors.New("no gateway answers through a tunnel; give the code that `wirelatch peer add AGENT --join` prints on the gateway, or bring up the tunnel that you set up yourself")
		}
		return nil, err
	}
	return current, p.install(current)
}

func infoAddress() netip.AddrPort { return netip.AddrPortFrom(netstack.Gateway(), box.InfoPort) }

func (p Place) install(joined *box.Box) error {
	text, err := json.MarshalIndent(joined, "", "  ")
	if err := errors.Join(err, os.MkdirAll(p.Dir, 0o700)); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(p.Dir, box.File), append(text, '\n'), 0o600); err != nil {
		return err
	}
	environment, err := agentenv.ForBox(joined, agentenv.BoxOptions{Dir: p.AgentDir})
	if err != nil {
		return err
	}
	return environment.Save(filepath.Join(p.AgentDir, box.ShellFile))
}

func ask(ctx context.Context, client wireguard.Client, request Request) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	tunnel, err := Connect(client)
	if err != nil {
		return answer, err
	}
	defer tunnel.Close()
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return tunnel.Dial(ctx, infoAddress()) }}
	err = box.Ask(ctx, transport, http.MethodPost, "http://"+infoAddress().String()+box.JoinPath, bytes.NewReader(body), &answer)
	if err == nil && (answer.Box == nil || !answer.Address.Is4()) {
		err = errors.New("the gateway's answer is incomplete; use the same version of wirelatch as the gateway")
	}
	return answer, err
}

// A Tunnel leads from this process to the gateway's own IPv4 address.
type Tunnel struct {
	from   netip.Addr
	socket *wireguard.Socket
	device *wireguard.Device
	stack  atomic.Pointer[netstack.Stack]
}

// Connect needs no privileges, and changes nothing on the machine.
func Connect(client wireguard.Client) (_ *Tunnel, err error) {
	endpoint, err := net.ResolveUDPAddr("udp", client.Endpoint)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{from: client.Address}
	if t.socket, err = wireguard.Listen(":0"); err != nil {
		return nil, err
	}
	if t.device, err = wireguard.Start(t.socket, client.Key, mtu, func(packet []byte) { t.stack.Load().Deliver(packet) }); err != nil {
		return nil, errors.Join(err, t.socket.Close())
	}
	stack, err := netstack.New(netstack.Options{
		Out: t.device.Out, MTU: mtu,
		Accept:  func(_, _ netip.AddrPort) func(net.Conn) { return nil },
		Resolve: func(string) (netip.Addr, bool) { return netip.Addr{}, false },
	})
	if err == nil {
		t.stack.Store(stack)
		err = t.device.Add(client.Gateway, netstack.Gateway(), netip.AddrPortFrom(endpoint.AddrPort().Addr().Unmap(), endpoint.AddrPort().Port()))
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Dial opens a TCP connection.
func (t *Tunnel) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return t.stack.Load().Dial(ctx, t.from, to)
}

// Close ends its connections.
func (t *Tunnel) Close() {
	if stack := t.stack.Load(); stack != nil {
		stack.Close()
	}
	t.device.Close()
	t.socket.Close()
}
