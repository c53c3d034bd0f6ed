package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	overrideField = "_method"

	// overrideStarts are the bytes that a spelling of it can begin with. The last four begin Unicode's spaces.
	overrideStarts = "_.%" + keyPadding + "\t\n\v\f\r\xc2\xe1\xe2\xe3"

	// A body of up to maxAwaited is read before the decision. Any other is searched
	// as it is sent, so that uploads and streams neither wait nor fill the memory.
	maxAwaited = 64 << 10

	maxKeyBytes    = 128
	maxPartHeaders = 16 << 10
)

// ErrOverride is the error of a body whose _method could not be judged.
var ErrOverride = errors.New("the body has a _method field, or could hide one, which many servers take for the request's method; leave it out and use that method itself")

// A finder is given a body piece by piece, and reports when it has met the field.
// It errs on the side of the most lenient server.
type finder func(piece []byte) bool

var boundaryParameter = regexp.MustCompile(`(?i)boundary[^=]*=\s*"?([^";,\s]+)`)

// findersFor returns none unless Rails, Laravel or Spring would look in the body.
func findersFor(r *http.Request) (finders []finder) {
	if r.Method != http.MethodPost || r.ContentLength == 0 {
		return nil
	}
	declared := strings.Join(r.Header["Content-Type"], ",")
	lower := strings.ToLower(declared)
	isForm := r.Header.Get("Content-Type") == "" || strings.Contains(lower, formType) || strings.IndexAny(lower, ";,") == 0
	if strings.Contains(lower, "multipart/") {
		boundaries := boundaryParameter.FindAllStringSubmatch(declared, 2)
		if len(boundaries) > 1 {
			return []finder{func([]byte) bool { return true }}
		}
		if isForm = isForm || boundaries == nil; boundaries != nil {
			finders = append(finders, multipartFinder([]byte("--"+boundaries[0][1])))
		}
	}
	if isForm {
		finders = append(finders, formFinder())
	}
	if strings.Contains(lower, "/json") || strings.Contains(lower, "+json") {
		finders = append(finders, jsonFinder())
	}
	return finders
}

func finds(finders []finder, piece []byte) bool {
	return slices.ContainsFunc(finders, func(find finder) bool { return find(piece) })
}

// bodyMethods returns the methods that a short body asks for. For any other it
// leaves the search to [Reading.Guard].
func (r *request) bodyMethods(reading *Reading) ([]string, error) {
	finders := findersFor(r.Request)
	if finders == nil || r.ContentLength < 0 || r.ContentLength > maxAwaited || r.Header["Expect"] != nil {
		reading.finders = finders
		return nil, nil
	}
	data, err := Whole(r.Request, r.body)
	if err != nil || !finds(finders, data) {
		return nil, err
	}
	var asked []string
	switch mediaType, _ := MediaType(r.Header); {
	case len(finders) > 1:
	case mediaType == formType:
		asked = looseQuery(string(data), overrideField)
	case isJSON(mediaType):
		message, _ := readEnvelope(withoutBOM(data))
		if method, _ := message.text(overrideField); method != "" {
			asked = []string{method}
		}
	}
	if asked == nil {
		return nil, ErrOverride
	}
	return asked, nil
}

// Guard returns the body to send. If that was not searched for _method before the
// decision, it fails with [ErrOverride] before the field's value.
func (r *Reading) Guard(body io.ReadCloser) io.ReadCloser {
	if r.finders == nil || body == nil {
		return body
	}
	return &guardedBody{ReadCloser: body, finders: r.finders}
}

type guardedBody struct {
	io.ReadCloser
	finders []finder
	found   bool
}

func (g *guardedBody) Read(p []byte) (int, error) {
	n, err := g.ReadCloser.Read(p)
	if g.found = g.found || finds(g.finders, p[:n]); g.found {
		return 0, ErrOverride
	}
	return n, err
}

func formFinder() finder {
	var (
		key      []byte
		skipping bool // a value, or a key that begins as no spelling of the field does
	)
	return func(piece []byte) bool {
		for _, c := range piece {
			switch {
			case c == '&' || c == ';':
				key, skipping = key[:0], false
			case skipping:
			case len(key) == 0 && strings.IndexByte(overrideStarts, c) < 0:
				skipping = true
			case c == '=':
				if skipping = true; len(key) >= len(overrideField) && isParameter(string(key), overrideField) {
					return true
				}
			case len(key) < maxKeyBytes:
				// Servers drop any amount of padding in front of a name.
				if key = append(key, c); len(key) <= len("%20") && strings.Trim(unescape(string(key)), keyPadding) == "" {
					key = key[:0]
				}
			}
		}
		return false
	}
}

// jsonFinder looks at the keys of the outermost object.
func jsonFinder() finder {
	var (
		depth             int
		inString, escaped bool
		text              []byte // the start of the latest string
	)
	return func(piece []byte) bool {
		for len(piece) > 0 {
			if inString {
				run, rest, quote := bytes.Cut(piece, []byte{'"'})
				text = append(text, piece[:min(len(piece)-len(rest), maxKeyBytes-len(text))]...)
				backslashes := len(run) - len(bytes.TrimRight(run, `\`))
				if escaped && backslashes == len(run) {
					backslashes++ // the one that ended the last piece
				}
				if piece, escaped = rest, backslashes%2 == 1; quote {
					inString, escaped = escaped, false
				}
				continue
			}
			c := piece[0]
			switch piece = piece[1:]; c {
			case '"':
				inString, text = true, append(text[:0], c)
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			case ':':
				var key string
				if depth == 1 && bytes.ContainsAny(text, `_\`) && json.Unmarshal(text, &key) == nil && key == overrideField {
					return true
				}
			}
		}
		return false
	}
}

var (
	partPunctuation = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", `\`, "", `"`, "", "'", "", "[", "", "]", "")
	overridePart    = regexp.MustCompile(`(?i)([^e]name\*?=(utf-8)?|content-id:)[_.]method`)
)

// multipartFinder looks at all that lies between a boundary and an empty line.
func multipartFinder(boundary []byte) finder {
	var pending []byte
	return func(piece []byte) bool {
		pending = append(pending, piece...)
		rest := pending
		for {
			start := bytes.Index(rest, boundary)
			if start < 0 {
				rest = rest[max(0, len(rest)-len(boundary)):]
				break
			}
			rest = rest[start:]
			if len(rest) > len(boundary) && !strings.ContainsRune(" \t\r\n,;\"", rune(rest[len(boundary)])) {
				rest = rest[1:]
				continue
			}
			emptyLine := "\r\n\r\n"
			if bytes.HasPrefix(rest[len(boundary):], []byte("\n")) {
				emptyLine = "\n\n"
			}
			headers, content, whole := bytes.Cut(rest, []byte(emptyLine))
			if len(headers) > maxPartHeaders || (whole && overridePart.MatchString(partPunctuation.Replace(unescape(string(headers))))) {
				return true
			}
			if !whole {
				break
			}
			rest = content
		}
		pending = append(pending[:0], rest...)
		return false
	}
}
