package fuzz

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gobwas/ws"

	"github.com/wirelatch/wirelatch/credentials/scrub"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// A trickle gives its bytes in reads of the given sizes plus one, in turn.
type trickle struct {
	rest, sizes []byte
	reads       int
}

func (r *trickle) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		return 0, io.EOF
	}
	if r.reads++; len(r.sizes) > 0 {
		p = p[:min(len(p), 1+int(r.sizes[r.reads%len(r.sizes)]))]
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (*trickle) Write(p []byte) (int, error) { return len(p), nil }
func (*trickle) Close() error                { return nil }

// The ways in which content comes back.
const (
	asText = iota
	asBinary
	asGzip
	asGRPC
	asWebSocket
	carriers
)

// scrubbed returns what an agent reads of content that arrives in pieces of the sizes.
func scrubbed(t *testing.T, set *scrub.Set, content []byte, carrier uint8, sizes []byte) []byte {
	response := &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Header: http.Header{}}
	var wire bytes.Buffer
	switch carrier {
	case asBinary:
		response.Header.Set("Content-Type", "image/png")
		fallthrough
	case asText:
		wire.Write(content)
	case asGzip:
		response.Header.Set("Content-Encoding", "gzip")
		compressor, _ := gzip.NewWriterLevel(&wire, gzip.NoCompression) // the level is valid
		_, _ = compressor.Write(content)                                // a buffer takes anything
		must(t, compressor.Close())
	case asGRPC:
		response.Header.Set("Content-Type", "application/grpc")
		wire.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(content))), content...)) //nolint:gosec // far below 4 GiB
	case asWebSocket:
		response.StatusCode = http.StatusSwitchingProtocols
		response.Header.Set("Upgrade", "websocket")
		source, piece := &trickle{rest: content, sizes: sizes}, make([]byte, len(content))
		for code := ws.OpText; len(source.rest) > 0; code = ws.OpContinuation {
			n, _ := source.Read(piece) // some is left
			must(t, ws.WriteFrame(&wire, ws.NewFrame(code, len(source.rest) == 0, piece[:n])))
		}
	}
	response.Body = &trickle{rest: wire.Bytes(), sizes: sizes}
	clean, err := scrub.Exchange{
		Sign:      func(*http.Request) (*scrub.Set, error) { return set, nil },
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) { response.Request = r; return response, nil }),
	}.RoundTrip((&http.Request{Method: http.MethodGet, URL: new(url.URL), Header: http.Header{}}).WithContext(t.Context()))
	must(t, err)
	defer clean.Body.Close()
	read, err := io.ReadAll(clean.Body)
	must(t, err)
	if carrier != asWebSocket {
		return read
	}
	var message []byte
	for frames := bytes.NewReader(read); frames.Len() > 0; {
		frame, err := ws.ReadFrame(frames) //nolint:staticcheck // the frames are already in memory
		must(t, err)
		message = append(message, frame.Payload...)
	}
	return message
}

// No secret is in what an agent reads, and that is the same however the response
// is cut up. In the template, <s> is the secret, <q> and <b> are spellings of it,
// and <h> is its first half.
func FuzzScrubbing(f *testing.F) {
	for carrier := range uint8(carriers) {
		f.Add("sk-live/4 9&Zq", "a <s><s> <q>\n<h><s> x<b> <h>", carrier, []byte{0, 4, 2})
		f.Add("abababab", "ab<s>ab<h>\n", carrier, []byte{2})
	}
	f.Fuzz(func(t *testing.T, secret, template string, carrier uint8, sizes []byte) {
		const placeholder = "\x01\x02"
		// A secret that has a part of its replacement in it could appear anew.
		if secret = strings.TrimSpace(secret); len(secret) < scrub.MinLength || len(secret) > 200 || strings.ContainsAny(secret, placeholder+"*\x00") {
			return
		}
		spellings := []string{secret, url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret))}
		content := []byte(strings.NewReplacer("<s>", spellings[0], "<q>", spellings[1], "<b>", spellings[2], "<h>", secret[:len(secret)/2]).Replace(template))
		set := scrub.New(placeholder, secret)
		whole, cut := scrubbed(t, set, content, carrier%carriers, nil), scrubbed(t, set, content, carrier%carriers, sizes)
		if slices.ContainsFunc(spellings, func(spelling string) bool { return bytes.Contains(cut, []byte(spelling)) }) {
			t.Errorf("%q has the secret %q", cut, secret)
		}
		if !bytes.Equal(whole, cut) {
			t.Errorf("in one piece %q becomes %q, but in several %q", content, whole, cut)
		}
		if !set.Contains(string(content)) && !bytes.HasSuffix(cut, content) {
			t.Errorf("%q has no secret, but became %q", content, cut)
		}
	})
}
