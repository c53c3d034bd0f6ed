package web

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// MaxBody is the most of a body that a rule or an approver can be shown.
const MaxBody = 32 << 20

// ErrTooLarge is the error of a body past [MaxBody].
var ErrTooLarge = fmt.Errorf("the body is larger than %d MiB, the most that the gateway reads", MaxBody>>20)

// A Body lets a request's body be looked at and still be sent. Its methods may
// be called from several goroutines.
type Body interface {
	// Peek returns the first n bytes or more, and fewer only if that is all.
	Peek(n int) ([]byte, error)

	// Reserve accounts for memory that is about to be spent on the body.
	Reserve(bytes int) error
}

// Whole returns all of a request's body.
func Whole(r *http.Request, body Body) ([]byte, error) {
	if r.ContentLength > MaxBody {
		return nil, ErrTooLarge
	}
	data, err := body.Peek(MaxBody + 1)
	if len(data) > MaxBody {
		return nil, ErrTooLarge
	}
	return data, err
}

// MediaType returns the request's Content-Type, without parameters, if the
// body's bytes are that and nothing else: uncompressed, and in UTF-8 if text.
func MediaType(header http.Header) (string, error) {
	for _, encoding := range header["Content-Encoding"] {
		if !strings.EqualFold(encoding, "identity") {
			return "", fmt.Errorf("the body has Content-Encoding %.40q; send it uncompressed", encoding)
		}
	}
	if len(header["Content-Type"]) != 1 {
		return "", errors.New("the body needs exactly one Content-Type")
	}
	mediaType, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return "", fmt.Errorf("its Content-Type is malformed: %w", err)
	}
	// Servers that search the whole header find a charset in any parameter.
	charsets := strings.Count(strings.ToLower(header.Get("Content-Type")), "charset")
	switch charset := strings.ToLower(parameters["charset"]); {
	case charsets == 0, charsets == 1 && (charset == "utf-8" || charset == "utf8" || charset == "us-ascii"):
		return mediaType, nil
	}
	return "", errors.New("the body's charset is not UTF-8; send it as UTF-8")
}

const formType = "application/x-www-form-urlencoded"

func isJSON(mediaType string) bool {
	return mediaType == "application/json" || strings.HasSuffix(mediaType, "+json") || strings.HasPrefix(mediaType, "application/x-amz-json-")
}

// BodyValue reads a JSON or form body for rules. An empty body is null.
func BodyValue(r *http.Request, body Body) (policy.Value, error) {
	data, err := Whole(r, body)
	if err != nil || len(data) == 0 {
		return policy.Value{}, err
	}
	mediaType, err := MediaType(r.Header)
	switch {
	case err != nil:
		return policy.Value{}, err
	case !isJSON(mediaType) && mediaType != formType:
		return policy.Value{}, fmt.Errorf("a body of type %.80s cannot be read; send JSON or a URL-encoded form", mediaType)
	}
	if err := reserveParsed(body, data); err != nil {
		return policy.Value{}, err
	}
	if mediaType != formType {
		return JSON(data)
	}
	// Many servers read JSON whatever its label, and would see other fields than a form has.
	if looksLikeJSON(data) {
		return policy.Value{}, errors.New("the body is labelled as a form but is not one; for JSON, send Content-Type: application/json")
	}
	return Form(string(data))
}

// looksLikeJSON counts a NUL, which gives away UTF-16 and UTF-32.
func looksLikeJSON(data []byte) bool {
	start := bytes.TrimLeft(data, "\ufeff \t\r\n")
	return bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")) || bytes.IndexByte(data, 0) >= 0
}

// reserveParsed accounts for data once it is a tree, which for a list of
// digits is many times its size.
func reserveParsed(body Body, data []byte) error {
	const bytesPerValue = 200
	values := 1
	for _, opener := range []string{",", "&", "[", "{"} {
		values += bytes.Count(data, []byte(opener))
	}
	return body.Reserve(len(data) + min(values, maxValues)*bytesPerValue)
}
