package scrub

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	maxCodings    = 2
	maxZstdWindow = 8 << 20 // RFC 9659

	// lag is how far compressed bytes are passed on behind their decoder. It is
	// twice the largest block that one reads before it yields anything.
	lag = 256 << 10
)

var errCompressedSecret = fmt.Errorf("%w: it has a secret inside compressed data", ErrWithheld)

// A coding undoes one kind of compression.
type coding func(io.Reader) (io.Reader, error)

var codings = map[string]coding{
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"x-gzip":  func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":      func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd": func(r io.Reader) (io.Reader, error) {
		// Without concurrency it starts no goroutine, and needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	},
}

// decoderSizes are the most memory that the large decoders take.
var decoderSizes = map[string]int{"br": 16 << 20, "zstd": 2 * maxZstdWindow}

// plainCodings are what object stores have in Content-Encoding for plain content.
var plainCodings = []string{"", "identity", "aws-chunked", "utf-8", "utf8", "binary", "none"}

func listed(header http.Header, name string) []string {
	return strings.Split(strings.ReplaceAll(strings.ToLower(strings.Join(header[name], ",")), " ", ""), ",")
}

func acceptsGzip(header http.Header) bool {
	return slices.ContainsFunc(listed(header, "Accept-Encoding"), func(offer string) bool {
		name, weight, _ := strings.Cut(offer, ";q=")
		quality, err := strconv.ParseFloat(weight, 64)
		return name == "gzip" && (err != nil || quality > 0)
	})
}

// contentCodings lists a response's codings in the order to undo them.
func contentCodings(header http.Header, budget Budget) (found []coding, err error) {
	for _, name := range slices.Backward(listed(header, "Content-Encoding")) {
		if slices.Contains(plainCodings, name) {
			continue
		}
		if found = append(found, codings[name]); codings[name] == nil || len(found) > maxCodings {
			return nil, fmt.Errorf("%w: Content-Encoding %q cannot be searched for secrets", ErrWithheld, header["Content-Encoding"])
		}
		if err := budget.Take(decoderSizes[name]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// decode reads nothing until it is read from, so that a stream's header is not kept waiting.
func decode(source io.Reader, remaining []coding) io.Reader {
	return &pieceReader{next: func(space []byte) (_ []byte, err error) {
		for ; len(remaining) > 0; remaining = remaining[1:] {
			if source, err = remaining[0](source); err != nil {
				return nil, err
			}
		}
		n, err := source.Read(space)
		return space[:n], err
	}}
}

// An inspection passes on compressed bytes unchanged, once it has seen that they
// decode to no secret. So a stored file keeps its length and its checksum.
type inspection struct {
	ctx     context.Context
	source  io.Reader
	decoded io.Reader
	window  window
	space   []byte
	pending bytes.Buffer // read by the decoder, and not yet passed on
	cleared bool         // to the end
}

func (s *Set) inspect(ctx context.Context, source io.Reader, codings []coding, budget Budget) *inspection {
	room := Share{Budget: budget}
	i := &inspection{ctx: ctx, source: source, window: window{set: s}, space: make([]byte, 32<<10)}
	i.decoded = decode(&pieceReader{next: func(space []byte) ([]byte, error) {
		if i.pending.Len() > 8*lag {
			return nil, fmt.Errorf("%w: too much of it decodes to nothing", ErrWithheld)
		}
		if err := room.GrowTo(i.pending.Cap()); err != nil {
			return nil, err
		}
		n, err := source.Read(space)
		i.pending.Write(space[:n])
		return space[:n], err
	}}, codings)
	return i
}

// advance decodes until there is something to pass on.
func (i *inspection) advance() error {
	for !i.cleared && i.pending.Len() < lag+len(i.space) {
		n, err := i.decoded.Read(i.space)
		if _, found := i.window.set.find(i.window.slide(i.space[:n])); found != nil {
			return errCompressedSecret
		}
		if i.cleared = err == io.EOF; err != nil && !i.cleared {
			return fmt.Errorf("decoding the response to search it for secrets: %w", err)
		}
		if err := i.ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (i *inspection) Read(p []byte) (int, error) {
	if err := i.advance(); err != nil {
		return 0, err
	}
	switch {
	case !i.cleared:
		return i.pending.Read(p[:min(len(p), i.pending.Len()-lag)])
	case i.pending.Len() > 0:
		return i.pending.Read(p)
	default:
		return i.source.Read(p)
	}
}

// undecoded gives up the inspection, and returns all that was not passed on.
func (i *inspection) undecoded() io.Reader { return io.MultiReader(&i.pending, i.source) }
