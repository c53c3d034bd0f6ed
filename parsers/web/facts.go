package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/policy"
)

// A request works out each of its facts when a rule first asks for it.
type request struct {
	*http.Request
	body Body

	query, headers, content lazyValue
}

type lazyValue struct {
	once   sync.Once
	result *result // out of line, since most requests need none
}

type result struct {
	value policy.Value
	err   error
}

func (l *lazyValue) get(read func() (policy.Value, error)) (policy.Value, error) {
	l.once.Do(func() {
		value, err := read()
		l.result = &result{value, err}
	})
	return l.result.value, l.result.err
}

// facts describe one effect: its request, as read with one method and one path,
// and the part of the body that it comes from. Those of other protocols are empty.
type facts struct {
	*request
	method string
	path   []string

	graphql *rootField
	mcp     *mcpMessage
	git     *gitChange
}

func (f *facts) Fact(name string) (policy.Value, error) { return allFacts.Read(f, name) }

var allFacts = slices.Concat(httpFacts, graphqlFacts, mcpFacts, gitFacts)

// textFact declares a string that is read from one protocol's part of an effect.
func textFact[Part any](name, doc string, part func(*facts) *Part, read func(*Part) string) policy.FactOf[*facts] {
	return policy.FactOf[*facts]{Name: name, Type: policy.TypeString, Doc: doc, Read: func(f *facts) (policy.Value, error) {
		if part(f) == nil {
			return policy.String(""), nil
		}
		return policy.String(read(part(f))), nil
	}}
}

// valueFact is [textFact] for a value of any type.
func valueFact[Part any](name, doc string, part func(*facts) *Part, read func(*Part) (policy.Value, error)) policy.FactOf[*facts] {
	return policy.FactOf[*facts]{Name: name, Type: policy.TypeDynamic, Doc: doc, Read: func(f *facts) (policy.Value, error) {
		if part(f) == nil {
			return policy.Value{}, nil
		}
		return read(part(f))
	}}
}

// everyName is the target of what may act on any field or tool.
func everyName() policy.Target {
	return policy.Target{Syntax: policy.Word, Segments: []policy.Segment{{Any: true}}}
}

var httpFacts = policy.FactTable[*facts]{
	{Name: "http.host", Type: policy.TypeString, Doc: "The host's name, in lower case and without the port.",
		Read: func(f *facts) (policy.Value, error) { return policy.String(f.URL.Hostname()), nil }},
	{Name: "http.method", Type: policy.TypeString, Doc: "The method, in upper case.",
		Read: func(f *facts) (policy.Value, error) { return policy.String(f.method), nil }},
	{Name: "http.path", Type: policy.TypeString, Doc: "The path, as a target names it.",
		Read: func(f *facts) (policy.Value, error) { return policy.String(Paths.Target(f.path...).String()), nil }},
	{Name: "http.query", Type: policy.TypeObject, Doc: "The query's parameters, as strings.",
		Read: func(f *facts) (policy.Value, error) {
			return f.query.get(func() (policy.Value, error) { return Form(f.URL.RawQuery) })
		}},
	{Name: "http.headers", Type: policy.TypeObject, Doc: "The headers, by name in any letter case.",
		Read: func(f *facts) (policy.Value, error) {
			return f.headers.get(func() (policy.Value, error) { return headerValue(f.Header), nil })
		}},
	{Name: "http.body", Type: policy.TypeDynamic, Doc: "The JSON or form body; null if there is none.",
		Read: func(f *facts) (policy.Value, error) {
			return f.content.get(func() (policy.Value, error) { return BodyValue(f.Request, f.body) })
		}},
}

func headerValue(header http.Header) policy.Value {
	fields := make(map[string]policy.Value, len(header))
	counts := make(map[string]int, len(header))
	for name, values := range header {
		name = strings.ToLower(name)
		fields[name] = oneOrList(values)
		counts[strings.ReplaceAll(name, "_", "-")] += len(values)
	}
	return policy.CheckedObject(fields, func(name string) (string, error) {
		name = strings.ToLower(name)
		_, present := fields[name]
		if count := counts[strings.ReplaceAll(name, "_", "-")]; count > 1 || (count == 1 && !present) {
			return "", fmt.Errorf("the header %.80q is given more than once, or with _ and - exchanged", name)
		}
		return name, nil
	})
}
