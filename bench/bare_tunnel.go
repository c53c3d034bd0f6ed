package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/wirelatch/wirelatch/internal/testnet"
	"github.com/wirelatch/wirelatch/internal/wireguard"
)

const (
	bareServer, bareClient = "198.51.100.1", "198.51.100.2"
	barePort               = "51999"

	// serveBare has a /run of its own, for the socket by which wg reaches wireguard-go.
	serveBare = `mount -t tmpfs tmpfs /run
(until wg setconf bare bare.conf; do sleep 0.05; done; ip link set bare up; ip address add "$2/30" dev bare) &
exec "$1" --foreground bare`
)

// startBareTunnel ends the same client's tunnel in wireguard-go and the kernel, with
// no proxy before the database. That is what the tunnel costs before anything is read.
func (b *bench) startBareTunnel(ctx context.Context, s site) (remoteWay, error) {
	var key [32]byte
	rand.Read(key[:])
	client := wireguard.Client{
		Key: wireguard.NewPrivateKey(), Address: netip.MustParseAddr(bareClient), PathMTU: 1500,
		Gateway: wireguard.PrivateKeyOf(key).Public(), Endpoint: net.JoinHostPort(testnet.Host4, barePort),
	}
	dir, err := b.tempDir(map[string]string{"bare.conf": fmt.Sprintf("[Interface]\nPrivateKey = %s\nListenPort = %s\n[Peer]\nPublicKey = %s\nAllowedIPs = %s\n",
		base64.StdEncoding.EncodeToString(key[:]), barePort, client.Key.Public(), bareClient)})
	if err != nil {
		return remoteWay{}, err
	}
	server := exec.CommandContext(ctx, "unshare", "--mount", "sh", "-ec", serveBare, "sh", s.wireguardGo, bareServer)
	server.Dir = dir
	if _, err := b.startProcess(server, filepath.Join(dir, "log"), net.JoinHostPort(bareServer, strconv.Itoa(s.db.Port))); err != nil {
		return remoteWay{}, err
	}
	at, err := b.startMachine(ctx, client.Config(), s.wireguardGo)
	return remoteWay{databaseWay: databaseWay{name: "no proxy", url: strings.Replace(s.db.direct.url, "127.0.0.1", bareServer, 1)}, at: at}, err
}
