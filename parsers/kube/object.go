package kube

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/policy"
)

var errPatched = errors.New("what a patch leaves behind cannot be known from the patch; send the whole object, with kubectl create or kubectl replace")

// written is what an effect stores. Each part is worked out when a rule first asks.
type written struct {
	object, containers func() (policy.Value, error)
}

func (b *body) asWhole() *written {
	return &written{
		object: sync.OnceValues(func() (policy.Value, error) {
			object, err := b.wholeObject()
			return valueOf(object), err
		}),
		containers: sync.OnceValues(func() (policy.Value, error) {
			if b.isEmpty() {
				return policy.List(), nil
			}
			tree, err := b.tree()
			var containers []policy.Value
			for _, list := range containerLists(tree) {
				items, _ := list.([]any)
				for _, item := range items {
					containers = append(containers, valueOf(item))
				}
			}
			return policy.List(containers...), err
		}),
	}
}

// wholeObject insists on one kind and apiVersion. The server fills in those
// that are missing and reads them in any case, where a rule would not.
func (b *body) wholeObject() (map[string]any, error) {
	tree, err := b.tree()
	if err != nil {
		return nil, err
	}
	object, _ := tree.(map[string]any)
	for _, name := range []string{"kind", "apiVersion"} {
		text, _ := object[name].(string)
		for key := range object {
			if key != name && strings.EqualFold(key, name) {
				text = ""
			}
		}
		if text == "" {
			return nil, errors.New("the object must state its " + name + ", once")
		}
	}
	return object, nil
}

func (b *body) asPatch(subresource string) *written {
	return &written{
		object: sync.OnceValues(func() (policy.Value, error) {
			if subresource == "scale" {
				return b.patchedScale()
			}
			return policy.Value{}, errPatched
		}),
		containers: sync.OnceValues(func() (policy.Value, error) {
			// A JSON patch can move anything into a container's place.
			if tree, err := b.tree(); err != nil || b.encoding == jsonPatch || containerLists(tree) != nil {
				return policy.Value{}, errPatched
			}
			return policy.List(), nil
		}),
	}
}

// patchedScale knows the result of kubectl scale: a Scale has only one field to set.
func (b *body) patchedScale() (policy.Value, error) {
	tree, _ := b.tree()
	patch, _ := tree.(map[string]any)
	spec, _ := patch["spec"].(map[string]any)
	if _, set := spec["replicas"].(int64); !set || len(patch) != 1 || len(spec) != 1 {
		return policy.Value{}, errPatched
	}
	return valueOf(map[string]any{"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": spec}), nil
}

// containerLists finds them at any depth, so custom resources' templates count.
func containerLists(tree any) (lists []any) {
	var walk func(any)
	walk = func(tree any) {
		switch tree := tree.(type) {
		case []any:
			for _, item := range tree {
				walk(item)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(tree)) {
				_, isText := tree[key].(string) // as in a label of that name
				if !isText && (key == "containers" || key == "initContainers" || key == "ephemeralContainers") {
					lists = append(lists, tree[key])
				} else {
					walk(tree[key])
				}
			}
		}
	}
	walk(tree)
	return lists
}

func valueOf(tree any) policy.Value {
	switch tree := tree.(type) {
	case bool:
		return policy.Bool(tree)
	case int64:
		return policy.Number(float64(tree))
	case float64:
		return policy.Number(tree)
	case string:
		return policy.String(tree)
	case []any:
		items := make([]policy.Value, len(tree))
		for i, item := range tree {
			items[i] = valueOf(item)
		}
		return policy.List(items...)
	case map[string]any:
		fields := make(map[string]policy.Value, len(tree))
		for key, field := range tree {
			fields[key] = valueOf(field)
		}
		return policy.Object(fields)
	default:
		return policy.Value{}
	}
}
