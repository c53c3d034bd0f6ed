package config

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const (
	wireGuardBlock = "wireguard"

	// Every IPv6 path, and nearly every other, carries packets of minPathMTU.
	minPathMTU, maxPathMTU = 1280, 9216
)

// WireGuard is the block of that name inside gateway, and zero without one.
type WireGuard struct {
	// Listen is a UDP address, and Advertise the host and port that peers dial.
	Listen, Advertise string

	// PathMTU is the largest packet that passes between peers and the gateway.
	PathMTU int
}

// decodeWireGuard takes its block out of the gateway's.
func decodeWireGuard(outer *block, advertise string) (settings WireGuard) {
	at := slices.IndexFunc(outer.Body.Blocks, func(inner *hclsyntax.Block) bool { return inner.Type == wireGuardBlock })
	if at < 0 {
		return settings
	}
	b := &block{Block: outer.Body.Blocks[at], loader: outer.loader, file: outer.file}
	outer.Body.Blocks = slices.Delete(outer.Body.Blocks, at, at+1)
	defer decodeWireGuard(outer, advertise) // to report a second one
	if !b.declare(b, blockType{name: wireGuardBlock, decode: func(*block) {}}) {
		return settings
	}
	defer b.rejectUnread()

	settings.Listen = b.listenAddress("listen", ":51820")
	host, port, _ := net.SplitHostPort(settings.Listen)
	if isUnspecified(host) {
		host = ""
	}
	stated := b.text("advertise", "")
	if statedHost, statedPort, err := net.SplitHostPort(stated); err == nil {
		host, port = statedHost, statedPort
	} else {
		host = cmp.Or(strings.Trim(stated, "[]"), advertise, host)
	}
	if settings.Advertise = net.JoinHostPort(host, port); !validHostName(host) || (b.has("advertise") && !validPort(port)) {
		b.fail(b.at("advertise"), `wireguard needs advertise = "gateway.example.com", the host that peers dial, with a port if it differs from listen's`)
	}
	mtu := b.count("path_mtu", minPathMTU)
	if mtu < minPathMTU || mtu > maxPathMTU {
		b.fail(b.at("path_mtu"), "path_mtu is from %d to %d bytes", minPathMTU, maxPathMTU)
	}
	settings.PathMTU = int(mtu)
	return settings
}

// WireGuardSpec describes the one block that is inside another, and so not in [Schema].
func WireGuardSpec() *BlockSpec {
	l := newLoader()
	l.probed = &BlockSpec{Type: wireGuardBlock}
	_, _ = l.load([]File{{Text: "gateway {\n wireguard {}\n}"}}) // it lacks what is required
	l.probed.Type = "gateway { wireguard }"
	return l.probed
}
