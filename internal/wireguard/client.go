package wireguard

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/netstack"
)

// minMTU is the least with which an interface can have an IPv6 address. The
// gateway keeps TCP's packets smaller where the path needs that.
const minMTU = 1280

// A Client is one end of a tunnel to a gateway.
type Client struct {
	Key     PrivateKey // zero if only the machine has it
	Address netip.Addr

	Gateway  PublicKey
	Endpoint string // the gateway's host and UDP port
	PathMTU  int
}

// Config is for wg-quick and the WireGuard apps. It routes everything to the gateway.
func (c Client) Config() string {
	key := "# PrivateKey = the one that belongs to the public key that you gave"
	if c.Key.bytes != nil {
		key = "PrivateKey = " + base64.StdEncoding.EncodeToString(new(c.Key.bytes())[:])
	}
	return fmt.Sprintf(`[Interface]
%s
Address = %s/32, %s/128
DNS = %s
MTU = %d

[Peer]
PublicKey = %s
Endpoint = %s
AllowedIPs = 0.0.0.0/0, ::/0
PersistentKeepalive = 25
`, key, c.Address, netstack.To6(c.Address), netstack.Gateway(), max(minMTU, c.PathMTU-Overhead), c.Gateway, c.Endpoint)
}

const codePrefix = "wlj1_"

// Code packs the client into one word, all but its PathMTU.
func (c Client) Code() string {
	body := slices.Concat(new(c.Key.bytes())[:], c.Gateway[:], c.Address.AsSlice(), []byte(c.Endpoint))
	return codePrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)))
}

// ParseCode undoes [Client.Code].
func ParseCode(code string) (Client, error) {
	const fixed = 32 + 32 + 4
	text, ours := strings.CutPrefix(strings.Join(strings.Fields(strings.TrimPrefix(code, "\ufeff")), ""), codePrefix)
	body, err := base64.RawURLEncoding.DecodeString(text)
	if end := len(body) - crc32.Size; ours && err == nil && end > fixed && bytes.Equal(body[end:], binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body[:end]))) {
		c := Client{Key: PrivateKeyOf([32]byte(body)), Gateway: PublicKey(body[32:]), Address: netip.AddrFrom4([4]byte(body[64:])), Endpoint: string(body[fixed:end])}
		// It goes into a file whose lines wg-quick runs as root.
		if regexp.MustCompile(`^[\w.:\[\]-]+$`).MatchString(c.Endpoint) {
			return c, nil
		}
	}
	return Client{}, errors.New("this is not a whole join code; copy all of the one that `wirelatch peer add AGENT --join` printed, from " + codePrefix)
}
