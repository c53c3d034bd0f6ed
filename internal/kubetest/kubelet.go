package kubetest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// A Kubelet stands in for a node's, and runs no real program. Exec knows the
// commands echo and cat, attach is cat, every forwarded port echoes, and a log
// is one line that, if followed, stays open.
type Kubelet struct {
	server *httptest.Server

	mu       sync.Mutex
	sessions map[string][]string // by namespace
}

func startKubelet() *Kubelet {
	k := &Kubelet{sessions: map[string][]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", serveLog)
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", k.serveCommand)
	mux.HandleFunc("/attach/{namespace}/{pod}/{container}", k.serveCommand)
	mux.HandleFunc("/portForward/{namespace}/{pod}", k.servePorts)
	k.server = httptest.NewTLSServer(mux)
	return k
}

// Sessions lists what has reached the namespace's pods, as in "exec web echo hi".
func (k *Kubelet) Sessions(namespace string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.sessions[namespace])
}

func serveLog(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain")
	fmt.Fprintf(w, "log of %s\n", r.PathValue("pod")) //nolint:gosec // plain text
	if r.URL.Query().Get("follow") == "true" && http.NewResponseController(w).Flush() == nil {
		<-r.Context().Done()
	}
}

// upgrade speaks SPDY, which the API server turns a WebSocket into. It calls
// serve with the streams that the client opens.
func (k *Kubelet) upgrade(w http.ResponseWriter, r *http.Request, protocol string, serve func(next func() httpstream.Stream)) {
	if _, err := httpstream.Handshake(r, w, []string{protocol}); err != nil {
		return // it has answered
	}
	streams := make(chan httpstream.Stream, 8)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			streams <- stream
		}()
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	k.mu.Lock()
	namespace, words := r.PathValue("namespace"), []string{strings.Split(r.URL.Path, "/")[1], r.PathValue("pod")}
	k.sessions[namespace] = append(k.sessions[namespace], strings.Join(append(words, r.URL.Query()["command"]...), " "))
	k.mu.Unlock()
	serve(func() httpstream.Stream {
		select {
		case stream := <-streams:
			return stream
		case <-conn.CloseChan():
			return nil
		}
	})
}

func (k *Kubelet) serveCommand(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	k.upgrade(w, r, "v4.channel.k8s.io", func(next func() httpstream.Stream) {
		streams := map[string]httpstream.Stream{}
		for range 1 + strings.Count(query.Get("input")+query.Get("output")+query.Get("error")+query.Get("tty"), "1") {
			stream := next()
			if stream == nil {
				return
			}
			defer stream.Close()
			streams[stream.Headers().Get("streamType")] = stream
		}
		status := `{"status":"Success"}`
		switch command := query["command"]; {
		case len(command) > 0 && command[0] == "echo":
			fmt.Fprintln(streams["stdout"], strings.Join(command[1:], " "))
		case len(command) > 0 && command[0] != "cat":
			status = `{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"127"}]}}`
		case streams["stdin"] != nil:
			_, _ = io.Copy(streams["stdout"], streams["stdin"]) // until the client leaves
		}
		fmt.Fprint(streams["error"], status)
	})
}

func (k *Kubelet) servePorts(w http.ResponseWriter, r *http.Request) {
	k.upgrade(w, r, "portforward.k8s.io", func(next func() httpstream.Stream) {
		for stream := next(); stream != nil; stream = next() {
			go func() {
				defer stream.Close()
				if stream.Headers().Get("streamType") == "data" {
					_, _ = io.Copy(stream, stream) // until the client leaves
				}
			}()
		}
	})
}
