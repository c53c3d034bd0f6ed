package kube

import (
	"bytes"
	"errors"
	"fmt"
	"mime"

	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/wirelatch/wirelatch/policy"
)

// ErrEncoding is a body in a form that cannot be judged. Told so with status
// 415, a client that prefers CBOR falls back to JSON.
var ErrEncoding = errors.New("its Content-Type is not one that the gateway can read here; send JSON, YAML or protobuf")

const (
	plainJSON      = "application/json"
	plainYAML      = "application/yaml"
	protobuf       = "application/vnd.kubernetes.protobuf"
	applyPatch     = "application/apply-patch+yaml"
	mergePatch     = "application/merge-patch+json"
	strategicPatch = "application/strategic-merge-patch+json"
	jsonPatch      = "application/json-patch+json"
)

// A body is a write's content, as JSON whatever its encoding.
type body struct {
	encoding string
	json     []byte

	// opaque is why json holds no more than the metadata, if it does not.
	opaque error

	head
}

// head is the part of a body that bears on its effects.
type head struct {
	Metadata struct {
		Name string `json:"name"`
		UID  string `json:"uid"`
	} `json:"metadata"`
	DryRun []string `json:"dryRun"`
}

func (b *body) isEmpty() bool { return b.json == nil }

// readWrite reports no decoder's error, since those quote the text that they
// stumble on, and that may be a Secret's value.
func readWrite(contentType string, verb policy.Verb, read func() ([]byte, error)) (*body, error) {
	raw, err := read()
	switch {
	case err != nil:
		return nil, err
	case len(raw) > MaxBody:
		return nil, fmt.Errorf("its body is over the API server's limit of %d MiB", MaxBody>>20)
	case len(raw) == 0:
		return &body{}, nil
	}
	b := &body{encoding: plainJSON}
	if contentType != "" {
		if b.encoding, _, err = mime.ParseMediaType(contentType); err != nil {
			return nil, ErrEncoding
		}
	}
	if err := b.convert(raw, verb == Patch); err != nil {
		return nil, err
	}
	if b.encoding == jsonPatch {
		return b, decode(b.json, &[]struct{}{})
	}
	return b, decode(b.json, &b.head)
}

func (b *body) convert(raw []byte, patches bool) (err error) {
	switch e := b.encoding; {
	case !patches && e == plainJSON, patches && (e == mergePatch || e == strategicPatch || e == jsonPatch):
		b.json = raw
	case !patches && e == plainYAML, patches && e == applyPatch:
		b.json, err = yamlToJSON(raw)
	case !patches && e == protobuf:
		err = b.convertProtobuf(raw)
	default:
		err = ErrEncoding
	}
	return err
}

// decode reads JSON as the API server does, minding case. It refuses a repeated
// key, whose values the server would merge.
func decode[T any](text []byte, into *T) error {
	repeated, err := kjson.UnmarshalStrict(text, into, kjson.DisallowDuplicateFields)
	switch {
	case err != nil:
		return errors.New("its body is not valid JSON of the right shape")
	case len(repeated) > 0:
		return errors.New("its body has the same key twice in one object")
	}
	return nil
}

// yamlToJSON refuses aliases, with which a small body can stand for gigabytes.
// An @ is harmless wherever a * is, except that it cannot start an alias.
func yamlToJSON(raw []byte) ([]byte, error) {
	invalid := errors.New("its body is not valid YAML, or uses aliases; write them out, as kubectl does")
	if bytes.ContainsRune(raw, '*') {
		if _, err := yaml.YAMLToJSON(bytes.ReplaceAll(raw, []byte("*"), []byte("@"))); err != nil {
			return nil, invalid
		}
	}
	text, err := yaml.YAMLToJSON(raw)
	if err != nil {
		return nil, invalid
	}
	return text, nil
}

// tree decodes the whole body, which only a rule or a card has need of.
func (b *body) tree() (tree any, err error) {
	if b.opaque != nil {
		return nil, b.opaque
	}
	err = decode(b.json, &tree)
	return tree, err
}
