package web_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// leakGRPC puts the login in a header, a message, a compressed message and a trailer.
func leakGRPC(w http.ResponseWriter, r *http.Request) {
	login := r.Header.Get("Authorization")
	w.Header().Set("Grpc-Encoding", "gzip")
	w.Header().Set("Login", login)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, login)
	packer.Close()
	for compressed, message := range [][]byte{[]byte(login), packed.Bytes()} {
		for _, c := range append(binary.BigEndian.AppendUint32([]byte{byte(compressed)}, uint32(len(message))), message...) { //nolint:gosec // both are small
			_, _ = w.Write([]byte{c})
			_ = http.NewResponseController(w).Flush()
		}
	}
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "16")
	w.Header().Set(http.TrailerPrefix+"Grpc-Message", login)
}

func TestASecretInAWebSocket(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll, handler: func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
		if err != nil {
			return
		}
		login := r.Header.Get("Authorization")
		for _, kind := range []websocket.MessageType{websocket.MessageText, websocket.MessageBinary} {
			message, _ := conn.Writer(r.Context(), kind)
			for _, c := range []byte(login) { // a frame each
				_, _ = message.Write([]byte{c})
			}
			message.Close()
		}
		conn.Close(websocket.StatusPolicyViolation, login)
	}})
	conn, _, err := websocket.Dial(t.Context(), f.URL, &websocket.DialOptions{ //nolint:bodyclose // the library does
		HTTPClient: f.client(1), HTTPHeader: http.Header{"Authorization": {"Bearer " + placeholder}}, CompressionMode: websocket.CompressionContextTakeover,
	})
	must(t, err)
	fitted := "Bearer " + placeholder[:len(secret)]
	for _, want := range []string{"Bearer " + placeholder, fitted} {
		if _, got, err := conn.Read(t.Context()); string(got) != want {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
	_, _, err = conn.Read(t.Context())
	wantParts(t, fmt.Sprint(err), "StatusPolicyViolation", fitted)
}

func TestOtherCredentialsSecretsAreHidden(t *testing.T) {
	t.Parallel()
	const long, word = "shop-db-7Qx2mV9kLp4w", "postgres"
	for _, noCredential := range []bool{false, true} {
		f := start(t, setup{noCredential: noCredential, handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Stored", long)
			fmt.Fprintf(w, "DATABASE_URL=%s://app:%s@db", word, long)
		}, rules: allowReads + fmt.Sprintf(`
			credential "password" "shop" {
				user   = "app"
				secret = file(%q)
			}
			credential "password" "local" {
				user   = "app"
				secret = file(%q)
			}`, gatewaytest.File(t, long), gatewaytest.File(t, word))})
		if got := f.do("GET", "/", "").want(t, http.StatusOK, "=postgres://app:[redacted]@db"); got.header.Get("Stored") != "[redacted]" {
			t.Errorf("the header is %q", got.header.Get("Stored"))
		}
	}
}

func TestDecodersCountAgainstTheAgent(t *testing.T) {
	t.Parallel()
	packer, err := zstd.NewWriter(nil)
	must(t, err)
	packed := packer.EncodeAll([]byte("a line\n"), nil)
	f := start(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Encoding", "zstd")
		_, _ = w.Write(packed)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}})
	client := f.client(2)
	for range 16 {
		response, err := client.Do(f.request("GET", "/", ""))
		must(t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatal(response.Status)
		}
	}
	response, err := client.Do(f.request("GET", "/", ""))
	must(t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, max(0, response.ContentLength)))
	if !strings.Contains(string(text), "256 MiB") {
		t.Errorf("got %s %s", response.Status, text)
	}
}
