package web

import (
	"cmp"
	"io"
	"net/http"
	"sync"
)

const (
	streamBufferSize = 32 << 10
	bulkBufferSize   = 128 << 10

	// bulkLength is the least that is known to be a download, not a stream that
	// would sit on a large buffer for hours.
	bulkLength = 1 << 20
)

// A bufferPool implements [httputil.BufferPool].
type bufferPool struct {
	size int
	free sync.Pool
}

var (
	streamBuffers = &bufferPool{size: streamBufferSize}
	bulkBuffers   = &bufferPool{size: bulkBufferSize}
	batchBuffers  = &bufferPool{size: bulkBufferSize + 4<<10} // with room for TLS's framing
)

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.free.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, p.size)
}

func (p *bufferPool) Put(buffer []byte) { p.free.Put(new(buffer[:p.size])) }

// A responseWriter sends a response on without delay, in few system calls.
type responseWriter struct {
	http.ResponseWriter
	tunnel *tunnel // nil unless the response has it to itself
	length int64
}

func (w *responseWriter) buffers() *bufferPool {
	if w.length >= bulkLength {
		return bulkBuffers
	}
	return streamBuffers
}

// Get and Put implement [httputil.BufferPool].
func (w *responseWriter) Get() []byte { return w.buffers().Get() }

func (w *responseWriter) Put(buffer []byte) { w.buffers().Put(buffer) }

// Write flushes a body of known length that arrives in pieces. ReverseProxy
// does so only when the length is unknown.
func (w *responseWriter) Write(p []byte) (n int, err error) {
	if w.tunnel != nil && len(p) > streamBufferSize {
		w.tunnel.batch.begin()
		defer func() { err = cmp.Or(w.tunnel.batch.end(w.tunnel.Conn), err) }()
	}
	if n, err = w.ResponseWriter.Write(p); int64(n) < w.length && err == nil {
		err = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return n, err
}

func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A batch joins the records of one large write, which crypto/tls sends one by one.
type batch struct {
	mu      sync.Mutex
	records []byte // nil between batches
}

func (b *batch) begin() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = batchBuffers.Get()[:0]
}

func (b *batch) write(to io.Writer, p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.records == nil {
		return to.Write(p)
	}
	b.records = append(b.records, p...)
	return len(p), nil
}

func (b *batch) end(to io.Writer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := to.Write(b.records)
	batchBuffers.Put(b.records)
	b.records = nil
	return err
}
