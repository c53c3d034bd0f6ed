package web

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const (
	streamBufferSize = 32 << 10
	bulkBufferSize   = 128 << 10

	// bulkLength is the least that is known to be a download, not a stream that
	// would sit on a large buffer for hours.
	bulkLength = 1 << 20
)

type bufferPool struct {
	size int
	free sync.Pool
}

var (
	streamBuffers = &bufferPool{size: streamBufferSize}
	bulkBuffers   = &bufferPool{size: bulkBufferSize}
	batchBuffers  = &bufferPool{size: bulkBufferSize + 4<<10} // with room for TLS's framing
)

func (p *bufferPool) get() *[]byte {
	if buffer, ok := p.free.Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, p.size))
}

func (p *bufferPool) put(buffer *[]byte) { p.free.Put(buffer) }

// dropHopHeaders removes what concerns only the hop that a header came by.
func dropHopHeaders(header http.Header) {
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range [...]string{"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Connection", "Trailer", "Upgrade"} {
		delete(header, name)
	}
}

// sendResponse passes a response on without delay, in few system calls. The
// tunnel is nil unless the response has it to itself.
func sendResponse(w http.ResponseWriter, response *http.Response, t *tunnel) error {
	header := w.Header()
	header["Content-Type"] = nil // or net/http would guess one
	maps.Copy(header, response.Header)
	if len(response.Trailer) > 0 {
		header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(response.Trailer)), ", "))
	}
	w.WriteHeader(response.StatusCode)
	out := http.NewResponseController(w)
	if response.ContentLength < 0 || strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		if err := out.Flush(); err != nil {
			return err
		}
	}
	if err := sendBody(w, response, t); err != nil || len(response.Trailer) == 0 {
		return err
	}
	for name, values := range response.Trailer {
		header[http.TrailerPrefix+name] = values
	}
	return out.Flush() // or net/http would state a length, which leaves no place for them
}

func sendBody(w http.ResponseWriter, response *http.Response, t *tunnel) error {
	buffers := streamBuffers
	if response.ContentLength >= bulkLength {
		buffers = bulkBuffers
	}
	buffer := buffers.get()
	defer buffers.put(buffer)
	for {
		n, readErr := response.Body.Read(*buffer)
		last := errors.Is(readErr, io.EOF)
		if n > 0 {
			// A last or only piece goes out with the response's end.
			if err := sendPiece(w, (*buffer)[:n], t, !last && int64(n) != response.ContentLength); err != nil {
				return err
			}
		}
		if last {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

func sendPiece(w http.ResponseWriter, piece []byte, t *tunnel, flush bool) (err error) {
	if t != nil && len(piece) > streamBufferSize {
		t.batch.begin()
		defer func() { err = cmp.Or(t.batch.end(t.Conn), err) }()
	}
	if _, err = w.Write(piece); err == nil && flush {
		err = http.NewResponseController(w).Flush()
	}
	return err
}

// A batch joins the records of one large write, which crypto/tls sends one by one.
type batch struct {
	mu      sync.Mutex
	buffer  *[]byte // nil between batches
	records []byte
}

func (b *batch) begin() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buffer = batchBuffers.get()
	b.records = (*b.buffer)[:0]
}

func (b *batch) write(to io.Writer, p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.buffer == nil {
		return to.Write(p)
	}
	b.records = append(b.records, p...)
	return len(p), nil
}

func (b *batch) end(to io.Writer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := to.Write(b.records)
	batchBuffers.put(b.buffer)
	b.buffer, b.records = nil, nil
	return err
}
