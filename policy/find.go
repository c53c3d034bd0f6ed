package policy

import (
	"slices"
	"strings"
)

// FoldKey is the same for keys that some server takes to be one: Go ignores
// case, protobuf reads dry_run and dryRun alike, and PHP dry.run too.
func FoldKey(key string) string {
	key = strings.TrimSpace(key)
	rest := strings.TrimLeft(key, "_.") // _id is not id
	return key[:len(key)-len(rest)] + strings.ToLower(strings.ToUpper(keySeparators.Replace(rest)))
}

var keySeparators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "")

// findStrings takes every spelling of a key, where a lookup would refuse to choose.
func findStrings(root, path Value) (Value, error) {
	wanted := strings.Split(path.text, ".")
	for i, key := range wanted {
		wanted[i] = FoldKey(key)
	}
	var (
		found, trail []string
		walk         func(Value)
	)
	walk = func(v Value) {
		if v.kind == TypeString && slices.Equal(trail[max(0, len(trail)-len(wanted)):], wanted) {
			found = append(found, v.text)
		}
		for _, item := range v.items {
			walk(item)
		}
		if v.kind == TypeObject {
			for key, field := range v.fields.values {
				trail = append(trail, FoldKey(key))
				walk(field)
				trail = trail[:len(trail)-1]
			}
		}
	}
	walk(root)
	slices.Sort(found)
	return Strings(found), nil
}
