// Package box is what `wirelatch join` leaves on an agent's machine, and how
// that machine asks the gateway about itself through the tunnel.
//
// A box has no token: its WireGuard key is its identity.
package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
)

// Inside the tunnel the gateway has these ports on its own address, whatever
// its listeners use. None needs TLS, and any token or password will do.
const (
	InfoPort     = 80 // this package's requests
	PostgresPort = 6432
	ProxyPort    = 6480 // the proxy, and the agent's own API
)

// The files in [Dir].
const (
	File       = "box.json"
	TunnelFile = "wirelatch.conf" // for wg-quick; it holds the private key
	ShellFile  = "env.sh"
)

// The paths on [InfoPort].
const (
	InfoPath = "/box"
	JoinPath = "/join"
	CAPath   = "/ca.pem"
)

const (
	askTimeout = 10 * time.Second
	maxAnswer  = 4 << 20
)

// A Box is all that a peer needs to know of the gateway. It holds no secret.
type Box struct {
	Peer  string `json:"peer"`
	Agent string `json:"agent"`
	CA    string `json:"ca"` // in PEM

	// Hosts and ports inside the tunnel.
	Info     string `json:"info"`
	Postgres string `json:"postgres"`
	Proxy    string `json:"proxy"`

	Databases    []string               `json:"databases"` // endpoints' names
	Clusters     []Cluster              `json:"clusters"`
	Placeholders []credentials.Variable `json:"placeholders"`
	Unset        []string               `json:"unset"`
}

// A Cluster is a Kubernetes endpoint.
type Cluster struct {
	Name       string `json:"name"`
	Host       string `json:"host"`
	Namespace  string `json:"namespace"`
	Credential string `json:"credential"` // its name
}

// Dir is the user's folder for a box's files.
func Dir() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "wirelatch", "box"), err
}

// Load returns this user's box, or nil if the machine has not joined a gateway.
func Load() (*Box, error) {
	dir, err := Dir()
	if err != nil {
		return nil, nil // with no home, there is nowhere to have joined
	}
	path := filepath.Join(dir, File)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	b := new(Box)
	if err == nil {
		err = json.Unmarshal(text, b)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; remove it, and run `wirelatch join` again", path, err)
	}
	return b, nil
}

// Current asks the gateway, through the machine's tunnel, for the box as it is
// now. Success shows that the tunnel is up and that the peer is still known.
func (b *Box) Current(ctx context.Context) (*Box, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	current := new(Box)
	transport := &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return Dial(ctx, address) }}
	if err := Ask(ctx, transport, http.MethodGet, "http://"+b.Info+InfoPath, nil, current); err != nil {
		dir, _ := Dir()
		return nil, fmt.Errorf("asking the gateway through the tunnel: %w; bring it up with `sudo wg-quick up %s`, and see that `wirelatch peer list` on the gateway has this box",
			err, filepath.Join(dir, TunnelFile))
	}
	return current, nil
}

// Dial connects through the tunnel or not at all. Only the tunnel vouches for the
// gateway: while it is down, whoever is on the local network could answer in its place.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	link, from, err := findTunnel(address)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: askTimeout, LocalAddr: &net.TCPAddr{IP: from}, Control: keepTo(link)}
	return dialer.DialContext(ctx, "tcp", address)
}

// findTunnel sends nothing. It returns the tunnel's device, and this machine's address on it.
func findTunnel(address string) (device string, from net.IP, _ error) {
	down := errors.New("the tunnel is down")
	probe, err := net.Dial("udp", address)
	if err != nil {
		return "", nil, down
	}
	defer probe.Close()
	from, to := probe.LocalAddr().(*net.UDPAddr).IP, probe.RemoteAddr().(*net.UDPAddr).IP
	if tunnel := net.CIDRMask(16, 32); !from.Mask(tunnel).Equal(to.Mask(tunnel)) { // such as another VPN's
		return "", nil, down
	}
	links, err := net.Interfaces()
	for _, link := range links {
		if link.Flags&(net.FlagPointToPoint|net.FlagLoopback) == 0 {
			continue
		}
		own, _ := link.Addrs() // one that has just gone has none
		if slices.ContainsFunc(own, func(a net.Addr) bool {
			network, ok := a.(*net.IPNet)
			return ok && network.IP.Equal(from)
		}) {
			return link.Name, from, nil
		}
	}
	return "", nil, cmp.Or(err, down)
}

// Ask makes one request to [InfoPort], and decodes the JSON that comes back.
func Ask[T any](ctx context.Context, transport http.RoundTripper, method, url string, body io.Reader, answer *T) error {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the gateway says %.300q", strings.TrimSpace(string(text)))
	}
	return json.Unmarshal(text, answer)
}
