package resource

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/resources"
)

const (
	// maxInMemory is the largest body that is kept off the disk.
	maxInMemory = 64 << 10

	// maxSpooled is how much one agent's bodies may take up at a time.
	maxSpooled = 4 * agentapi.MaxWriteBytes
)

// A Body is content that has arrived whole, so that what is judged is what is used.
type Body struct {
	Size   int64
	SHA256 string

	memory []byte
	file   *os.File
	used   *atomic.Int64 // by all of the agent's
	dir    string
}

// NewBody is for content that is already in memory. It needs no closing.
func NewBody(content []byte) *Body {
	digest := sha256.Sum256(content)
	return &Body{Size: int64(len(content)), SHA256: hex.EncodeToString(digest[:]), memory: content}
}

// receive reads a call's raw body. Close it afterwards.
func (s *Service) receive(c *web.APICall) (*Body, error) {
	if c.Request.ContentLength > agentapi.MaxWriteBytes {
		return nil, resources.ErrTooLarge()
	}
	body, hash := &Body{used: s.spooled.Get(c.Identity.Agent), dir: c.Gate.Config().Gateway.StateDir}, sha256.New()
	if _, err := io.Copy(io.MultiWriter(spooler{body}, hash), c.Request.Body); err != nil {
		body.Close()
		return nil, err
	}
	body.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return body, nil
}

type spooler struct{ *Body }

func (b spooler) Write(p []byte) (_ int, err error) {
	b.Size += int64(len(p))
	switch used := b.used.Add(int64(len(p))); {
	case b.Size > agentapi.MaxWriteBytes:
		return 0, resources.ErrTooLarge()
	case used > maxSpooled:
		return 0, resources.Fail(http.StatusTooManyRequests, "Nothing was written. Wait for the others, and retry.", "an agent's writes may have %d MiB under way at a time", maxSpooled>>20)
	case b.Size <= maxInMemory:
		b.memory = append(b.memory, p...)
		return len(p), nil
	case b.file == nil:
		if b.file, err = os.CreateTemp(b.dir, "body-*"); err != nil {
			return 0, err
		}
		_, err = b.file.Write(b.memory)
		if b.memory, err = nil, errors.Join(err, os.Remove(b.file.Name())); err != nil {
			return 0, err
		}
	}
	return b.file.Write(p)
}

// Reader reads it from the start. A nil Body is empty.
func (b *Body) Reader() io.Reader {
	switch {
	case b == nil:
		return http.NoBody
	case b.file == nil:
		return bytes.NewReader(b.memory)
	}
	return io.NewSectionReader(b.file, 0, b.Size)
}

// Close gives back the room that it took.
func (b *Body) Close() {
	if b.used != nil {
		b.used.Add(-b.Size)
	}
	if b.file != nil {
		b.file.Close()
	}
}
