package kube

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// ErrOwnPrecondition means that a write names a version of the object other than the one that it has.
var ErrOwnPrecondition = errors.New("the object has been modified; please apply your changes to the latest version and try again")

// A Write is a body with its Content-Type.
type Write struct {
	ContentType string
	Body        []byte
}

// Pinned returns the write with a precondition, so that the API server refuses
// it unless the object is still in that state.
func (q *Request) Pinned(sent Write, to State) (Write, error) {
	var err error
	switch {
	case q.Verb == Delete:
		return q.pinnedDelete(to)
	case q.body.encoding == jsonPatch:
		sent.Body, err = q.pinnedOperations(to)
	case !fits(q.body.Metadata.UID, to.UID) || !fits(q.ownVersion(), to.ResourceVersion):
		err = ErrOwnPrecondition
	case q.body.encoding == protobuf:
		sent.Body, err = pinnedProtobuf(sent.Body, to)
	default:
		if q.body.encoding == plainYAML {
			sent.ContentType = plainJSON
		}
		sent.Body, err = q.pinnedObject(to)
	}
	return sent, err
}

// fits reports whether the agent's own precondition, if it has one, is met.
func fits(own, actual string) bool { return own == "" || own == "0" || own == actual || actual == "" }

func (q *Request) ownVersion() string {
	var object struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	_ = decode(q.body.json, &object) // one of another type is overwritten
	return object.Metadata.ResourceVersion
}

// precondition is, for no object, a version that none has. A write that names it
// can create the object, but conflicts with one that exists: the API server's
// Store.Update compares versions only when there is one, and etcd's first is 2.
func (s State) precondition() string {
	if s.UID == "" {
		return "1"
	}
	return s.ResourceVersion
}

func (q *Request) pinnedObject(to State) ([]byte, error) {
	var object, metadata map[string]json.RawMessage
	if decode(q.body.json, &object) != nil || object == nil || object["metadata"] != nil && decode(object["metadata"], &metadata) != nil {
		return nil, errors.New("its body is no object")
	}
	if metadata == nil {
		metadata = map[string]json.RawMessage{}
	}
	var versionError, uidError, metadataError error
	metadata["resourceVersion"], versionError = json.Marshal(to.precondition())
	if to.UID != "" && (q.Verb == Update || q.body.encoding == applyPatch) { // which would create it anew
		metadata["uid"], uidError = json.Marshal(to.UID)
	}
	object["metadata"], metadataError = json.Marshal(metadata)
	text, err := json.Marshal(object)
	return text, errors.Join(versionError, uidError, metadataError, err)
}

// pinnedOperations sets the version last, so that no other operation can undo it.
func (q *Request) pinnedOperations(to State) ([]byte, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	pin := operation{"add", "/metadata/resourceVersion", to.precondition()}
	var raw []json.RawMessage
	var read []operation
	if err := errors.Join(decode(q.body.json, &raw), decode(q.body.json, &read)); err != nil {
		return nil, err
	}
	for _, own := range read {
		if version, _ := own.Value.(string); own.Path == pin.Path && !fits(version, to.ResourceVersion) {
			return nil, ErrOwnPrecondition
		}
	}
	last, err := json.Marshal(pin)
	if err != nil {
		return nil, err
	}
	return json.Marshal(append(raw, last))
}

// pinnedProtobuf appends more metadata, which a decoder merges with the first.
// Encoding the object anew would lose the fields of a newer cluster.
func pinnedProtobuf(raw []byte, to State) ([]byte, error) {
	const metadataField, uidField, versionField = 1, 5, 6
	field := func(number byte, value []byte) []byte {
		return append(binary.AppendUvarint([]byte{number<<3 | 2}, uint64(len(value))), value...)
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(raw[len(protobufPrefix):]); err != nil {
		return nil, err
	}
	pins := field(versionField, []byte(to.precondition()))
	if to.UID != "" {
		pins = append(pins, field(uidField, []byte(to.UID))...)
	}
	envelope.Raw = slices.Concat(envelope.Raw, field(metadataField, pins))
	encoded, err := envelope.Marshal()
	return slices.Concat([]byte(protobufPrefix), encoded), err
}

// deleteOptions come from the body, or with none, from the query.
func (q *Request) deleteOptions() (options meta.DeleteOptions, err error) {
	if q.body.isEmpty() {
		err = meta.Convert_url_Values_To_v1_DeleteOptions(&q.query, &options, nil)
		return options, err
	}
	err = decode(q.body.json, &options)
	return options, err
}

func (q *Request) pinnedDelete(to State) (Write, error) {
	options, err := q.deleteOptions()
	if err != nil {
		return Write{}, err
	}
	if own := options.Preconditions; own != nil &&
		(own.UID != nil && string(*own.UID) != to.UID || own.ResourceVersion != nil && *own.ResourceVersion != to.ResourceVersion) {
		return Write{}, ErrOwnPrecondition
	}
	options.Preconditions = &meta.Preconditions{UID: new(types.UID(to.UID)), ResourceVersion: &to.ResourceVersion}
	return encodeOptions(options)
}

// DeleteBody returns a delete's options as a body, beside which the server reads none from the query.
func (q *Request) DeleteBody() (Write, error) {
	options, err := q.deleteOptions()
	if err != nil {
		return Write{}, err
	}
	return encodeOptions(options)
}

func encodeOptions(options meta.DeleteOptions) (Write, error) {
	options.TypeMeta = meta.TypeMeta{}
	body, err := json.Marshal(options)
	return Write{plainJSON, body}, err
}

// Orphans reports whether a delete leaves behind what its object owns.
func (q *Request) Orphans() bool {
	options, err := q.deleteOptions()
	switch {
	case err != nil:
		return false
	case options.PropagationPolicy != nil:
		return *options.PropagationPolicy == meta.DeletePropagationOrphan
	}
	return options.OrphanDependents != nil && *options.OrphanDependents //nolint:staticcheck // servers still honour it
}
