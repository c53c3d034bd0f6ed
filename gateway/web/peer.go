package web

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/replay"
)

// accessDenied is the TLS alert, since a peer's client cannot read a refused CONNECT.
const accessDenied = "\x15\x03\x03\x00\x02\x02\x31"

// A dialled is a peer's connection to a host, made to look like a CONNECT to
// it, so that it takes exactly the path of one.
type dialled struct {
	replay.Conn
	plain    bool
	answered atomic.Bool
}

// asProxyClient returns what the proxy should read from a peer.
func asProxyClient(cfg *config.Config, peer *gateway.PeerConn) net.Conn {
	if peer.Own {
		return peer
	}
	return &dialled{
		Conn:  replay.Conn{Conn: peer, Ahead: fmt.Appendf(nil, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", peer.Host.Address())},
		plain: cfg.Route(peer.Host) == nil && peer.Alias == config.Host{},
	}
}

// Write keeps the answer to the CONNECT from a client that never sent one.
func (d *dialled) Write(p []byte) (int, error) {
	switch {
	case d.answered.Swap(true):
	case string(p) == established:
		return len(p), nil
	case !d.plain:
		_, err := d.Conn.Write([]byte(accessDenied))
		return len(p), err
	}
	return d.Conn.Write(p)
}

// destination is the host that a request in the tunnel is for. One that names a
// cluster's real server, and nothing else, is readdressed to its alias.
func (t *tunnel) destination(r *http.Request) config.Host {
	if t.alias == (config.Host{}) || t.host.Plain || agreement(r, t.host) != nil {
		return t.host
	}
	r.Host, r.TLS = authority(t.alias), nil
	return t.alias
}
