package scrub

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// margin is how much more than the agent's range is fetched on each side, so
// that a secret across the edge is seen whole.
const margin = 16 << 10

const noEnd = math.MaxInt64 / 2

var (
	rangeHeaders = []string{"X-Ms-Range", "Range"} // Azure's own comes first there
	oneRange     = lazy.Regexp(`^(?i:bytes)=(\d{0,18})-(\d{0,18})$`)
	contentRange = lazy.Regexp(`^(?i:bytes)[ =](\d{1,18})-(\d{1,18})/(\d{1,18}|\*)$`)

	errNeedsWhole = errors.New("only the whole response can be searched")
	errOtherPart  = fmt.Errorf("%w: it is a part whose edges cannot be searched for secrets; send a GET with one Range, or none", ErrWithheld)
)

// A span is the bytes from first to last. A negative first counts from the end.
type span struct{ first, last int64 }

func rangeHeader(header http.Header) string {
	for _, name := range rangeHeaders {
		if len(header[name]) > 0 {
			return name
		}
	}
	return ""
}

func number(digits string, fallback int64) int64 {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n
	}
	return fallback
}

// widenRange adds the margin to a GET's byte range, and returns the range that
// the agent wants. Several ranges, like a malformed one, become a request for all.
func widenRange(request *http.Request) *span {
	name := rangeHeader(request.Header)
	asked := strings.Join(request.Header[name], ",")
	if request.Method != http.MethodGet || !strings.Contains(strings.ToLower(asked), "bytes") {
		return nil
	}
	dropRange(request.Header)
	match := oneRange().FindStringSubmatch(asked)
	if match == nil {
		return nil
	}
	wanted := span{number(match[1], -1), number(match[2], noEnd)}
	var widened string
	switch {
	case wanted.last < wanted.first || (wanted.first < 0 && (wanted.last == 0 || wanted.last == noEnd)):
		return nil
	case wanted.first < 0:
		widened, wanted = fmt.Sprintf("-%d", wanted.last+margin), span{-wanted.last, noEnd}
	case wanted.last == noEnd:
		widened = fmt.Sprintf("%d-", max(0, wanted.first-margin))
	default:
		widened = fmt.Sprintf("%d-%d", max(0, wanted.first-margin), wanted.last+margin)
	}
	request.Header.Set(name, "bytes="+widened)
	return &wanted
}

func dropRange(header http.Header) {
	for _, name := range rangeHeaders {
		delete(header, name)
	}
}

func withoutRange(request *http.Request) *http.Request {
	whole := copyRequest(request)
	whole.Body, whole.ContentLength = nil, 0
	dropRange(whole.Header)
	return whole
}

// isPart is false for the APIs that use ranges to count items.
func isPart(response *http.Response) bool {
	mayBe := response.StatusCode == http.StatusPartialContent || (response.StatusCode == http.StatusOK && response.Request.Method == http.MethodGet)
	return mayBe && (mediaType(response.Header) == "multipart/byteranges" ||
		strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Range")), "bytes"))
}

// part returns the bytes that the agent wants of a partial response, and corrects its header.
func (e Exchange) part(set *Set, response *http.Response, wanted *span) (io.Reader, error) {
	match := contentRange().FindStringSubmatch(response.Header.Get("Content-Range"))
	if match == nil || set.longest > margin {
		return nil, errOtherPart
	}
	got, size := span{number(match[1], 0), number(match[2], 0)}, number(match[3], noEnd)
	sure := got // the bytes whose surroundings are in sight
	if got.first > 0 {
		sure.first += margin
	}
	if got.last < size-1 {
		sure.last -= margin
	}
	if wanted == nil {
		// The parts of an S3 object have the edges that they were uploaded with.
		if sure != got && (response.Request.Method != http.MethodGet || !isS3Part(response)) {
			return nil, errOtherPart
		}
		wanted, sure = &got, got
	}
	give := span{wanted.first, min(wanted.last, sure.last)}
	if give.first < 0 {
		give.first = max(0, size+give.first)
	}
	if give.first >= size {
		response.StatusCode, response.Status = http.StatusRequestedRangeNotSatisfiable, "416 Range Not Satisfiable"
		response.Header = http.Header{"Content-Range": {"bytes */" + match[3]}}
		setLength(response, 0)
		return http.NoBody, nil
	}
	if give.first < sure.first || give.last < give.first {
		return nil, errOtherPart
	}
	content, err := e.clearPart(set, response, got == span{0, size - 1})
	if err != nil {
		return nil, err
	}
	if give != got {
		response.StatusCode, response.Status = http.StatusPartialContent, "206 Partial Content"
		dropChecksums(response.Header)
	}
	response.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", give.first, give.last, match[3]))
	setLength(response, give.last-give.first+1)
	return trim(content, give.first-got.first, response.ContentLength), nil
}

func isS3Part(response *http.Response) bool {
	return response.Request.URL.Query().Has("partNumber") && response.Header.Get("X-Amz-Mp-Parts-Count") != ""
}

// trim also reads past the end, which keeps the connection fit for reuse.
func trim(source io.Reader, skip, length int64) io.Reader {
	return &pieceReader{next: func(space []byte) ([]byte, error) {
		n, err := source.Read(space)
		from := min(skip, int64(n))
		to := min(from+length, int64(n))
		if skip, length = skip-from, length-(to-from); length > 0 {
			err = unexpected(err)
		}
		return space[from:to], err
	}}
}

// clearPart scrubs a part without changing its length. A piece of compressed data
// cannot be decoded, so it passes only once all of that version has been searched.
func (e Exchange) clearPart(set *Set, response *http.Response, complete bool) (io.Reader, error) {
	request, version := response.Request, response.Header.Get("Etag")
	codings, err := contentCodings(response.Header, e.Budget)
	switch {
	case err != nil || len(codings) == 0:
		return set.reader(response.Body, fitted), err
	case complete:
		stored := set.inspect(request.Context(), response.Body, codings, e.Budget)
		return set.reader(stored, fitted), stored.advance()
	case !strings.HasPrefix(version, `"`) && rangeHeader(request.Header) != "":
		return nil, errNeedsWhole
	}
	whole := withoutRange(request)
	whole.Header.Set("Accept-Encoding", "identity") // as for the part
	if isS3Part(response) {
		query := whole.URL.Query()
		query.Del("partNumber")
		whole.URL.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	return response.Body, set.cleared.once(whole.URL.String()+" "+version, func() error {
		all, _, err := e.send(whole)
		if err != nil {
			return err
		}
		defer all.Body.Close()
		if all.StatusCode != http.StatusOK || isPart(all) || version == "" || all.Header.Get("Etag") != version {
			return fmt.Errorf("%w: it changed while it was being searched for secrets; try again", ErrWithheld)
		}
		_, err = io.Copy(io.Discard, set.inspect(request.Context(), all.Body, codings, e.Budget))
		return err
	})
}

// clearedObjects remembers the compressed objects that hold no secret, so that
// a download in many parts fetches the whole only once.
type clearedObjects struct {
	setUp   sync.Once
	objects *lru.Cache[string, *clearance]
}

type clearance struct {
	sync.Mutex
	granted bool
}

func (c *clearedObjects) once(key string, search func() error) error {
	c.setUp.Do(func() { c.objects, _ = lru.New[string, *clearance](128) }) // fails only for a size below one
	object := new(clearance)
	if earlier, ok, _ := c.objects.PeekOrAdd(key, object); ok {
		object = earlier
	}
	object.Lock()
	defer object.Unlock()
	if object.granted {
		return nil
	}
	err := search()
	object.granted = err == nil
	return err
}
