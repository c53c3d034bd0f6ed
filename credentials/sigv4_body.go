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
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const (
	// A body that comes without its hash must be read before it is signed: into
	// memory if it is small, else into a file. S3 always gets the hash.
	maxBodyInMemory = 1 << 20
	maxBodyOnDisk   = 128 << 20

	// A chunk's signature comes before its data. SDKs send 64 KiB to 1 MiB.
	maxChunk = 8 << 20
)

// hashBody returns the body's SHA-256, and leaves the body to be read again.
func hashBody(request *http.Request) (string, error) {
	if request.Body == nil || request.Body == http.NoBody {
		return hashOf(nil), nil
	}
	start, err := io.ReadAll(io.LimitReader(request.Body, maxBodyInMemory))
	if err != nil {
		return "", err
	}
	if len(start) < maxBodyInMemory {
		setBody(request, start)
		return hashOf(start), nil
	}
	spool, err := newSpool(request.Context())
	if err != nil {
		return "", err
	}
	source := io.LimitReader(io.MultiReader(bytes.NewReader(start), request.Body), maxBodyOnDisk+1)
	request.Body, request.GetBody = spool, nil // closed with the request, even after an error
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(spool, hash), source)
	if err != nil {
		return "", err
	}
	if size > maxBodyOnDisk {
		return "", errNeedsHash
	}
	_, err = spool.Seek(0, io.SeekStart)
	return hex.EncodeToString(hash.Sum(nil)), err
}

var errNeedsHash = fmt.Errorf("a body over %d MiB needs its hash in %s", maxBodyOnDisk>>20, payloadHeader)

// spools bounds how much of the temporary folder all agents together can fill.
var spools = make(chan struct{}, 4)

// A spool is a file without a name.
type spool struct {
	io.ReadWriteSeeker
	release func() error
}

func newSpool(ctx context.Context) (spool, error) {
	select {
	case spools <- struct{}{}:
	case <-ctx.Done():
		return spool{}, ctx.Err()
	}
	file, err := os.CreateTemp("", "wirelatch-body-")
	if err != nil {
		<-spools
		return spool{}, err
	}
	_ = os.Remove(file.Name()) // its maker can always remove it
	return spool{file, sync.OnceValue(func() error {
		<-spools
		return file.Close()
	})}, nil
}

func (s spool) Close() error { return s.release() }

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func keyedHash(key []byte, text string) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(text))
	return hash.Sum(nil)
}

var (
	chunkLine = regexp.MustCompile(`^([0-9A-Fa-f]{1,8});chunk-signature=[0-9a-f]{64}\r\n$`)

	errChunks = fmt.Errorf("the body is not in signed aws-chunked form, with chunks of %d MiB at most", maxChunk>>20)
)

// A chunkSigner replaces the chain of signatures in an aws-chunked body, one
// chunk at a time. The length stays the same. The SDK's signer has no way to
// sign the trailer, so the chain is worked out here.
type chunkSigner struct {
	io.Closer
	source *bufio.Reader

	key      []byte
	context  string // the time and the scope
	previous string // signature

	ready   bytes.Buffer
	ended   bool // the empty chunk has passed
	trailer []byte
}

func newChunkSigner(body io.ReadCloser, scope *signingScope, keys aws.Credentials, now time.Time, seed string) *chunkSigner {
	steps := []string{now.Format("20060102"), scope.region, scope.service, "aws4_request"}
	key := []byte("AWS4" + keys.SecretAccessKey)
	for _, step := range steps {
		key = keyedHash(key, step)
	}
	return &chunkSigner{
		Closer: body, source: bufio.NewReader(body),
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
	match := chunkLine.FindSubmatch(line)
	if match == nil {
		return errChunks
	}
	size, _ := strconv.ParseInt(string(match[1]), 16, 64) // as matched
	if size > maxChunk {
		return errChunks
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
