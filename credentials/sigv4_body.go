package credentials

import (
	"bufio"
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

const (
	// A body that comes without its hash must be read before it is signed. S3
	// always gets the hash.
	maxUnhashedBody = 128 << 20

	// A chunk's signature comes before its data. SDKs send 64 KiB to 1 MiB.
	maxChunk = 8 << 20
)

type budgetKey struct{}

// WithBudget makes a signer ask for the memory in which it keeps a request's body.
func WithBudget(ctx context.Context, budget scrub.Budget) context.Context {
	return context.WithValue(ctx, budgetKey{}, budget)
}

func budgetOf(request *http.Request) scrub.Budget {
	budget, _ := request.Context().Value(budgetKey{}).(scrub.Budget)
	return budget
}

// hashBody returns the body's SHA-256, and leaves the body to be read again.
func hashBody(request *http.Request) (string, error) {
	if request.Body == nil || request.Body == http.NoBody {
		return hashOf(nil), nil
	}
	var pieces net.Buffers // which unlike one slice are never copied to grow
	hash, budget := sha256.New(), budgetOf(request)
	for size := 0; ; {
		room := min(max(size, 4<<10), 1<<20)
		if err := budget.Take(room); err != nil {
			return "", err
		}
		piece := bytes.NewBuffer(make([]byte, 0, room))
		n, err := io.CopyN(io.MultiWriter(piece, hash), request.Body, int64(room))
		pieces, size = append(pieces, piece.Bytes()), size+int(n)
		switch {
		case size > maxUnhashedBody:
			return "", errNeedsHash
		case errors.Is(err, io.EOF):
			request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(slices.Clone(pieces))), nil }
			request.Body, _ = request.GetBody()
			return hex.EncodeToString(hash.Sum(nil)), nil
		case err != nil:
			return "", err
		}
	}
}

var errNeedsHash = fmt.Errorf("a body over %d MiB needs its hash in %s", maxUnhashedBody>>20, payloadHeader)

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func keyedHash(key []byte, text string) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(text))
	return hash.Sum(nil)
}

var (
	chunkLine = lazy.Regexp(`^([0-9A-Fa-f]{1,8});chunk-signature=[0-9a-f]{64}\r\n$`)

	errChunks = fmt.Errorf("the body is not in signed aws-chunked form, with chunks of %d MiB at most", maxChunk>>20)
)

// A chunkSigner replaces the chain of signatures in an aws-chunked body, one
// chunk at a time. The length stays the same. The SDK's signer has no way to
// sign the trailer, so the chain is worked out here.
type chunkSigner struct {
	io.Closer
	source *bufio.Reader
	room   scrub.Share

	key      []byte
	context  string // the time and the scope
	previous string // signature

	ready   bytes.Buffer
	ended   bool // the empty chunk has passed
	trailer []byte
}

func newChunkSigner(request *http.Request, scope *signingScope, keys aws.Credentials, now time.Time, seed string) *chunkSigner {
	steps := []string{now.Format("20060102"), scope.region, scope.service, "aws4_request"}
	key := []byte("AWS4" + keys.SecretAccessKey)
	for _, step := range steps {
		key = keyedHash(key, step)
	}
	return &chunkSigner{
		Closer: request.Body, source: bufio.NewReader(request.Body), room: scrub.Share{Budget: budgetOf(request)},
		key: key, context: now.Format("20060102T150405Z") + "\n" + strings.Join(steps, "/"), previous: seed,
	}
}

func (c *chunkSigner) Read(p []byte) (int, error) {
	if c.ready.Len() == 0 {
		if err := c.next(); err != nil {
			c.ready.Reset()
			return 0, err
		}
	}
	return c.ready.Read(p)
}

func (c *chunkSigner) sign(kind, hashes string) string {
	c.previous = hex.EncodeToString(keyedHash(c.key, "AWS4-HMAC-SHA256-"+kind+"\n"+c.context+"\n"+c.previous+"\n"+hashes))
	return c.previous
}

func (c *chunkSigner) next() error {
	line, err := c.source.ReadSlice('\n')
	switch {
	case err == io.EOF && c.ended && len(line) == 0:
		return io.EOF
	case err == io.EOF || errors.Is(err, bufio.ErrBufferFull):
		return errChunks
	case err != nil:
		return err
	case c.ended:
		return c.trailerLine(line)
	}
	match := chunkLine().FindSubmatch(line)
	if match == nil {
		return errChunks
	}
	size, _ := strconv.ParseInt(string(match[1]), 16, 64) // as matched
	if size > maxChunk {
		return errChunks
	}
	if err := c.room.GrowTo(2 * int(size)); err != nil { // the buffer doubles
		return err
	}
	c.ready.Write(line)
	if c.ended = size == 0; !c.ended {
		if _, err := io.CopyN(&c.ready, c.source, size+2); err != nil || !bytes.HasSuffix(c.ready.Bytes(), []byte("\r\n")) {
			return errChunks
		}
	}
	chunk := c.ready.Bytes()
	copy(chunk[len(line)-2-2*sha256.Size:], c.sign("PAYLOAD", hashOf(nil)+"\n"+hashOf(chunk[len(line):][:size])))
	return nil
}

func (c *chunkSigner) trailerLine(line []byte) error {
	name, value, _ := strings.Cut(strings.TrimSpace(string(line)), ":")
	name, value = strings.ToLower(name), strings.TrimSpace(value)
	switch {
	case name == "x-amz-trailer-signature" && len(value) == 2*sha256.Size:
		line = bytes.Replace(line, []byte(value), []byte(c.sign("TRAILER", hashOf(c.trailer))), 1)
	case len(c.trailer) > 16<<10:
		return errChunks
	case name != "":
		c.trailer = append(c.trailer, name+":"+value+"\n"...)
	}
	c.ready.Write(line)
	return nil
}
