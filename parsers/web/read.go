// Package web reads HTTP requests into effects and facts. It does no I/O of its
// own, and looks at a body only when the protocol or a rule needs it.
//
// Where servers differ on what a request means, it has the effects of every
// meaning, and a fact that would be ambiguous is an error.
package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// Protocols are what an endpoint speaks on top of HTTP.
type Protocols struct{}

// A Reading is what a request would do.
type Reading struct {
	Action   policy.Action
	Protocol string
}

// Read judges nothing, but says what there is to judge. The request must have
// been through [Normalize].
func (p *Protocols) Read(r *http.Request, body Body) Reading {
	reading := Reading{Protocol: "http", Action: policy.Action{Text: Text(r)}}
	reading.Action.Problem = p.read(&request{Request: r, body: body}, &reading)
	return reading
}

// Text is the request line, with the whole URL.
func Text(r *http.Request) string {
	return r.Method + " " + r.URL.Scheme + "://" + r.URL.Host + r.URL.RequestURI()
}

func (p *Protocols) read(r *request, reading *Reading) error {
	paths, err := pathReadings(r.URL.EscapedPath())
	if err != nil {
		return err
	}
	if strings.ContainsAny(r.URL.RawQuery, "# ") {
		return errors.New("the query has a space or # in it; write %20 or %23")
	}
	methods, err := r.methods()
	if err != nil {
		return err
	}
	for _, path := range paths {
		for _, method := range methods {
			reading.add(r.effects(method, path)...)
		}
	}
	return nil
}

func (r *Reading) add(effects ...policy.Effect) {
	if r.Action.Effects == nil {
		r.Action.Effects = effects
		return
	}
	r.Action.Effects = append(r.Action.Effects, effects...)
}

func (r *request) upgrades() bool { return r.Header["Upgrade"] != nil }

// effects are those of plain HTTP. An upgrade keeps its method's, since a
// server that does not upgrade answers it as an ordinary request.
func (r *request) effects(method string, path []string) []policy.Effect {
	facts := &httpFacts{request: r, method: method, path: path}
	effect := policy.Effect{Verb: methodVerbs[method], Target: Paths.Target(path...), Facts: facts}
	if !r.upgrades() {
		return []policy.Effect{effect}
	}
	effect.Implied = method == http.MethodGet
	return []policy.Effect{{Verb: Connect, Target: effect.Target, Facts: facts}, effect}
}

// methods are the request's own, and any that it asks to be taken for.
func (r *request) methods() ([]string, error) {
	methods := []string{r.Method}
	asked := looseQuery(r.URL.RawQuery, "_method")
	for name, values := range r.Header {
		if len(name) < len("X-HTTP-Method") || name[0] != 'X' {
			continue
		}
		switch {
		case sameHeader(name, "X-HTTP-Method-Override"), sameHeader(name, "X-HTTP-Method"), sameHeader(name, "X-Method-Override"):
			asked = append(asked, values...)
		case sameHeader(name, "X-Original-URL"), sameHeader(name, "X-Rewrite-URL"):
			return nil, fmt.Errorf("the header %s can change the path that a server acts on; remove it", name)
		}
	}
	slices.Sort(asked)
	for _, method := range asked {
		if method = strings.ToUpper(method); !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
		if methodVerbs[method] == "" {
			return nil, errMethod(method)
		}
	}
	if methodVerbs[r.Method] == "" {
		return nil, errMethod(r.Method)
	}
	return methods, nil
}

func errMethod(method string) error {
	return fmt.Errorf("no rule can allow the method %.40q; use GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE", method)
}

// sameHeader takes _ for -, as servers that follow CGI do.
func sameHeader(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-"))
}
