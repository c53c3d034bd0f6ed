package web

import (
	"fmt"
	"net/http"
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

// httpFacts describe a request as read with one method and one path.
type httpFacts struct {
	*request
	method string
	path   []string
}

func (f *httpFacts) Fact(name string) (policy.Value, error) { return httpFactTable.Read(f, name) }

var httpFactTable = policy.FactTable[*httpFacts]{
	{Name: "http.host", Type: policy.TypeString, Doc: "The host's name, in lower case and without the port.",
		Read: func(f *httpFacts) (policy.Value, error) { return policy.String(f.URL.Hostname()), nil }},
	{Name: "http.method", Type: policy.TypeString, Doc: "The method, in upper case.",
		Read: func(f *httpFacts) (policy.Value, error) { return policy.String(f.method), nil }},
	{Name: "http.path", Type: policy.TypeString, Doc: "The path, as a target names it.",
		Read: func(f *httpFacts) (policy.Value, error) { return policy.String(Paths.Target(f.path...).String()), nil }},
	{Name: "http.query", Type: policy.TypeObject, Doc: "The query's parameters, as strings.",
		Read: func(f *httpFacts) (policy.Value, error) {
			return f.query.get(func() (policy.Value, error) { return Form(f.URL.RawQuery) })
		}},
	{Name: "http.headers", Type: policy.TypeObject, Doc: "The headers, by name in any letter case.",
		Read: func(f *httpFacts) (policy.Value, error) {
			return f.headers.get(func() (policy.Value, error) { return headerValue(f.Header), nil })
		}},
	{Name: "http.body", Type: policy.TypeDynamic, Doc: "The JSON or form body; null if there is none.",
		Read: func(f *httpFacts) (policy.Value, error) {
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
