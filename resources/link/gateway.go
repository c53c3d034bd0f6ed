package link

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/resources"
)

// A Backend is the gateway's end of a link.
type Backend struct {
	Name string
	Key  ed25519.PublicKey

	identity *credentials.Identity
	binding  binding
	mux      *yamux.Session
	opening  sync.Mutex // so that streams arrive in the order of their numbers
}

// Accept greets a backend that has dialled in. It has proved that it holds the
// key that admit is given. What admit objects, the backend is told.
func Accept(ctx context.Context, conn net.Conn, identity *credentials.Identity, admit func(Hello, ed25519.PublicKey) error) (*Backend, error) {
	secured := tls.Server(conn, &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*identity.Certificate()},
		ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
	})
	if err := errors.Join(conn.SetDeadline(time.Now().Add(greetingTimeout)), secured.HandshakeContext(ctx)); err != nil {
		return nil, err
	}
	payload, err := expectFrame(secured, kindHello, maxGreeting)
	if err != nil {
		return nil, err
	}
	var hello Hello
	b := &Backend{identity: identity, Key: peerKey(secured.ConnectionState())}
	if json.Unmarshal(payload, &hello) != nil || b.Key == nil {
		return nil, errGarbled
	}
	if err := admit(hello, b.Key); errors.Is(err, ErrRefused) {
		return nil, errors.Join(err, writeFrame(secured, kindWelcome, []byte(err.Error())))
	} else if err != nil {
		return nil, err
	}
	b.Name = hello.Name
	b.binding, err = bindingOf(secured)
	if err := errors.Join(err, writeFrame(secured, kindWelcome, nil), conn.SetDeadline(time.Time{})); err != nil {
		return nil, err
	}
	b.mux, err = yamux.Client(secured, muxSettings())
	return b, err
}

// ErrRefused is in an objection that dialling again cannot mend. A backend is told of no other.
var ErrRefused = errors.New("the gateway refused this backend")

// Gone is closed when the link is.
func (b *Backend) Gone() <-chan struct{} { return b.mux.CloseChan() }

// Close ends the link, and with it every order that is under way.
func (b *Backend) Close() error { return b.mux.Close() }

// Send has the backend carry out an order, of which local gives the body and
// the answers to questions. It returns the result's JSON.
func (b *Backend) Send(ctx context.Context, order Order, local resources.Order) ([]byte, error) {
	encoded, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}
	b.opening.Lock()
	stream, err := b.mux.OpenStream()
	b.opening.Unlock()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })() // it cannot fail
	signature := b.identity.Sign(b.binding.message(stream.StreamID(), encoded))
	if err := writeFrame(stream, kindOrder, append(signature, encoded...)); err != nil {
		return nil, err
	}
	return attend(ctx, stream, local)
}

// attend answers the backend until it is done.
func attend(ctx context.Context, stream io.ReadWriter, local resources.Order) ([]byte, error) {
	for ctx.Err() == nil {
		k, payload, err := readFrame(stream, maxFrame)
		if err != nil {
			return nil, err
		}
		switch k {
		case kindResult:
			return payload, nil
		case kindFailure:
			failure := new(resources.Error)
			if json.Unmarshal(payload, failure) != nil || failure.Status < 400 || failure.Status > 599 {
				return nil, errGarbled
			}
			return nil, failure
		case kindMore:
			payload, err = io.ReadAll(io.LimitReader(local.Body, chunkBytes))
		case kindQuestion:
			payload, err = answer(ctx, payload, local)
		default:
			err = errGarbled
		}
		if err == nil {
			err = writeFrame(stream, kindAnswer, payload)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

func answer(ctx context.Context, payload []byte, local resources.Order) ([]byte, error) {
	var question resources.Question
	if json.Unmarshal(payload, &question) != nil {
		return nil, errGarbled
	}
	sights, err := local.Ask(ctx, question)
	if err != nil {
		return nil, err
	}
	return json.Marshal(sights)
}
