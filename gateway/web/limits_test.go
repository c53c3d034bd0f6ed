package web_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/server"
)

// A distantListener's connections claim to come from another machine.
type distantListener struct{ net.Listener }

type distantConn struct{ net.Conn }

func (l distantListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return distantConn{conn}, err
}

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(203, 0, 113, 9), Port: 1} }

func TestOtherMachinesNeedTLS(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := inBackground(func() error {
		return web.Proxy{Dialects: server.Dialects()}.Serve(ctx, f.Gate, distantListener{listener})
	})
	f.Settings.Proxy = listener.Addr().String()

	f.dial().ask(f.connectTo(f.address())).want(t, http.StatusForbidden, "only over TLS")
	proxy, client := f.ProxyURL("coder"), f.client(1)
	proxy.Scheme = "https"
	client.Transport.(*http.Transport).Proxy = http.ProxyURL(proxy)
	send(client, f.request("GET", "/", "")).want(t, http.StatusOK)
	stop()
	must(t, <-served)
}

func TestIdleStrangersCannotKeepAnAgentOut(t *testing.T) {
	f := start(t, setup{rules: allowReads})
	agent, oldest := f.tunnel(""), f.dial()
	for range 2048 {
		f.dial()
	}
	must(t, oldest.SetDeadline(time.Now().Add(10*time.Second))) // before it would time out anyway
	if _, err := io.ReadAll(oldest); err != nil {
		t.Errorf("the oldest anonymous connection is still open: %v", err)
	}
	agent.ask("GET / HTTP/1.1\r\nHost: "+f.address()+"\r\n\r\n").want(t, http.StatusOK)
	f.do("GET", "/", "").want(t, http.StatusOK)
}

func TestOneAgentsOpenRequestsAreBounded(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads, noCredential: true, handler: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/events" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}})
	client := f.client(2)
	for range 2048 {
		response, err := client.Do(f.request("GET", "/events", ""))
		must(t, err)
		defer response.Body.Close()
	}
	send(client, f.request("GET", "/", "")).want(t, http.StatusTooManyRequests, "2048 requests")
	other := f.client(1)
	other.Transport.(*http.Transport).Proxy = http.ProxyURL(f.ProxyURL("other"))
	send(other, f.request("GET", "/", "")).want(t, http.StatusOK)
}

func TestFewResponsesRunFarAheadOfTheAgent(t *testing.T) {
	t.Parallel()
	var sent atomic.Int64
	f := start(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
		for piece := make([]byte, 16<<10); http.NewResponseController(w).Flush() == nil && r.URL.Path == "/endless"; sent.Add(int64(len(piece))) {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
		<-r.Context().Done()
	}})
	client := f.client(2)
	client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 16 << 10}
	for _, path := range append(slices.Repeat([]string{"/quiet"}, 128), "/endless") {
		response, err := client.Do(f.request("GET", path, ""))
		must(t, err)
		defer response.Body.Close()
	}
	for last := int64(0); last == 0 || last != sent.Load(); time.Sleep(200 * time.Millisecond) {
		last = sent.Load()
	}
	if sent.Load() > 256<<10 {
		t.Errorf("the gateway took %d KiB of a response that nobody reads", sent.Load()>>10)
	}
}
