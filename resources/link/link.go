// Package link joins a gateway to a backend on another machine.
//
// The backend dials the gateway's proxy, and the two speak TLS 1.3, each known
// by its Ed25519 key. The gateway then opens a stream for each order. It signs
// the order together with the TLS session and the stream's number, which only
// grows, so that an order is good for one stream of one connection.
package link

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// Protocol is what a backend asks the proxy to upgrade to, and the version of all that follows.
const Protocol = "wirelatch-backend-1"

const (
	greetingTimeout = 15 * time.Second
	maxGreeting     = 4 << 10
	maxFrame        = 32 << 20
	chunkBytes      = 1 << 20
)

// A kind is the first byte of a frame. Its length and its payload follow.
type kind byte

const (
	kindHello   kind = iota + 1 // from the backend: a [Hello]
	kindWelcome                 // from the gateway: why not, or nothing

	// On a stream the gateway sends an order, and answers each frame of the
	// backend's up to the result or failure. Closing the stream cancels.
	kindOrder
	kindQuestion
	kindMore // of the body
	kindAnswer
	kindResult
	kindFailure
)

// A Hello is how a backend introduces itself.
type Hello struct {
	Name       string `json:"name"`
	Invitation string `json:"invitation,omitempty"` // the first time
}

// An Order is what the gateway signs.
type Order struct {
	Operation  string          `json:"operation"`
	Arguments  json.RawMessage `json:"arguments"`
	Agent      string          `json:"agent"`
	AuditID    string          `json:"audit_id"`
	Endpoint   string          `json:"endpoint"`
	BodySize   int64           `json:"body_size,omitempty"`
	BodySHA256 string          `json:"body_sha256,omitempty"`
}

func writeFrame(w io.Writer, k kind, payload []byte) error {
	if len(payload) > maxFrame {
		return fmt.Errorf("a message of %d bytes is too large for a backend's link", len(payload))
	}
	frame := binary.BigEndian.AppendUint32(append(make([]byte, 0, 5+len(payload)), byte(k)), uint32(len(payload))) //nolint:gosec // checked above
	_, err := w.Write(append(frame, payload...))
	return err
}

func writeJSON[T any](w io.Writer, k kind, value T) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFrame(w, k, payload)
}

func readFrame(r io.Reader, limit uint32) (kind, []byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if size > limit {
		return 0, nil, errGarbled
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return kind(head[0]), payload, err
}

func expectFrame(r io.Reader, want kind, limit uint32) ([]byte, error) {
	k, payload, err := readFrame(r, limit)
	if err == nil && k != want {
		err = errGarbled
	}
	return payload, err
}

var errGarbled = errors.New("the other side does not keep to the protocol; use the same version of wirelatch on both")

func peerKey(state tls.ConnectionState) ed25519.PublicKey {
	if len(state.PeerCertificates) == 0 {
		return nil
	}
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return key
}

// A binding is known only to the two ends of one TLS session.
type binding []byte

func bindingOf(conn *tls.Conn) (binding, error) {
	state := conn.ConnectionState()
	return state.ExportKeyingMaterial("EXPORTER-"+Protocol, nil, 32)
}

// message is what is signed for an order on a stream.
func (b binding) message(stream uint32, order []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append([]byte(Protocol+" order\x00"), b...), stream), order...)
}

// muxSettings notice within half a minute that a laptop has gone to sleep.
func muxSettings() *yamux.Config {
	settings := yamux.DefaultConfig()
	settings.KeepAliveInterval, settings.ConnectionWriteTimeout = 10*time.Second, 20*time.Second
	settings.MaxStreamWindowSize, settings.LogOutput = chunkBytes, io.Discard
	return settings
}
