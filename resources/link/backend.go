package link

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
)

// A Gateway is the backend's end of a link.
type Gateway struct {
	key     ed25519.PublicKey
	binding binding
	mux     *yamux.Session
}

// A Handler carries out orders.
type Handler interface {
	// Carry returns the JSON of a verified order's result. The gateway is told
	// of an error only if it is a [*resources.Error].
	Carry(ctx context.Context, order Order, local resources.Order) ([]byte, error)

	// Refused hears of a stream whose order was not the gateway's, or not fresh.
	Refused(ctx context.Context, why error)
}

// Greet turns a connection to a gateway's proxy into a link, if the gateway has the key.
func Greet(ctx context.Context, conn net.Conn, key ed25519.PublicKey, identity *credentials.Identity, hello Hello) (*Gateway, error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(greetingTimeout)), upgrade(conn)); err != nil {
		return nil, err
	}
	secured := tls.Client(conn, &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*identity.Certificate()},
		InsecureSkipVerify: true, //nolint:gosec // the key is pinned instead
		VerifyConnection: func(state tls.ConnectionState) error {
			if !key.Equal(peerKey(state)) {
				return errors.New("what answers there is not the gateway that this backend joined; if that was set up anew, remove this backend's configuration and join again")
			}
			return nil
		},
	})
	if err := writeJSON(secured, kindHello, hello); err != nil {
		return nil, err
	}
	objection, err := expectFrame(secured, kindWelcome, maxGreeting)
	if err != nil {
		return nil, err
	}
	if len(objection) > 0 {
		return nil, fmt.Errorf("%w%s", ErrRefused, strings.TrimPrefix(string(objection), ErrRefused.Error()))
	}
	g := &Gateway{key: key}
	g.binding, err = bindingOf(secured)
	if err := errors.Join(err, conn.SetDeadline(time.Time{})); err != nil {
		return nil, err
	}
	g.mux, err = yamux.Server(secured, muxSettings())
	return g, err
}

func upgrade(conn net.Conn) error {
	if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: wirelatch\r\nConnection: Upgrade\r\nUpgrade: "+Protocol+"\r\n\r\n"); err != nil {
		return err
	}
	// Nothing is read ahead, since in TLS the client speaks first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxGreeting)), nil)
	if err != nil {
		return fmt.Errorf("no gateway's proxy answers there: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("it answered with status %d; check that this is a gateway's proxy, with the same version of wirelatch", response.StatusCode)
	}
	return nil
}

// Serve carries out orders until ctx or the link ends, and returns why once the last is over.
func (g *Gateway) Serve(ctx context.Context, handler Handler) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer g.mux.Close()
	for last := uint32(0); ; {
		stream, err := g.mux.AcceptStreamWithContext(ctx)
		if err != nil {
			return err
		}
		if stream.StreamID() <= last {
			err := errors.New("a stream's number was used again, so its order may be a replay")
			handler.Refused(ctx, err)
			return err
		}
		last = stream.StreamID()
		running.Go(func() {
			defer stream.Close()
			result, err := g.serve(ctx, stream, handler)
			if err == nil && writeFrame(stream, kindResult, result) == nil {
				return
			}
			failure, ok := errors.AsType[*resources.Error](err)
			if !ok {
				failure = &resources.Error{Status: http.StatusBadGateway, Message: "the backend failed, and its log says why", Hint: "Check whether a change went through before you retry it."}
			}
			_ = writeJSON(stream, kindFailure, failure) // there is nobody else to tell
		})
	}
}

// Busy reports whether the gateway has yet to take the result of an order.
func (g *Gateway) Busy() bool { return !g.mux.IsClosed() && g.mux.NumStreams() > 0 }

func (g *Gateway) serve(ctx context.Context, stream *yamux.Stream, handler Handler) ([]byte, error) {
	signed, err := expectFrame(stream, kindOrder, maxFrame)
	if err != nil {
		return nil, err
	}
	var order Order
	signature, encoded := signed[:min(len(signed), ed25519.SignatureSize)], signed[min(len(signed), ed25519.SignatureSize):]
	if !ed25519.Verify(g.key, g.binding.message(stream.StreamID(), encoded), signature) || json.Unmarshal(encoded, &order) != nil {
		err := resources.Fail(http.StatusBadGateway, "Tell the operator.", "the backend refused an order that the gateway had not signed for this connection and stream")
		handler.Refused(ctx, err)
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := &talk{ctx: ctx, stream: stream, answers: make(chan []byte), order: order, unread: order.BodySize, hash: sha256.New()}
	go func() { cancel(fmt.Errorf("the gateway no longer waits for it: %w", t.listen())) }()
	return handler.Carry(ctx, order, resources.Order{Agent: order.Agent, AuditID: order.AuditID, Endpoint: order.Endpoint, Body: t, Ask: t.ask})
}

// A talk is the backend's side of one stream.
type talk struct {
	ctx     context.Context
	stream  *yamux.Stream
	turn    sync.Mutex
	answers chan []byte

	order  Order
	chunk  []byte // of the body, fetched and not yet read
	unread int64  // and not yet fetched
	hash   hash.Hash
	broken error
}

func (t *talk) listen() error {
	for {
		payload, err := expectFrame(t.stream, kindAnswer, maxFrame)
		if err != nil {
			return err
		}
		select {
		case t.answers <- payload:
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
	}
}

func (t *talk) request(k kind, payload []byte) ([]byte, error) {
	t.turn.Lock()
	defer t.turn.Unlock()
	if err := writeFrame(t.stream, k, payload); err != nil {
		return nil, err
	}
	select {
	case answer := <-t.answers:
		return answer, nil
	case <-t.ctx.Done():
		return nil, context.Cause(t.ctx)
	}
}

func (t *talk) ask(_ context.Context, question resources.Question) (sights []policy.Sight, err error) {
	payload, err := json.Marshal(question)
	if err == nil {
		payload, err = t.request(kindQuestion, payload)
	}
	if err == nil {
		err = json.Unmarshal(payload, &sights)
	}
	return sights, err
}

// Read gives the body, but its last part only if the whole is what was signed.
func (t *talk) Read(p []byte) (int, error) {
	if len(t.chunk) == 0 && t.broken == nil {
		t.broken = t.fetch()
	}
	if t.broken != nil {
		return 0, t.broken
	}
	n := copy(p, t.chunk)
	t.chunk = t.chunk[n:]
	return n, nil
}

func (t *talk) fetch() (err error) {
	if t.unread == 0 {
		return io.EOF
	}
	if t.chunk, err = t.request(kindMore, nil); err != nil {
		return err
	}
	t.hash.Write(t.chunk)
	t.unread -= int64(len(t.chunk))
	if len(t.chunk) == 0 || t.unread < 0 || (t.unread == 0 && hex.EncodeToString(t.hash.Sum(nil)) != t.order.BodySHA256) {
		return errors.New("the content is not what the gateway signed")
	}
	return nil
}
