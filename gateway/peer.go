package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/replay"
	"github.com/wirelatch/wirelatch/policy"
)

var (
	errPeerRemoved = errors.New("this machine has been removed as a peer")
	errPeerExpired = errors.New("this machine's time as a peer has run out")
)

// A PeerConn has come through the tunnel, so its agent is known already. A
// protocol's listener yields these among its own connections.
type PeerConn struct {
	net.Conn
	Identity *Identity

	// Host is what the peer dialled, and Own is set if that is the gateway itself.
	Host config.Host
	Own  bool

	// Alias is the endpoint's name for Host, if that is a cluster's real server.
	Alias config.Host
}

// CloseWrite is that of the connection underneath.
func (c *PeerConn) CloseWrite() error { return replay.CloseWrite(c.Conn) }

// PeerIdentity is who a peer is, when it connects from the client address.
func PeerIdentity(peer access.Peer, client string) *Identity {
	never := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	return &Identity{Agent: peer.Agent, TokenID: peer.ID, Peer: true, Expires: cmp.Or(peer.Expires, never), Client: client, Profiles: peer.Profiles}
}

func peersByID(peers []access.Peer) map[string]access.Peer {
	byID := map[string]access.Peer{}
	for _, peer := range peers {
		byID[peer.ID] = peer
	}
	return byID
}

// withdrawn says why the identity's token or key no longer counts, if so.
func (s *standing) withdrawn(id *Identity) error {
	if id.Peer && s.peers[id.TokenID].PublicKey == "" {
		return errPeerRemoved
	}
	if id.keyID != "" && !s.signer.Accepts(id.keyID) {
		return errKeyRetired
	}
	return s.revoked.check(id.TokenID)
}

// Peers lists those in force, in no order. [Gate.Changed] tells of a change.
func (g *Gate) Peers() []access.Peer { return slices.Collect(maps.Values(g.standing.Load().peers)) }

// AddPeer stores a peer that has a public key or a join code's.
func (g *Gate) AddPeer(ctx context.Context, peer access.Peer) (_ access.Peer, err error) {
	cfg := g.Config()
	if cfg.Gateway.WireGuard.Listen == "" {
		return peer, errors.New("the gateway has no tunnel; put a wireguard block inside its gateway block, and restart it")
	}
	if err := cmp.Or(knownAgent(cfg, peer.Agent), cfg.CheckProfiles(peer.Profiles)); err != nil {
		return peer, err
	}
	return g.changePeer(ctx, "peer-added", peer.By, func(ctx context.Context) (access.Peer, error) { return g.Access.AddPeer(ctx, peer) })
}

// JoinPeer spends a join code on a machine's own key.
func (g *Gate) JoinPeer(ctx context.Context, id, key string) (access.Peer, error) {
	return g.changePeer(ctx, "peer-joined", id, func(ctx context.Context) (access.Peer, error) { return g.Access.JoinPeer(ctx, id, key) })
}

// RemovePeer refuses the peer from now on, and ends its connections.
func (g *Gate) RemovePeer(ctx context.Context, name, by string) (access.Peer, error) {
	return g.changePeer(ctx, "peer-removed", by, func(ctx context.Context) (access.Peer, error) { return g.Access.RemovePeer(ctx, name) })
}

func (g *Gate) changePeer(ctx context.Context, event, by string, write func(context.Context) (access.Peer, error)) (peer access.Peer, err error) {
	err = g.change(ctx, func(ctx context.Context) (err error) {
		peer, err = write(ctx)
		return err
	})
	if err == nil {
		g.Note(context.WithoutCancel(ctx), event, by, fmt.Sprintf("%s (%s) of %s, key %s", peer.Name, peer.ID, peer.Agent, cmp.Or(peer.PublicKey, "to come")))
	}
	return peer, err
}

// RecordRefusal puts on record something that led to no endpoint, and whose
// sender was told no more than that.
func (g *Gate) RecordRefusal(ctx context.Context, id *Identity, protocol, text string, why error) {
	r := &Request{Identity: id, Protocol: protocol, Action: policy.Action{Text: text, Problem: why}}
	if _, err := g.record(ctx, r, new(g.decide(r))); err != nil {
		g.Log.Error("a refusal was not recorded", "agent", id.Agent, "error", err)
	}
}

// ClusterServer is the real address of a Kubernetes endpoint.
func (g *Gate) ClusterServer(ctx context.Context, endpoint *config.Endpoint) (*url.URL, error) {
	cluster, err := g.openKubeconfig(ctx, endpoint)
	if err != nil || cluster == nil {
		return endpoint.Kubernetes.Server, err
	}
	return cluster.Server, nil
}
