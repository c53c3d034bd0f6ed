package web

import (
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/policy"
)

// Form reads a query or a URL-encoded form for rules. Looking up a key that is
// repeated, or also there in another spelling, is an error.
func Form(text string) (policy.Value, error) {
	values, err := url.ParseQuery(strings.TrimRight(text, "\r\n"))
	if err != nil {
		return policy.Value{}, fmt.Errorf("its parameters cannot be read: %w", err)
	}
	fields := make(map[string]policy.Value, len(values))
	for key, texts := range values {
		fields[key] = oneOrList(texts)
	}
	return looseObject(fields, values), nil
}

// oneOrList makes a repeated value a list, which equals no string that a rule
// going through all the values may compare it with.
func oneOrList(texts []string) policy.Value {
	if len(texts) == 1 {
		return policy.String(texts[0])
	}
	return policy.Strings(texts)
}

// spellings answers, for one object, whether a key can be read without doubt.
type spellings struct {
	fields map[string]policy.Value
	form   url.Values // nil for JSON

	once   sync.Once
	byFold map[string][]string // two at most, which is enough to find another
}

func looseObject(fields map[string]policy.Value, form url.Values) policy.Value {
	return policy.CheckedObject(fields, (&spellings{fields: fields, form: form}).check)
}

func (s *spellings) check(key string) (string, error) {
	s.once.Do(s.index)
	if len(s.form[key]) > 1 {
		return "", errRepeated(key)
	}
	for _, other := range s.byFold[policy.FoldKey(key)] {
		if other != key {
			return "", errSpelling(key, other)
		}
	}
	return key, nil
}

func errRepeated(key string) error { return fmt.Errorf("%.80q is given more than once", key) }

func errSpelling(key, other string) error {
	return fmt.Errorf("a server could take %.80q for %.80q; spell it only that way", other, key)
}

func (s *spellings) index() {
	const maxBrackets = 8
	s.byFold = make(map[string][]string, len(s.fields))
	for key := range s.fields {
		folded := policy.FoldKey(key)
		s.note(folded, key)
		// In a form, a[] and a[b] give a its value too.
		for end, brackets := 0, 0; s.form != nil && end < len(folded) && brackets < maxBrackets; end++ {
			if folded[end] == '[' {
				s.note(folded[:end], key)
				brackets++
			}
		}
	}
}

func (s *spellings) note(folded, key string) {
	if known := s.byFold[folded]; len(known) < 2 {
		s.byFold[folded] = append(known, key)
	}
}

// looseQuery returns every value that any server might find for a parameter.
func looseQuery(query, name string) (values []string) {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		if key, value, _ := strings.Cut(pair, "="); isParameter(key, name) {
			values = append(values, unescape(strings.ReplaceAll(value, "+", " ")))
		}
	}
	return values
}

// keyPadding is what PHP or Rack ignores in front of a parameter's name.
const keyPadding = " +[]"

// isParameter reports whether any server might take an encoded key for the name.
func isParameter(key, name string) bool {
	key = strings.TrimLeft(unescape(strings.ReplaceAll(key, "+", " ")), keyPadding)
	if end := strings.IndexAny(key, "[]\x00"); end >= 0 {
		key = key[:end]
	}
	return policy.FoldKey(strings.ReplaceAll(key, ".", "_")) == policy.FoldKey(name)
}
