package web

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wirelatch/wirelatch/policy"
)

// maxParts bounds a batch, and the keys of an envelope.
const maxParts = 100

// An envelope is a JSON object around a GraphQL or MCP message. Its values are
// well formed, and are decoded only if they are needed.
type envelope map[string]jsontext.Value

// readBatch reads one envelope, or a list of them.
func readBatch(data []byte) (batch []envelope, isList bool, err error) {
	data = withoutBOM(data)
	items := []jsontext.Value{data}
	if isList = jsontext.Value(data).Kind() == '['; isList {
		if _, items, err = split(data); err != nil {
			return nil, true, err
		}
		if len(items) == 0 {
			return nil, true, errors.New("the batch is empty")
		}
	}
	for _, item := range items {
		message, err := readEnvelope(item)
		if err != nil {
			return nil, isList, err
		}
		batch = append(batch, message)
	}
	return batch, isList, nil
}

func readEnvelope(data jsontext.Value) (envelope, error) {
	if data.Kind() != '{' {
		return nil, errJSON(errors.New("an object was expected"))
	}
	keys, values, err := split(data)
	if err != nil {
		return nil, err
	}
	message := make(envelope, len(keys))
	for i, key := range keys {
		message[key] = values[i]
	}
	return message, nil
}

// split takes an object or a list apart, without copying its values.
func split(data []byte) (keys []string, values []jsontext.Value, err error) {
	reader := newJSONReader(data)
	_, err = reader.ReadToken()
	for isObject := jsontext.Value(data).Kind() == '{'; err == nil && reader.PeekKind() != '}' && reader.PeekKind() != ']'; {
		if len(values) == maxParts {
			return nil, nil, fmt.Errorf("a batch or a message has more than %d parts; send fewer at once", maxParts)
		}
		if isObject {
			key, err := reader.ReadToken()
			if err != nil {
				return nil, nil, errJSON(err)
			}
			keys = append(keys, key.String())
		}
		var value jsontext.Value
		value, err = reader.ReadValue()
		end := int(reader.InputOffset())
		values = append(values, data[end-len(value):end])
	}
	if err == nil {
		_, err = reader.ReadToken()
	}
	if err == nil {
		err = reader.end()
	}
	if err != nil {
		return nil, nil, errJSON(err)
	}
	return keys, values, nil
}

// only refuses any other key, to which the server may give a meaning.
func (e envelope) only(known ...string) error {
	for _, key := range slices.Sorted(maps.Keys(e)) {
		if !slices.Contains(known, key) {
			return fmt.Errorf("the gateway cannot tell what %.80q would make the server do; remove it", key)
		}
	}
	return nil
}

// get returns nil for a key that is absent or null.
func (e envelope) get(key string) (jsontext.Value, error) {
	folded := policy.FoldKey(key)
	for other := range e {
		if other != key && policy.FoldKey(other) == folded {
			return nil, errSpelling(key, other)
		}
	}
	if bytes.Equal(e[key], []byte("null")) {
		return nil, nil
	}
	return e[key], nil
}

func (e envelope) text(key string) (text string, err error) {
	value, err := e.get(key)
	if value != nil && json.Unmarshal(value, &text) != nil {
		return "", fmt.Errorf("%q must be a string", key)
	}
	return text, err
}

func (e envelope) inner(key string) (envelope, error) {
	value, err := e.get(key)
	if value == nil {
		return nil, err
	}
	return readEnvelope(value)
}

func (e envelope) without(key string) envelope {
	e = maps.Clone(e)
	delete(e, key)
	return e
}
