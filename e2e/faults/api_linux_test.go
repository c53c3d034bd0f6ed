package faults_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// An api is an HTTPS server that counts the requests to each path.
type api struct {
	t       *testing.T
	address string
	server  *httptest.Server

	release chan struct{} // closed to let /wait answer
	flooded atomic.Int64  // bytes that /flood has sent

	mu   sync.Mutex
	hits map[string]int
}

func newAPI(t *testing.T) *api {
	a := &api{t: t, address: newAddress(), release: make(chan struct{}), hits: map[string]int{}}
	a.start()
	t.Cleanup(a.crash)
	return a
}

func (a *api) start() {
	listener, err := net.Listen("tcp", a.address)
	if err != nil {
		a.t.Fatal(err)
	}
	a.server = &httptest.Server{Listener: listener, EnableHTTP2: true, Config: &http.Server{Handler: a, ReadHeaderTimeout: time.Hour, ErrorLog: log.New(io.Discard, "", 0)}}
	a.server.StartTLS()
}

func (a *api) crash() { _ = a.server.Config.Close() }

func (a *api) endpoint() string {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.server.Certificate().Raw})
	return fmt.Sprintf(`
credential "token" "api" { secret = file(%q) }
endpoint "http" "api" {
  hosts      = [%q]
  ca_file    = %q
  credential = credential.api
}
`, gatewaytest.File(a.t, "the-real-api-token-0123456789"), a.address, gatewaytest.File(a.t, string(ca)))
}

func (a *api) count(path string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.hits[path]
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	a.hits[r.URL.Path]++
	a.mu.Unlock()
	switch strings.Split(r.URL.Path, "/")[1] {
	case "wait":
		select {
		case <-a.release:
		case <-r.Context().Done():
		}
	case "crash":
		panic(http.ErrAbortHandler)
	case "flood":
		a.flood(w, r)
		return
	case "events":
		sendEvents(w, r)
		return
	case "socket":
		echo(w, r)
		return
	}
	size, _ := io.Copy(io.Discard, r.Body)
	fmt.Fprintf(w, "took %d bytes", size)
}

func (a *api) flood(w http.ResponseWriter, r *http.Request) {
	piece := make([]byte, 32<<10)
	for left, _ := strconv.Atoi(r.FormValue("bytes")); left > 0; left -= len(piece) {
		if _, err := w.Write(piece); err != nil {
			return
		}
		a.flooded.Add(int64(len(piece)))
	}
}

func sendEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	every, _ := time.ParseDuration(r.FormValue("every"))
	for {
		fmt.Fprint(w, "data: tick\n")
		_ = http.NewResponseController(w).Flush() // the context says when the client has gone
		select {
		case <-time.After(every):
		case <-r.Context().Done():
			return
		}
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	stream := websocket.NetConn(r.Context(), conn, websocket.MessageText)
	defer stream.Close()
	_, _ = io.Copy(stream, stream) // until the client leaves
}
