package kube

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"sigs.k8s.io/yaml"
)

// A Subject is what a write would change or remove.
type Subject struct {
	Group, Resource, Name, Subresource string

	// Namespace is empty at cluster scope, and for a collection in every namespace.
	Namespace string

	// BuiltIn is set where the API server itself stores the resource.
	BuiltIn bool
}

// Subject reports false unless the request is a real update, patch or delete.
func (q *Request) Subject() (Subject, bool) {
	at := q.place
	if at.namespace == clusterScope {
		at.namespace = ""
	}
	subject := Subject{
		Group: at.resource.group, Resource: at.resource.name, Name: at.name, Subresource: at.subresource, Namespace: at.namespace,
		BuiltIn: at.resource.traits().builtIn && at.resource.group != "metrics.k8s.io",
	}
	return subject, q.body != nil && q.Verb != Create && !q.isDryRun()
}

// A State is an object as the API server gave it. The zero State is that of no object.
type State struct {
	UID, ResourceVersion string

	// Version names the object, and all in it that does not change by itself.
	Version string

	json []byte
}

// ReadState reads the reply to a GET of the request's path, or to its dry run.
func (q *Request) ReadState(text []byte) (State, error) {
	state := State{json: text}
	object := state.object()
	state.UID, _ = dig(object, "metadata", "uid").(string)
	if object == nil || state.UID == "" {
		return State{}, errors.New("the reply is no object")
	}
	metadata, _ := object["metadata"].(map[string]any)
	state.ResourceVersion, _ = metadata["resourceVersion"].(string)
	if q.place.resource == secrets { // a hash would let its values be guessed
		state.Version = state.UID + "@" + state.ResourceVersion
		return state, nil
	}
	if dropBookkeeping(object); q.place.subresource != "status" {
		delete(object, "status")
	}
	content, err := json.Marshal(object)
	state.Version = fmt.Sprintf("%s#%.12x", state.UID, sha256.Sum256(content))
	return state, err
}

func (s State) object() (object map[string]any) {
	if decode(s.json, &object) != nil {
		return nil
	}
	return object
}

// dropBookkeeping takes out what the server changes with every write.
func dropBookkeeping(object map[string]any) {
	metadata, _ := object["metadata"].(map[string]any)
	for _, key := range []string{"resourceVersion", "generation", "managedFields"} {
		delete(metadata, key)
	}
}

// Compare returns both states as YAML, with no Secret's values. Where a hidden
// value differs, the second says so.
func (q *Request) Compare(before, after State) (was, now string, err error) {
	old, _ := q.shown(before)
	next, _ := q.shown(after)
	markChanged(next, after.object(), before.object())
	if was, err = asYAML(old, len(before.json)); err == nil {
		now, err = asYAML(next, len(after.json))
	}
	return was, now, err
}

// MayQuoteSecret reports whether an error about changing the object might hold a Secret's value.
func (q *Request) MayQuoteSecret(before State) bool {
	tree, err := q.body.tree()
	_, secret := q.shown(before)
	return secret || err != nil || hideNestedSecrets(tree, true)
}

func (q *Request) shown(s State) (object map[string]any, secret bool) {
	object = s.object()
	dropBookkeeping(object)
	if q.place.resource.name == secrets.name {
		hideSecret(object)
		return object, true
	}
	secret = hideNestedSecrets(object, true)
	if annotations, ok := dig(object, "metadata", "annotations").(map[string]any); ok && annotations[lastApplied] != nil {
		annotations[lastApplied] = hidden // it repeats the rest, on one line
	}
	return object, secret
}

// markChanged compares the real values behind those that shown hides.
func markChanged(shown, real, old any) any {
	switch shown := shown.(type) {
	case map[string]any:
		for key, field := range maps.Clone(shown) {
			shown[key] = markChanged(field, dig(real, key), dig(old, key))
		}
	case []any:
		reals, _ := real.([]any)
		olds, _ := old.([]any)
		for i := range min(len(shown), len(reals), len(olds)) {
			shown[i] = markChanged(shown[i], reals[i], olds[i])
		}
	case string:
		if shown == hidden && old != nil && !reflect.DeepEqual(real, old) {
			return "[hidden, changed]"
		}
	}
	return shown
}

func asYAML(object map[string]any, size int) (string, error) {
	if object == nil {
		return "", nil
	}
	if size*depth(object) > 4*maxIndented {
		return "", errors.New("the object is nested too deeply to show")
	}
	text, err := yaml.Marshal(object)
	if err != nil {
		return "", errors.New("the object cannot be written as YAML") // the cause may quote a value
	}
	return string(text), nil
}
