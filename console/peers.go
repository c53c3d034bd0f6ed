package console

import (
	"context"
	"net/http"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/wireguard"
)

// An AddedPeer comes with the settings that the gateway runs with.
type AddedPeer struct {
	Peer      access.Peer         `json:"peer"`
	WireGuard config.WireGuard    `json:"wireguard"`
	Gateway   wireguard.PublicKey `json:"gateway"`
}

// A namedChange adds or removes a peer or a backend.
type namedChange struct {
	Name string `json:"name"`
	By   string `json:"by"`
}

func servePeers(mux *http.ServeMux, gate *gateway.Gate) {
	mux.Handle("POST /peers", accept(func(r *http.Request, asked access.Peer) (AddedPeer, error) {
		peer, err := gate.AddPeer(r.Context(), asked)
		if err != nil {
			return AddedPeer{}, err
		}
		key, err := credentials.LoadWireGuardKey(gate.Access.Keys)
		return AddedPeer{peer, gate.Config().Gateway.WireGuard, wireguard.PrivateKeyOf(key).Public()}, err
	}))
	mux.Handle("POST /peers/remove", accept(func(r *http.Request, asked namedChange) (access.Peer, error) {
		return gate.RemovePeer(r.Context(), asked.Name, asked.By)
	}))
}

// AddPeer is [gateway.Gate.AddPeer].
func (c Client) AddPeer(ctx context.Context, peer access.Peer) (AddedPeer, error) {
	return post[AddedPeer](ctx, c, "/peers", peer)
}

// RemovePeer is [gateway.Gate.RemovePeer].
func (c Client) RemovePeer(ctx context.Context, name, by string) (access.Peer, error) {
	return post[access.Peer](ctx, c, "/peers/remove", namedChange{name, by})
}
