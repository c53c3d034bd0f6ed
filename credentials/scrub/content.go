package scrub

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// Text of a declared length up to gatherLimit is read before its header is
	// passed on, so that the length can be corrected. After gatherTime it counts
	// as a stream, and keeps its length instead.
	gatherLimit = 256 << 10
	gatherTime  = 50 * time.Millisecond
)

// whole returns the scrubbed body of a response, and corrects its header.
func (s *Set) whole(response *http.Response, budget Budget) (io.Reader, error) {
	var content io.Reader = response.Body
	media := mediaType(response.Header)
	framing, framed := framingOf(response.Header)
	codings, err := contentCodings(response.Header, budget)
	if err != nil {
		return nil, err
	}
	if len(codings) > 0 {
		if !framed && (response.ContentLength > 0 || isArchive(media)) {
			stored := s.inspect(response.Request.Context(), content, codings, budget)
			if err := stored.advance(); err == nil {
				return s.reader(stored, fitted), nil
			} else if !errors.Is(err, errCompressedSecret) {
				return nil, err
			}
			content = stored.undecoded() // nothing has been passed on yet
		}
		content = decode(content, codings)
		response.Header.Del("Content-Encoding")
		dropChecksums(response.Header)
		setLength(response, -1)
	}
	switch {
	case framed:
		return s.messages(response, content, framing, budget), nil
	case !isText(media):
		return s.reader(content, fitted), nil
	case response.ContentLength < 0:
		return s.reader(content, exact), nil
	case response.ContentLength > gatherLimit:
		return s.reader(content, fitted), nil
	}
	text, rest := gather(content, response.ContentLength)
	if rest != nil {
		return s.reader(io.MultiReader(bytes.NewReader(text), rest), fitted), nil
	}
	text, _ = s.replace(text, exact, true)
	if length := int64(len(text)); length != response.ContentLength {
		setLength(response, length)
	}
	return bytes.NewReader(text), nil
}

// gather reads a body to its end. If that fails or is slow, it also returns a
// reader for the rest.
func gather(source io.Reader, length int64) (text []byte, rest io.Reader) {
	if arrived, ok := source.(interface{ Len() int }); ok && int64(arrived.Len()) == length {
		text = make([]byte, length)
		if n, err := io.ReadFull(source, text); err != nil {
			return text[:n], &pieceReader{err: err}
		}
		return text, nil
	}
	type result struct {
		n   int
		err error
	}
	text = make([]byte, 0, length+1) // with room to read the end
	results := make(chan result, 1)
	timer := time.NewTimer(gatherTime)
	defer timer.Stop()
	for len(text) < cap(text) {
		space := text[len(text):cap(text)]
		go func() {
			n, err := source.Read(space)
			results <- result{n, err}
		}()
		select {
		case read := <-results:
			if text = text[:len(text)+read.n]; errors.Is(read.err, io.EOF) {
				return text, nil
			} else if read.err != nil {
				return text, &pieceReader{err: read.err}
			}
		case <-timer.C:
			return text, io.MultiReader(&pieceReader{next: func([]byte) ([]byte, error) {
				read := <-results
				if read.err == nil {
					read.err = io.EOF // of this piece
				}
				return space[:read.n], read.err
			}}, source)
		}
	}
	return text, source
}

func mediaType(header http.Header) string {
	media, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// isText reports whether content stays valid when a part of it changes length.
func isText(media string) bool {
	return media == "" || strings.HasPrefix(media, "text/") ||
		slices.ContainsFunc([]string{"json", "xml", "yaml", "javascript", "urlencoded"}, func(kind string) bool {
			return strings.HasSuffix(media, kind)
		}) || strings.HasPrefix(media, "application/x-amz-json")
}

// isArchive reports whether compression is more likely the file's than the transfer's.
func isArchive(media string) bool {
	return slices.ContainsFunc([]string{"gzip", "tar", "tgz", "zstd", "octet-stream"}, func(kind string) bool {
		return strings.HasSuffix(media, kind)
	})
}

func setLength(response *http.Response, length int64) {
	response.ContentLength = length
	if length < 0 {
		response.Header.Del("Content-Length")
	} else {
		response.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// dropChecksums is for a body that is the same content in other bytes.
func dropChecksums(header http.Header) {
	for name := range header {
		if strings.HasPrefix(name, "X-Amz-Checksum-") || slices.Contains([]string{"Content-Md5", "Content-Digest", "Digest", "X-Amz-Crc32", "X-Ms-Content-Crc64"}, name) {
			delete(header, name)
		}
	}
}
