package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

const hidden = "[hidden]"

// maxIndented bounds a body's size times its depth, which is what indenting costs.
const maxIndented = 16 << 20

// Details are what an approver should know that the request line obscures.
func (q *Request) Details() (lines []string) {
	if q.Verb == Exec {
		lines = append(lines, fmt.Sprintf("Command: %q", q.query["command"]))
	}
	if (q.Verb == Exec || q.Verb == Attach) && isSet(q.query, "stdin") {
		lines = append(lines, "It takes input, which the gateway does not see.")
	}
	if q.body != nil && q.isDryRun() {
		lines = append(lines, "It is a dry run, which stores nothing.")
	}
	return lines
}

// IsWrite reports whether the body was read, so that [Request.Body] stands for it.
func (q *Request) IsWrite() bool { return q.body != nil }

// Body is a write's body as people may see it: JSON, with no Secret's values.
func (q *Request) Body() ([]byte, error) {
	if q.body == nil || q.body.isEmpty() {
		return nil, nil
	}
	tree, err := q.body.tree()
	if err != nil {
		return nil, err
	}
	switch name := q.place.resource.name; {
	case q.Verb == Delete:
	case name == "secrets" || name == "tokenreviews":
		tree = hideSecret(tree)
	default:
		// A patch may call its object a Secret, to blind the approver, and still be applied.
		hideNestedSecrets(tree, q.Verb != Patch || q.body.encoding == applyPatch)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if len(q.body.json)*depth(tree) <= maxIndented {
		encoder.SetIndent("", "  ")
	}
	err = encoder.Encode(tree)
	return text.Bytes(), err
}

// hideSecret shows only what is known to be no value. Annotations are values,
// since kubectl apply and others keep a copy of the whole object there.
func hideSecret(tree any) any {
	switch tree := tree.(type) {
	case []any: // a JSON patch
		for i, operation := range tree {
			tree[i] = hideExcept(operation, "op", "path", "from")
		}
		return tree
	case map[string]any:
		if metadata, ok := tree["metadata"]; ok {
			tree["metadata"] = hideExcept(metadata, "name", "generateName", "namespace", "labels", "uid", "resourceVersion", "ownerReferences", "finalizers", "annotations")
		}
		if metadata, ok := tree["metadata"].(map[string]any); ok && metadata["annotations"] != nil {
			// This one says whose token the cluster is to put in the Secret.
			metadata["annotations"] = hideExcept(metadata["annotations"], "kubernetes.io/service-account.name")
		}
	}
	return hideExcept(tree, "apiVersion", "kind", "type", "immutable", "metadata")
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// hideExcept keeps the shape and the keys, and the values of the shown keys.
func hideExcept(tree any, shown ...string) any {
	switch tree := tree.(type) {
	case nil:
		return nil // which in a patch removes the key
	case map[string]any:
		for key, field := range tree {
			if !slices.Contains(shown, key) {
				tree[key] = hideExcept(field)
			}
		}
		return tree
	default:
		return hidden
	}
}

// hideNestedSecrets finds a Secret inside a list, a template or a custom resource.
func hideNestedSecrets(tree any, mayBeOne bool) (found bool) {
	var children []any
	switch tree := tree.(type) {
	case []any:
		children = tree
	case map[string]any:
		for _, key := range []string{"data", "stringData"} {
			if values, ok := tree[key].(map[string]any); ok && mayBeOne && tree["kind"] == "Secret" {
				tree[key], found = hideExcept(values), true
			}
		}
		for _, child := range tree {
			children = append(children, child)
		}
	}
	for _, child := range children {
		found = hideNestedSecrets(child, true) || found
	}
	if annotations, ok := dig(tree, "metadata", "annotations").(map[string]any); ok && found && annotations[lastApplied] != nil {
		annotations[lastApplied] = hidden
	}
	return found
}

func dig(tree any, keys ...string) any {
	for _, key := range keys {
		object, _ := tree.(map[string]any)
		tree = object[key]
	}
	return tree
}

func depth(tree any) (most int) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			most = max(most, depth(item))
		}
	case map[string]any:
		for _, field := range tree {
			most = max(most, depth(field))
		}
	}
	return most + 1
}
