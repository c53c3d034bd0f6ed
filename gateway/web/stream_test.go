package web_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Each piece is sent only once the one before has arrived, so buffering would hang.
func TestResponsesArriveAtOnce(t *testing.T) {
	const event = "data: tick\n\n"
	for name, version := range versions {
		for _, header := range [][2]string{{"Content-Type", "text/event-stream"}, {"Content-Length", fmt.Sprint(3 * len(event))}} {
			t.Run(name+" with "+header[0], func(t *testing.T) {
				t.Parallel()
				arrived := make(chan struct{}, 3)
				f := start(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set(header[0], header[1])
					for range 3 {
						fmt.Fprint(w, event)
						_ = http.NewResponseController(w).Flush()
						select {
						case <-arrived:
						case <-r.Context().Done():
						}
					}
				}})
				response, err := f.client(version).Do(f.request("GET", "/", ""))
				must(t, err)
				defer response.Body.Close()
				for range 3 {
					_, err := io.ReadFull(response.Body, make([]byte, len(event)))
					must(t, err)
					arrived <- struct{}{}
				}
			})
		}
	}
}

func TestBothDirectionsStreamTogether(t *testing.T) {
	for name, version := range versions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, setup{rules: allowAll, handler: func(w http.ResponseWriter, r *http.Request) {
				control := http.NewResponseController(w)
				_ = control.EnableFullDuplex()
				for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
					_, _ = io.Copy(w, strings.NewReader(lines.Text()+"\n"))
				}
			}})
			reader, writer := io.Pipe()
			defer writer.Close()
			request := f.request("POST", "/", "")
			request.Body, request.ContentLength = reader, -1
			go func() { _, _ = io.WriteString(writer, "1\n") }()
			response, err := f.client(version).Do(request)
			must(t, err)
			defer response.Body.Close()
			lines := bufio.NewScanner(response.Body)
			for _, next := range []string{"2\n", "3\n"} {
				if !lines.Scan() {
					t.Fatal(lines.Err())
				}
				fmt.Fprint(writer, next)
			}
			if !lines.Scan() || lines.Text() != "3" {
				t.Fatal(lines.Text(), lines.Err())
			}
		})
	}
}

func TestExpectContinue(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll + `deny "no" {
		endpoints = [endpoint.api]
		targets   = ["/denied"]
	}`, handler: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/full" {
			w.WriteHeader(http.StatusInsufficientStorage)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, len(body), " bytes")
	}})
	put := func(path string) string {
		return "PUT " + path + " HTTP/1.1\r\nHost: " + f.address() + "\r\nContent-Length: 4\r\nExpect: 100-continue\r\n\r\n"
	}
	f.tunnel("").ask(put("/denied")).want(t, http.StatusForbidden)
	f.tunnel("").ask(put("/full")).want(t, http.StatusInsufficientStorage)
	w := f.tunnel("")
	w.ask(put("/")).want(t, http.StatusContinue)
	w.ask("data").want(t, http.StatusOK, "4 bytes")
	w.ask(put("/")).want(t, http.StatusContinue)
}

func TestLargeTransfersTakeLittleMemory(t *testing.T) {
	const size = 256 << 20
	f := start(t, setup{plain: true, rules: allowAll, handler: transferHandler(size)})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	request := f.request("PUT", "/", "")
	request.Body, request.ContentLength = io.NopCloser(io.LimitReader(zeros{}, size)), size
	response, err := f.client(1).Do(request)
	must(t, err)
	defer response.Body.Close()
	down, err := io.Copy(io.Discard, response.Body)
	runtime.ReadMemStats(&after)
	if up := response.Header.Get("Received"); err != nil || down != size || up != fmt.Sprint(size) {
		t.Fatalf("%s bytes went up and %d down: %v", up, down, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/16 {
		t.Errorf("%d MiB were allocated", allocated>>20)
	}
}

func TestDownloadsArriveIntact(t *testing.T) {
	t.Parallel()
	content := make([]byte, 5<<20)
	rand.Read(content)
	halfArrived := make(chan struct{}, 1)
	f := start(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		half := len(content) / 2
		for piece := range slices.Chunk(content[:half], 70_001) {
			_, _ = w.Write(piece)
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-halfArrived:
			_, _ = w.Write(content[half:])
		case <-r.Context().Done():
		}
	}})
	for _, version := range []int{1, 1, 2} {
		response, err := f.client(version).Do(f.request("GET", "/", ""))
		must(t, err)
		var got bytes.Buffer
		_, err = io.CopyN(&got, response.Body, int64(len(content)/2-100)) // a secret's start may be held back
		must(t, err)
		halfArrived <- struct{}{}
		_, err = got.ReadFrom(response.Body)
		response.Body.Close()
		if !bytes.Equal(got.Bytes(), content) {
			t.Fatalf("HTTP/%d: the %d bytes differ: %v", version, got.Len(), err)
		}
	}
	if got := f.requests(); got[0].RemoteAddr != got[1].RemoteAddr {
		t.Error("the connection was not reused after a download")
	}
}

func transferHandler(size int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		received, _ := io.Copy(io.Discard, r.Body)
		w.Header().Set("Received", fmt.Sprint(received))
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = io.CopyN(w, zeros{}, size)
	}
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			var message []byte
			if _, message, err = conn.Read(r.Context()); err == nil {
				err = conn.Write(r.Context(), websocket.MessageText, message)
			}
		}
	}})
	options := &websocket.DialOptions{HTTPClient: f.client(1)}
	_, response, err := websocket.Dial(t.Context(), f.URL+"/live", options) //nolint:bodyclose // the library does
	if err == nil || response.StatusCode != http.StatusForbidden {
		t.Fatalf("an upgrade counted as a read: %v", err)
	}

	f.Reconfigure(f.prelude + allowAll)
	conn, _, err := websocket.Dial(t.Context(), f.URL+"/live", options) //nolint:bodyclose // as above
	must(t, err)
	defer conn.CloseNow() //nolint:errcheck // it has ended by then
	must(t, conn.Write(t.Context(), websocket.MessageText, []byte("hello")))
	if _, echo, err := conn.Read(t.Context()); string(echo) != "hello" {
		t.Fatal(echo, err)
	}

	f.Reconfigure(f.prelude + allowReads)
	if _, _, err := conn.Read(t.Context()); err == nil {
		t.Error("the WebSocket outlived its rule")
	}
	f.awaitAudit(`"error":"wirelatch denied connect /live`)
}

func TestAStreamEndsWithItsRule(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}})
	response, err := f.client(2).Do(f.request("GET", "/events", ""))
	must(t, err)
	defer response.Body.Close()
	f.Reconfigure(f.prelude)
	if _, err := io.ReadAll(response.Body); err == nil {
		t.Error("the stream seemed to end normally")
	}
	f.awaitAudit(`"error":"wirelatch denied get /events`)
}
