package scrub

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/gobwas/ws"
)

// A connection is an upgraded one, scrubbed on its way to the agent.
type connection struct {
	io.Reader
	io.WriteCloser
}

// CloseWrite passes on the end of the agent's input.
func (c connection) CloseWrite() error {
	if half, ok := c.WriteCloser.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return http.ErrNotSupported
}

func (s *Set) upgraded(response *http.Response) (io.ReadCloser, error) {
	upstream, ok := response.Body.(io.ReadWriteCloser)
	switch {
	case !ok:
		return nil, fmt.Errorf("%w: it switches to no protocol", ErrWithheld)
	case strings.EqualFold(response.Header.Get("Upgrade"), "websocket"):
		return connection{s.webSocket(upstream), upstream}, nil
	default:
		return connection{s.opaque(upstream), upstream}, nil
	}
}

// webSocket scrubs each message. It may move the borders between a message's
// frames, as RFC 6455 lets an intermediary do where there is no extension.
func (s *Set) webSocket(upstream io.Reader) io.Reader {
	var (
		source  = bufio.NewReader(upstream)
		data    = message{set: s}
		control = message{set: s, size: fitted}
		frame   ws.Header // its Length counts down
		piece   bytes.Buffer
	)
	return &pieceReader{next: func([]byte) (_ []byte, err error) {
		if frame.Length == 0 {
			if frame, err = ws.ReadHeader(source); err != nil {
				return nil, err
			}
			if err := ws.CheckHeader(frame, ws.StateClientSide); err != nil && !errors.Is(err, ws.ErrProtocolContinuationUnexpected) {
				return nil, fmt.Errorf("%w: %w", ErrWithheld, err)
			}
		}
		current := &data
		switch {
		case frame.OpCode.IsControl():
			current = &control
		case frame.OpCode != ws.OpContinuation:
			data.size = sizing(frame.OpCode == ws.OpText)
		}
		n := min(frame.Length, pieceSize)
		frame.Length -= n
		last := frame.Fin && frame.Length == 0
		clean, err := current.read(source, int(n), last)
		if err != nil {
			return nil, err
		}
		piece.Reset()
		err = ws.WriteFrame(&piece, ws.NewFrame(frame.OpCode, last, clean))
		frame.OpCode = ws.OpContinuation
		return piece.Bytes(), err
	}}
}

// opaque scrubs a protocol whose messages it cannot tell apart, such as SPDY.
// Holding anything back could stall that for good, so of a secret that comes in
// several reads only the last piece is replaced.
func (s *Set) opaque(upstream io.Reader) io.Reader {
	recent := window{set: s}
	return &pieceReader{next: func(space []byte) ([]byte, error) {
		n, err := upstream.Read(space)
		clean, _ := s.replace(recent.slide(space[:n]), fitted, true)
		return clean[len(clean)-n:], err
	}}
}
