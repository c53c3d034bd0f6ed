package link

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/yamux"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/resources"
)

// An echo answers an order with its body.
type echo struct {
	carried, refused atomic.Int32
	waiting          chan error // gets nil when a "wait" begins, and why it ends
}

func (e *echo) Carry(ctx context.Context, order Order, local resources.Order) ([]byte, error) {
	if order.Operation == "wait" {
		e.waiting <- nil
		<-ctx.Done()
		e.waiting <- ctx.Err()
	}
	body, err := io.ReadAll(local.Body)
	if err == nil {
		e.carried.Add(1)
	}
	return body, err
}

func (e *echo) Refused(context.Context, error) { e.refused.Add(1) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIdentity(t *testing.T) *credentials.Identity {
	identity, err := credentials.OpenIdentity(t.TempDir())
	must(t, err)
	return identity
}

// connect links a gateway to a backend that trusts the key.
func connect(t *testing.T, gateway *credentials.Identity, trusted ed25519.PublicKey, handler Handler) (*Backend, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	accepted, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { accepted.Close() })
	greeted, own := make(chan error, 1), newIdentity(t)
	go func() {
		defer dialled.Close()
		end, err := Greet(t.Context(), dialled, trusted, own, Hello{Name: "laptop"})
		if greeted <- err; err == nil {
			_ = end.Serve(t.Context(), handler) // until the test ends
		}
	}()
	_, err = http.ReadRequest(bufio.NewReader(accepted))
	must(t, err)
	_, err = io.WriteString(accepted, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
	must(t, err)
	backend, err := Accept(t.Context(), accepted, gateway, func(Hello, ed25519.PublicKey) error { return nil })
	return backend, errors.Join(<-greeted, err)
}

func TestABackendTrustsOnlyItsGateway(t *testing.T) {
	if _, err := connect(t, newIdentity(t), newIdentity(t).Public, new(echo)); err == nil || !strings.Contains(err.Error(), "not the gateway that this backend joined") {
		t.Errorf("got %v", err)
	}
}

func TestAnOrderIsGoodForOneStream(t *testing.T) {
	gateway, handler := newIdentity(t), new(echo)
	first, err := connect(t, gateway, gateway.Public, handler)
	must(t, err)
	second, err := connect(t, gateway, gateway.Public, handler)
	must(t, err)
	order, err := json.Marshal(Order{Operation: "echo"})
	must(t, err)
	send := func(b *Backend, signature func(stream uint32) []byte, order []byte) error {
		stream, err := b.mux.OpenStream()
		must(t, err)
		defer stream.Close()
		must(t, writeFrame(stream, kindOrder, append(signature(stream.StreamID()), order...)))
		_, err = attend(t.Context(), stream, resources.Order{})
		return err
	}
	var seen []byte
	genuine := func(stream uint32) []byte {
		seen = gateway.Sign(first.binding.message(stream, order))
		return seen
	}
	must(t, send(first, genuine, order))
	again := func(uint32) []byte { return seen }
	for name, err := range map[string]error{
		"again":                         send(first, again, order),
		"again on a new connection":     send(second, again, order),
		"changed after it was signed":   send(first, genuine, []byte(`{"operation":"other"}`)),
		"signed by someone else":        send(first, func(stream uint32) []byte { return newIdentity(t).Sign(first.binding.message(stream, order)) }, order),
		"too short to have a signature": send(first, func(uint32) []byte { return nil }, []byte("{}")),
	} {
		if err == nil || !strings.Contains(err.Error(), "had not signed") {
			t.Errorf("an order sent %s: got %v", name, err)
		}
	}
	if carried, refused := handler.carried.Load(), handler.refused.Load(); carried != 1 || refused != 5 {
		t.Errorf("%d orders were carried out and %d refused", carried, refused)
	}
}

func TestAStreamsNumberCannotBeUsedAgain(t *testing.T) {
	near, far := net.Pipe()
	mux, err := yamux.Server(near, muxSettings())
	must(t, err)
	go io.Copy(io.Discard, far) //nolint:errcheck // until the session ends
	go func() {
		for _, stream := range []byte{3, 1} {
			_, _ = far.Write([]byte{0, 1, 0, 1, 0, 0, 0, stream, 0, 0, 0, 0}) // a window update that opens the stream
		}
	}()
	if err := (&Gateway{mux: mux}).Serve(t.Context(), new(echo)); !strings.Contains(err.Error(), "replay") {
		t.Errorf("got %v", err)
	}
}

func TestTheBodyMustBeTheOneSigned(t *testing.T) {
	gateway, handler := newIdentity(t), new(echo)
	backend, err := connect(t, gateway, gateway.Public, handler)
	must(t, err)
	order := Order{Operation: "echo", BodySize: 6, BodySHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("signed")))}
	for _, body := range []string{"signed", "forged", "sign", "signed and more"} {
		got, err := backend.Send(t.Context(), order, resources.Order{Body: strings.NewReader(body)})
		if accepted := err == nil && string(got) == body; accepted != (body == "signed") {
			t.Errorf("%q gave %q, %v", body, got, err)
		}
	}
}

func TestAnOrderEndsWhenItsCallerLeaves(t *testing.T) {
	gateway, handler := newIdentity(t), &echo{waiting: make(chan error)}
	backend, err := connect(t, gateway, gateway.Public, handler)
	must(t, err)
	ctx, leave := context.WithCancel(t.Context())
	go backend.Send(ctx, Order{Operation: "wait"}, resources.Order{}) //nolint:errcheck // it is abandoned
	<-handler.waiting
	if leave(); <-handler.waiting == nil {
		t.Error("it ended with no reason")
	}
}
