package scrub

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

const (
	compressedFlag = 1

	// maxInflated bounds a compressed message, whose new length must be known
	// before any of it is sent. It is four times what gRPC clients accept by default.
	maxInflated = 16 << 20
)

// A framing says how a stream's messages begin: with a length in four bytes.
type framing struct {
	flags   int  // how many bytes come before the length
	counted bool // the length includes itself
}

// framingOf knows the binary streams that do not end their messages with a newline.
func framingOf(header http.Header) (framing, bool) {
	switch base, _, _ := strings.Cut(mediaType(header), "+"); base {
	case "application/grpc", "application/grpc-web", "application/connect":
		return framing{flags: 1}, true
	case "application/vnd.amazon.eventstream":
		return framing{counted: true}, true
	case "application/vnd.kubernetes.protobuf":
		return framing{}, strings.Contains(header.Get("Content-Type"), "stream=watch")
	}
	return framing{}, false
}

// messages scrubs each message at its own length, which keeps protobuf valid.
// A compressed one is passed on uncompressed, as any gRPC message may be.
func (s *Set) messages(response *http.Response, content io.Reader, framing framing, budget Budget) io.Reader {
	if response.ContentLength >= 0 {
		// It is no stream, and may be a file that the agent had served under this type.
		content = s.reader(content, fitted)
	}
	inflate := codings[cmp.Or(response.Header.Get("Grpc-Encoding"), response.Header.Get("Connect-Content-Encoding"))]
	if inflate != nil {
		setLength(response, -1)
	}
	var (
		source    = bufio.NewReader(content)
		current   = message{set: s, size: fitted}
		room      = Share{Budget: budget}
		remaining int
		piece     []byte
	)
	return &pieceReader{next: func([]byte) ([]byte, error) {
		piece = piece[:0]
		if remaining == 0 {
			piece = slices.Grow(piece, 5)[:framing.flags+4]
			if _, err := io.ReadFull(source, piece); err != nil {
				return nil, err
			}
			length := binary.BigEndian.Uint32(piece[framing.flags:])
			if framing.flags > 0 && piece[0]&compressedFlag != 0 {
				return s.inflated(piece[0], io.LimitReader(source, int64(length)), inflate, &room)
			}
			if remaining = int(length); framing.counted {
				remaining = max(0, remaining-4)
			}
		}
		n := min(remaining, pieceSize)
		remaining -= n
		clean, err := current.read(source, n, remaining == 0)
		piece = append(piece, clean...)
		return piece, err
	}}
}

func (s *Set) inflated(flags byte, compressed io.Reader, inflate coding, room *Share) ([]byte, error) {
	if inflate == nil {
		return nil, fmt.Errorf("%w: a message's compression cannot be searched for secrets; use gzip or none", ErrWithheld)
	}
	plain, err := room.readAll(io.LimitReader(decode(compressed, []coding{inflate}), maxInflated+1))
	if err != nil {
		return nil, err
	}
	if len(plain) > maxInflated {
		return nil, fmt.Errorf("%w: a compressed message is over %d MiB; turn compression off", ErrWithheld, maxInflated>>20)
	}
	if _, err := io.Copy(io.Discard, compressed); err != nil {
		return nil, err
	}
	plain, _ = s.replace(plain, fitted, true)
	return append(binary.BigEndian.AppendUint32([]byte{flags &^ compressedFlag}, uint32(len(plain))), plain...), nil //nolint:gosec // at most maxInflated
}
