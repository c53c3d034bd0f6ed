package credentials

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// maxFieldBody is the largest body that is searched for a credential's fields.
const maxFieldBody = 8 << 20

// A filling checks that the named fields hold only the placeholder. If it has
// the secret it puts that in, and leaves every other byte as it was.
type filling struct {
	placeholder string
	names       []string
	secret      *Secret
}

// claim reports whether a field is one of the named, and objects to a second copy or another spelling.
func (f filling) claim(given string, seen map[string]bool) (bool, error) {
	for _, name := range f.names {
		if !alike(given, name) {
			continue
		}
		if given != name || seen[name] {
			return false, errAmbiguous(name)
		}
		seen[name] = true
		return true, nil
	}
	return false, nil
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// form fills a query string or a URL-encoded body.
func (f filling) form(encoded string) (string, error) {
	if len(f.names) == 0 || encoded == "" {
		return encoded, nil
	}
	var filled strings.Builder
	seen := map[string]bool{}
	for pair := range strings.SplitAfterSeq(encoded, "&") {
		key, value, _ := strings.Cut(strings.TrimSuffix(pair, "&"), "=")
		claimed, err := f.claim(unescape(key), seen)
		if err != nil {
			return "", err
		}
		if claimed && unescape(value) != f.placeholder {
			return "", errForeign(unescape(key), f.placeholder)
		}
		// Some servers also split at a semicolon, and to the others it is text.
		for _, rest, more := strings.Cut(pair, ";"); more; {
			var hidden string
			hidden, rest, more = strings.Cut(rest, ";")
			hidden, _, _ = strings.Cut(hidden, "=")
			if at := slices.IndexFunc(f.names, func(name string) bool { return alike(unescape(hidden), name) }); at >= 0 {
				return "", errAmbiguous(f.names[at])
			}
		}
		if claimed && f.secret != nil {
			pair = key + "=" + url.QueryEscape(f.secret.Reveal()) + pair[len(key)+1+len(value):]
		}
		filled.WriteString(pair)
	}
	return filled.String(), nil
}

// formStart tells a form from JSON or XML that only claims to be one. A server
// that saw through the claim would find the secret inside the agent's own text.
var formStart = lazy.Regexp(`^[\w.%+~-][\w.%+~\[\]-]*(=|&|$)`)

// body leaves the request with a body that can be read again.
func (f filling) body(request *http.Request) error {
	if len(f.names) == 0 || request.Body == nil || request.Body == http.NoBody {
		return nil
	}
	if request.Header.Get("Content-Encoding") != "" || len(request.Header["Content-Type"]) > 1 {
		return errors.New("the credential goes in the body, so send that uncompressed and with one Content-Type")
	}
	content, err := io.ReadAll(io.LimitReader(request.Body, maxFieldBody+1))
	if err != nil {
		return err
	}
	if len(content) > maxFieldBody {
		return fmt.Errorf("the credential goes in the body, which can be %d MiB at most", maxFieldBody>>20)
	}
	filled, err := f.content(request.Header.Get("Content-Type"), content)
	if err != nil {
		return err
	}
	if f.secret != nil {
		content, request.ContentLength, request.TransferEncoding = filled, int64(len(filled)), nil
	}
	setBody(request, content)
	return nil
}

func setBody(request *http.Request, content []byte) {
	request.GetBody = func() (io.ReadCloser, error) {
		if len(content) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	request.Body, _ = request.GetBody()
}

// content fills a body that is what it claims to be. Any other is only checked,
// since many servers read JSON or a form whatever the Content-Type says.
func (f filling) content(contentType string, content []byte) ([]byte, error) {
	media, parameters, _ := mime.ParseMediaType(contentType)
	start := bytes.TrimLeft(content, "\ufeff \t\r\n")
	checking := filling{f.placeholder, f.names, nil}
	switch {
	case len(start) == 0:
		return content, nil
	case media == "multipart/form-data":
		return f.multipart(content, parameters["boundary"])
	case media == "application/json" || strings.HasSuffix(media, "+json"):
		return f.json(content)
	case media == "application/x-www-form-urlencoded" && formStart().Match(content):
		filled, err := f.form(string(content))
		return []byte(filled), err
	case start[0] == '{' || start[0] == '[':
		if _, err := checking.json(start); err != nil {
			return nil, err
		}
	}
	_, err := checking.form(string(content))
	return content, err
}

func (f filling) multipart(content []byte, boundary string) ([]byte, error) {
	var filled bytes.Buffer
	reader, writer := multipart.NewReader(bytes.NewReader(content), boundary), multipart.NewWriter(&filled)
	if err := writer.SetBoundary(boundary); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for {
		part, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means a form that is cut short
			err = writer.Close()
			return filled.Bytes(), err
		}
		if err != nil {
			return nil, errors.New("the body is not a valid multipart form")
		}
		value, err := io.ReadAll(part)
		if err != nil || part.FormName() == "" || len(part.Header["Content-Disposition"]) > 1 {
			return nil, errors.New("each part of the form must be whole and have one name")
		}
		claimed, err := f.claim(part.FormName(), seen)
		switch {
		case err != nil:
			return nil, err
		case claimed && (string(value) != f.placeholder || strings.Contains(strings.ToLower(part.Header.Get("Content-Disposition")), "filename")):
			return nil, errForeign(part.FormName(), f.placeholder)
		case claimed && f.secret != nil:
			value = []byte(f.secret.Reveal())
		}
		into, err := writer.CreatePart(part.Header)
		if err != nil {
			return nil, err
		}
		_, _ = into.Write(value) // to a buffer
	}
}

func (f filling) json(content []byte) (_ []byte, err error) {
	if !json.Valid(content) {
		return nil, errors.New("the credential goes in the body, which is not valid JSON")
	}
	for _, name := range f.names {
		if content, err = f.jsonField(content, strings.Split(name, "."), true); err != nil {
			return nil, err
		}
	}
	return content, nil
}

// jsonField fills the field at path in valid JSON, or in each element of a batch.
func (f filling) jsonField(value []byte, path []string, mayBeBatch bool) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	opening, _ := decoder.Token()
	batch := mayBeBatch && opening == json.Delim('[')
	if !batch && opening != json.Delim('{') {
		return value, nil
	}
	var (
		filled []byte
		copied int64
		step   = filling{names: path[:1]}
		seen   = map[string]bool{}
	)
	for decoder.More() {
		claimed, rest := batch, path
		if !batch {
			key, err := decoder.Token()
			if err == nil {
				claimed, err = step.claim(key.(string), seen)
			}
			if err != nil {
				return nil, err
			}
			rest = path[1:]
		}
		var member json.RawMessage
		err := decoder.Decode(&member)
		start := decoder.InputOffset() - int64(len(member))
		switch {
		case err == nil && !claimed:
			continue
		case err == nil && len(rest) > 0:
			member, err = f.jsonField(member, rest, false)
		case err == nil:
			member, err = f.jsonValue(member, path[0])
		}
		if err != nil {
			return nil, err
		}
		filled, copied = append(append(filled, value[copied:start]...), member...), decoder.InputOffset()
	}
	return append(filled, value[copied:]...), nil
}

func (f filling) jsonValue(value []byte, name string) ([]byte, error) {
	var text string
	if json.Unmarshal(value, &text) != nil || text != f.placeholder {
		return nil, errForeign(name, f.placeholder)
	}
	if f.secret == nil {
		return value, nil
	}
	return json.Marshal(f.secret.Reveal())
}
