package otlp

import (
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is protobuf, built field by field. The numbers are those of
// opentelemetry-proto, whose generated types the tests decode with.
type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// text mends invalid UTF-8, for which a receiver would refuse the whole batch.
func (m message) text(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), strings.ToValidUTF8(value, "\ufffd"))
}

func (m message) number(field protowire.Number, value int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value)) //nolint:gosec // as protobuf has an int64
}

func (m message) time(field protowire.Number, value time.Time) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), uint64(value.UnixNano())) //nolint:gosec // after 1970
}

// Fields of AnyValue and KeyValue.
const (
	valueString, valueBool, valueInt = 1, 2, 3
	pairKey, pairValue               = 1, 2
)

// attributes adds KeyValues to one field of a message, leaving out those that are zero.
type attributes struct {
	message
	field protowire.Number
}

func (a *attributes) add(key string, value message) {
	a.message = a.bytes(a.field, make(message, 0, 256).text(pairKey, key).bytes(pairValue, value))
}

func (a *attributes) addText(key, value string) {
	if value != "" {
		a.add(key, make(message, 0, 128).text(valueString, value))
	}
}

func (a *attributes) addNumber(key string, value int64) {
	if value != 0 {
		a.add(key, message{}.number(valueInt, value))
	}
}

func (a *attributes) addFlag(key string, value bool) {
	if value {
		a.add(key, message{}.number(valueBool, 1))
	}
}

// request wraps log records or spans, which are numbered alike up to there.
func request(resource message, items []message) message {
	const (
		resourceItems                = 1
		itsResource, scopeItems      = 1, 2
		itsScope, oneItem, scopeName = 1, 2, 1
	)
	if len(items) == 0 {
		return nil
	}
	scope := message{}.bytes(itsScope, message{}.text(scopeName, "wirelatch"))
	for _, item := range items {
		scope = scope.bytes(oneItem, item)
	}
	return message{}.bytes(resourceItems, message{}.bytes(itsResource, resource).bytes(scopeItems, scope))
}

// field returns the value of a message's field as it is encoded, but for its length, or nil.
func (m message) field(wanted protowire.Number) message {
	for len(m) > 0 {
		number, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			return nil
		}
		if number == wanted {
			_, _, tag := protowire.ConsumeTag(m)
			if kind != protowire.BytesType {
				return m[tag:size]
			}
			value, _ := protowire.ConsumeBytes(m[tag:])
			return value
		}
		m = m[size:]
	}
	return nil
}

// rejections reads the partial_success of a response.
func rejections(response message) (count uint64, why string) {
	const partialSuccess, rejected, errorMessage = 1, 1, 2
	partial := response.field(partialSuccess)
	count, _ = protowire.ConsumeVarint(partial.field(rejected))
	return count, string(partial.field(errorMessage))
}
