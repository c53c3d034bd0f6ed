package scrub

import (
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

func envelope(flags byte, content string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(content)))) + content //nolint:gosec // short
}

func TestGRPCMessagesKeepTheirFraming(t *testing.T) {
	long := strings.Repeat(" ", pieceSize-10)
	u := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc+proto")
		w.Header().Set("Grpc-Encoding", r.URL.RawQuery)
		flush(w, envelope(0, "")+envelope(0, long+secret)+envelope(1, string(compress("gzip", []byte(secret))))+envelope(0, secret[:5]))
		<-r.Context().Done() // the last message must arrive with nothing after it
	})
	expectNext(t, u.open("POST /?gzip"), envelope(0, "")+envelope(0, long+cut)+envelope(0, cut)+envelope(0, secret[:5]))
	if got := u.fetch("POST /?snappy"); !errors.Is(got.err, ErrWithheld) {
		t.Errorf("an unknown compression: %v", got.err)
	}
	bomb := envelope(1, string(compress("zstd", make([]byte, maxInflated+1))))
	if got := serve(t, stored([]byte(bomb), "Content-Type", "application/grpc", "Grpc-Encoding", "zstd")).fetch("POST /"); !errors.Is(got.err, ErrWithheld) {
		t.Errorf("a message past the limit: %v", got.err)
	}
}

// echoAfterUpgrade returns a connection whose server sends back every byte.
func echoAfterUpgrade(t *testing.T, protocol string) io.ReadWriter {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	}).open("GET /", "Connection", "Upgrade", "Upgrade", protocol).(io.ReadWriter)
}

func TestWebSocketMessages(t *testing.T) {
	conn := echoAfterUpgrade(t, "websocket")
	long := strings.Repeat(" ", pieceSize-10)
	frame := func(op ws.OpCode, last bool, text string) ws.Frame { return ws.NewFrame(op, last, []byte(text)) }
	for _, tt := range []struct {
		name, want string
		frames     []ws.Frame
	}{
		{"text", "key " + placeholder, []ws.Frame{frame(ws.OpText, true, "key "+secret)}},
		{"binary", cut, []ws.Frame{frame(ws.OpBinary, true, secret)}},
		{"empty", "", []ws.Frame{frame(ws.OpText, true, "")}},
		{"ending like a secret's start", secret[:5], []ws.Frame{frame(ws.OpText, true, secret[:5])}},
		{"long", long + placeholder, []ws.Frame{frame(ws.OpText, true, long+secret)}},
		{"in fragments around a ping", cut + placeholder, []ws.Frame{
			frame(ws.OpText, false, secret[:9]), frame(ws.OpPing, true, secret), frame(ws.OpContinuation, true, secret[9:]),
		}},
	} {
		go func() {
			for _, frame := range tt.frames {
				_ = ws.WriteFrame(conn, frame)
			}
		}()
		messages, err := wsutil.ReadServerMessage(conn, nil)
		var got string
		for _, message := range messages {
			got += string(message.Payload)
		}
		if err != nil || got != tt.want || messages[len(messages)-1].OpCode != tt.frames[0].Header.OpCode {
			t.Fatalf("%s: got %q, %v", tt.name, strings.TrimSpace(got), err)
		}
	}
	compressed := frame(ws.OpText, true, "anything")
	compressed.Header.Rsv = ws.Rsv(true, false, false)
	_ = ws.WriteFrame(conn, compressed)
	if _, err := ws.ReadHeader(conn); !errors.Is(err, ErrWithheld) {
		t.Errorf("a compressed frame: %v", err)
	}
}

func TestOtherUpgradesNeverStall(t *testing.T) {
	conn := echoAfterUpgrade(t, "SPDY/3.1")
	for _, step := range [][2]string{{"key " + secret, "key " + cut}, {secret[:5], secret[:5]}, {secret[5:], cut[5:]}} {
		_, _ = io.WriteString(conn, step[0])
		expectNext(t, conn, step[1])
	}
}

func TestAFileServedAsFramesIsStillSearched(t *testing.T) {
	file := envelope(0, secret)
	file = file[:4] + "\x09" + file[5:] // the message ends inside the secret
	got := serve(t, stored([]byte(file), "Content-Type", "application/grpc")).fetch("GET /")
	if got.text != file[:5]+cut[:9] {
		t.Errorf("got %q", got.text)
	}
}

func TestOtherFramedStreamsAreNotDelayed(t *testing.T) {
	for media, length := range map[string]string{
		"application/vnd.kubernetes.protobuf;stream=watch": "\x00\x00\x00\x2a",
		"application/vnd.amazon.eventstream":               "\x00\x00\x00\x2e",
	} {
		expectNext(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", media)
			flush(w, length+secret+secret[:1])
			<-r.Context().Done()
		}).open("GET /"), length+cut+secret[:1])
	}
}
