package scrub

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// An upstream is a server reached through an Exchange.
type upstream struct {
	Exchange
	t   testing.TB
	url string
}

func serve(t testing.TB, handler http.HandlerFunc) upstream {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	set := New(placeholder, secret)
	return upstream{t: t, url: server.URL, Exchange: Exchange{
		Transport: server.Client().Transport,
		Sign: func(request *http.Request) (*Set, error) {
			request.Header.Set("X-Key", secret)
			return set, nil
		},
	}}
}

// request takes a method and path, then each header's name and value.
func (u upstream) request(line string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	ctx, cancel := context.WithTimeout(u.t.Context(), 30*time.Second)
	u.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, u.url+path, nil)
	if err != nil {
		u.t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	return request
}

// open returns a body that the test closes when it ends.
func (u upstream) open(line string, headers ...string) io.Reader {
	u.t.Helper()
	response, err := u.RoundTrip(u.request(line, headers...))
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { response.Body.Close() })
	return response.Body
}

// An answer is a response that has been read, as far as it could be.
type answer struct {
	http.Response
	text string
	err  error
}

func (u upstream) fetch(line string, headers ...string) answer {
	u.t.Helper()
	return u.do(u.request(line, headers...))
}

func (u upstream) do(request *http.Request) answer {
	u.t.Helper()
	response, err := u.RoundTrip(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	declared := response.Header.Get("Content-Length")
	if err == nil && request.Method != http.MethodHead && (declared != "" || response.ContentLength >= 0) &&
		(declared != strconv.Itoa(len(text)) || response.ContentLength != int64(len(text))) {
		u.t.Errorf("%d bytes came with Content-Length %q, read as %d", len(text), declared, response.ContentLength)
	}
	return answer{*response, string(text), err}
}

func expectNext(t *testing.T, stream io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(stream, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got[:n], err, want)
	}
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func compress(coding string, data []byte) []byte {
	var packed bytes.Buffer
	var writer io.WriteCloser
	switch coding {
	case "gzip":
		writer, _ = gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	case "deflate":
		writer, _ = zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	case "br":
		writer = brotli.NewWriterLevel(&packed, 0)
	case "zstd":
		writer, _ = zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest))
	}
	_, _ = writer.Write(data)
	writer.Close()
	return packed.Bytes()
}

var allCodings = []string{"gzip", "deflate", "br", "zstd"}

// stored serves content as an object store does.
func stored(content []byte, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		w.Header().Set("Content-Type", "text/plain")
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

func TestEveryPartOfAResponse(t *testing.T) {
	u := serve(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key")
		w.Header().Set("Link", key)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "Announced")
		flush(w, "body "+key)
		w.Header().Set("Announced", key)
		w.Header().Set(http.TrailerPrefix+"Late", key)
	})
	var early string
	request := u.request("GET /")
	got := u.do(request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			early = header.Get("Link")
			return nil
		},
	})))
	for part, text := range map[string]string{
		"1xx": early, "header": got.Header.Get("Link"), "body": strings.TrimPrefix(got.text, "body "),
		"announced trailer": got.Trailer.Get("Announced"), "late trailer": got.Trailer.Get("Late"),
	} {
		if text != placeholder {
			t.Errorf("%s is %q", part, text)
		}
	}
	if request.Header.Get("X-Key") != "" || got.Request.Header.Get("X-Key") != "" {
		t.Error("the caller's request has the secret")
	}
}

func TestMalformedResponsesQuoteNoSecret(t *testing.T) {
	for name, raw := range map[string]string{
		"status line": secret + "\r\n\r\n",
		"header":      "HTTP/1.1 200 OK\r\n" + secret + "\r\n\r\n",
		"trailer":     "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + secret + "\r\n\r\n",
		"coding":      "HTTP/1.1 200 OK\r\nContent-Encoding: " + secret + "\r\n\r\nbody",
	} {
		got := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, raw)
		}).fetch("GET /")
		if text := fmt.Sprint(got.err); !strings.Contains(text, placeholder) || strings.Contains(text, secret) {
			t.Errorf("%s: the error is %q", name, text)
		}
	}
}

func TestDeclaredLength(t *testing.T) {
	padding := strings.Repeat(" ", gatherLimit)
	for _, tt := range []struct{ name, media, body, want string }{
		{"short text gets the placeholder", "application/json", `"` + secret + `"`, `"` + placeholder + `"`},
		{"long text keeps its length", "text/plain", padding + secret, padding + cut},
		{"binary keeps its length", "application/x-protobuf", "\x0a\x29" + secret, "\x0a\x29" + cut},
		{"an end like a secret's start", "text/plain", secret[:9], secret[:9]},
	} {
		got := serve(t, stored([]byte(tt.body), "Content-Type", tt.media)).fetch("GET /")
		if got.err != nil || got.text != tt.want || got.ContentLength < 0 {
			t.Errorf("%s: got %q of length %d, %v", tt.name, strings.TrimSpace(got.text), got.ContentLength, got.err)
		}
	}
	if got := serve(t, stored([]byte(secret), "Content-Encoding", "gzip")).fetch("HEAD /"); got.err != nil || got.ContentLength != int64(len(secret)) {
		t.Errorf("HEAD: length %d, %v", got.ContentLength, got.err)
	}
}

// The server sends each piece only once the one before has been read.
func TestStreamsAreNotDelayed(t *testing.T) {
	for _, kind := range []string{"chunked", "gzip", "declared length"} {
		t.Run(kind, func(t *testing.T) {
			sent := []string{"", "data: one\n\n", "data: " + secret[:20], secret[20:] + "\n\n"}
			want := []string{"", "data: one\n\n", "data: ", placeholder + "\n\n"}
			if kind == "declared length" {
				want[3] = cut + "\n\n"
			}
			read := make(chan bool, len(sent))
			stream := serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				packer := gzip.NewWriter(w)
				switch kind {
				case "gzip":
					w.Header().Set("Content-Encoding", "gzip")
				case "declared length":
					w.Header().Set("Content-Length", strconv.Itoa(len(strings.Join(sent, ""))))
				}
				for _, piece := range sent {
					if kind == "gzip" && piece != "" {
						_, _ = io.WriteString(packer, piece)
						_ = packer.Flush()
						piece = ""
					}
					flush(w, piece)
					select {
					case <-read:
					case <-r.Context().Done():
					}
				}
			}).open("GET /", "Accept-Encoding", "gzip")
			for _, piece := range want {
				expectNext(t, stream, piece)
				read <- true
			}
		})
	}
}

func TestOnlyReadableFormsAreOffered(t *testing.T) {
	u := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"Accept-Encoding", "Accept-Charset", "Grpc-Accept-Encoding", "Sec-WebSocket-Extensions", "Upgrade"} {
			flush(w, r.Header.Get(name))
		}
	})
	for _, tt := range []struct {
		want    string
		headers []string
	}{
		{"identity", nil},
		{"gzip", []string{"Accept-Encoding", "br, GZIP;q=0.5, dcb"}},
		{"identity", []string{"Accept-Encoding", "compress, gzip; q=0, *"}},
		{"identity", []string{"Accept-Encoding", "gzip", "Range", "bytes=0-5"}},
		{"identity", []string{"Accept-Charset", "cp037", "Grpc-Accept-Encoding", "snappy", "Sec-WebSocket-Extensions", "permessage-deflate", "Upgrade", "h2c"}},
	} {
		if got := u.fetch("GET /", tt.headers...); got.text != tt.want {
			t.Errorf("%q: the server saw %q, want %q", tt.headers, got.text, tt.want)
		}
	}
}

func TestCompressedBodies(t *testing.T) {
	echo := []byte(strings.Repeat("key "+secret+"\n", 20))
	file := noise(3 * lag)
	for _, coding := range allCodings {
		t.Run(coding, func(t *testing.T) {
			got := serve(t, stored(compress(coding, echo), "Content-Encoding", coding)).fetch("GET /")
			if got.text != strings.Repeat("key "+placeholder+"\n", 20) || got.Header.Get("Content-Encoding") != "" {
				t.Errorf("an echo became %q, %v", got.text, got.err)
			}

			packed := compress(coding, file)
			got = serve(t, stored(packed, "Content-Encoding", coding, "Content-Md5", "sum")).fetch("GET /")
			if got.text != string(packed) || got.ContentLength < 0 || got.Header.Get("Content-Encoding") != coding || got.Header.Get("Content-Md5") == "" {
				t.Errorf("a stored file changed: %v, %v", got.Header, got.err)
			}

			got = serve(t, stored(compress(coding, slices.Concat(file, echo, file)), "Content-Encoding", coding)).fetch("GET /")
			leaked, _ := io.ReadAll(decode(strings.NewReader(got.text), decoders(coding)))
			if !errors.Is(got.err, ErrWithheld) || got.text == "" || len(leaked) > len(file) {
				t.Errorf("with a secret at byte %d, %d bytes could be decoded; error %v", len(file), len(leaked), got.err)
			}
		})
	}
	twice := compress("br", compress("gzip", echo))
	if got := serve(t, stored(twice, "Content-Encoding", "gzip, br")).fetch("GET /"); !strings.HasPrefix(got.text, "key "+placeholder) {
		t.Errorf("two codings: %q, %v", got.text, got.err)
	}
	for _, coding := range []string{"compress", "gzip", "br, br, br"} {
		if got := serve(t, stored(echo, "Content-Encoding", coding)).fetch("GET /"); got.err == nil || got.text != "" {
			t.Errorf("a body that cannot be decoded as %s was passed on", coding)
		}
	}
}

func TestAnArchiveOfUnknownLengthArrivesIntact(t *testing.T) {
	archive := string(compress("gzip", noise(100_000)))
	for _, coding := range []string{"identity", "gzip"} {
		got := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-gzip")
			w.Header().Set("Content-Encoding", coding)
			flush(w, archive)
		}).fetch("GET /a.tar.gz")
		if got.text != archive || got.err != nil {
			t.Errorf("labelled %s, the archive changed (%v)", coding, got.err)
		}
	}
}

func BenchmarkDownload(b *testing.B) {
	file := noise(32 << 20)
	for name, handler := range map[string]http.HandlerFunc{
		"small": stored(file[:500]), "large": stored(file), "large gzip": stored(compress("gzip", file), "Content-Encoding", "gzip"),
	} {
		u := serve(b, handler)
		for way, transport := range map[string]http.RoundTripper{"direct": u.Transport, "scrubbed": u} {
			b.Run(name+"/"+way, func(b *testing.B) {
				b.ReportAllocs()
				request, space := u.request("GET /", "Accept-Encoding", "gzip"), make([]byte, 32<<10)
				for b.Loop() {
					response, err := transport.RoundTrip(request)
					if err != nil {
						b.Fatal(err)
					}
					n, _ := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, space)
					response.Body.Close()
					b.SetBytes(n)
				}
			})
		}
	}
}

func decoders(name string) []coding { return []coding{codings[name]} }
