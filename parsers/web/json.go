package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	maxValues = 200_000
	maxDepth  = 200
)

// JSON reads one JSON document for rules. A repeated key or invalid UTF-8 is an
// error, and so is looking up a key that is also there in another spelling.
func JSON(data []byte) (policy.Value, error) {
	reader := newJSONReader(withoutBOM(data))
	value, err := reader.value()
	if err == nil {
		err = reader.end()
	}
	if err != nil {
		return policy.Value{}, errJSON(err)
	}
	return value, nil
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

func errJSON(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the body's JSON cannot be read at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	return fmt.Errorf("the body's JSON cannot be read: %w", err)
}

type jsonReader struct {
	*jsontext.Decoder
	values int
}

func newJSONReader(data []byte) *jsonReader {
	return &jsonReader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(data))}
}

func (r *jsonReader) end() error {
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows its end")
	}
	return nil
}

func (r *jsonReader) value() (policy.Value, error) {
	if r.values++; r.values > maxValues || r.StackDepth() > maxDepth {
		return policy.Value{}, fmt.Errorf("it has more than %d values or %d levels", maxValues, maxDepth)
	}
	token, err := r.ReadToken()
	if err != nil {
		return policy.Value{}, err
	}
	switch token.Kind() {
	case '{':
		fields, err := r.fields()
		return looseObject(fields, nil), err
	case '[':
		return r.list()
	case '"':
		return policy.String(token.String()), nil
	case '0':
		return number(token.String())
	case 't', 'f':
		return policy.Bool(token.Bool()), nil
	default:
		return policy.Value{}, nil
	}
}

func number(text string) (policy.Value, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return policy.Value{}, errors.New("a number is out of range")
	}
	return policy.Number(n), nil
}

func (r *jsonReader) list() (policy.Value, error) {
	var items []policy.Value
	for r.PeekKind() != ']' {
		item, err := r.value()
		if err != nil {
			return policy.Value{}, err
		}
		items = append(items, item)
	}
	_, err := r.ReadToken()
	return policy.List(items...), err
}

// fields reads an object whose opening brace has been read.
func (r *jsonReader) fields() (map[string]policy.Value, error) {
	fields := map[string]policy.Value{}
	for r.PeekKind() != '}' {
		token, err := r.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		if fields[key], err = r.value(); err != nil {
			return nil, err
		}
	}
	_, err := r.ReadToken()
	return fields, err
}
