// Package web reads HTTP requests into effects and facts. It does no I/O of its
// own, and looks at a body only when the protocol or a rule needs it.
//
// Where servers differ on what a request means, it has the effects of every
// meaning, and a fact that would be ambiguous is an error.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// Protocols are what an endpoint speaks on top of HTTP.
type Protocols struct {
	GraphQL, MCP Mount // nil if the endpoint has none
	Git          bool

	// Passthrough is TLS that the gateway does not open. It excludes the others.
	Passthrough bool
}

// A Reading is what a request would do.
type Reading struct {
	Action policy.Action

	// Protocol is "http", "graphql", "mcp" or "git", even if the action has a Problem.
	Protocol string

	// What an answer in that protocol needs to know.
	MCP *MCPRequest
	Git *GitRequest

	byPath  [][]policy.Effect // the effects of each way to read the path, if there are several
	finders []finder
}

// CheckVerdicts refuses a path that is held as some servers read it and allowed
// as others do, since no approver could tell what it does. A path that is denied
// in any reading is left to the rules, which give a better reason.
func (r *Reading) CheckVerdicts(rules *policy.Set, agent, endpoint string) error {
	var first [policy.Allow + 1]*policy.Effect
	for _, effects := range r.byPath {
		decision := rules.Decide(&policy.Action{Agent: agent, Endpoint: endpoint, Effects: effects})
		if decision.Verdict == policy.Deny {
			return nil
		}
		first[decision.Verdict] = cmp.Or(first[decision.Verdict], decision.Effect)
	}
	if first[policy.Allow] == nil || first[policy.Hold] == nil {
		return nil
	}
	return fmt.Errorf("servers differ on this path: %.300s is allowed, but %.300s is held; write the path plainly, or ask for one rule that covers both", first[policy.Allow], first[policy.Hold])
}

// Read judges nothing, but says what there is to judge. The request must have
// been through [Normalize].
func (p *Protocols) Read(r *http.Request, body Body) Reading {
	request := &request{Request: r, body: body}
	if p.Passthrough {
		everyPath := policy.Effect{Verb: Connect, Target: policy.Target{Syntax: Paths, Open: true}, Facts: &facts{request: request}}
		return Reading{Protocol: "http", Action: policy.Action{Text: "CONNECT " + r.URL.Host, Effects: []policy.Effect{everyPath}}}
	}
	reading := Reading{Protocol: "http", Action: policy.Action{Text: Text(r)}}
	reading.Action.Problem = p.read(request, &reading)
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
	methods, err := r.methods(reading)
	if err != nil {
		return err
	}
	for _, path := range paths {
		before := len(reading.Action.Effects)
		if err := p.readAt(path, methods, r, reading); err != nil {
			return err
		}
		reading.Action.Bundled = max(reading.Action.Bundled, operations(reading.Action.Effects[before:]))
		if len(paths) > 1 {
			reading.byPath = append(reading.byPath, reading.Action.Effects[before:])
		}
	}
	if reading.Action.Effects == nil {
		return errors.New("the request asks for nothing that a rule could name")
	}
	return nil
}

// operations counts the changes that a request can carry many of.
func operations(effects []policy.Effect) (count int) {
	for i := range effects {
		if verb := effects[i].Verb; verb == verbMutation || verb == verbCall || verb == verbPush {
			count++
		}
	}
	return count
}

// readAt adds the effects of one reading of the path.
func (p *Protocols) readAt(path, methods []string, r *request, reading *Reading) error {
	base := &facts{request: r, method: r.Method, path: path}
	whole, err := p.readInner(base, reading)
	if err != nil || (whole && len(methods) == 1 && !r.upgrades()) {
		return err
	}
	reading.add(base.effects()...)
	for _, method := range methods[1:] {
		reading.add((&facts{request: r, method: method, path: path}).effects()...)
	}
	return nil
}

// readInner adds the effects of the protocols on top of HTTP. It reports
// whether they are the whole of the request, which then has no others.
func (p *Protocols) readInner(f *facts, reading *Reading) (whole bool, err error) {
	for _, inner := range [...]struct {
		name  string
		mount Mount
		read  func(*facts, *Reading) (bool, error)
	}{{"graphql", p.GraphQL, readGraphQL}, {"mcp", p.MCP, readMCP}} {
		if inner.mount.near(f.path) {
			reading.Protocol = inner.name
			native, err := inner.read(f, reading)
			if err != nil {
				return false, err
			}
			whole = whole || (native && inner.mount.is(f.path))
		}
	}
	if p.Git && !whole {
		return readGit(f, reading)
	}
	return whole, nil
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
func (f *facts) effects() []policy.Effect {
	effect := policy.Effect{Verb: methodVerbs[f.method], Target: Paths.Target(f.path...), Facts: f}
	if !f.upgrades() {
		return []policy.Effect{effect}
	}
	effect.Implied = f.method == http.MethodGet
	return []policy.Effect{{Verb: Connect, Target: effect.Target, Facts: f}, effect}
}

// methods are the request's own, and any that it asks to be taken for.
func (r *request) methods(reading *Reading) ([]string, error) {
	methods := []string{r.Method}
	asked, err := r.bodyMethods(reading)
	if err != nil {
		return nil, err
	}
	asked = append(asked, looseQuery(r.URL.RawQuery, overrideField)...)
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

// maxName bounds a name from a body, which many effects may come to repeat.
const maxName = 512

func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxName {
			return fmt.Errorf("the name %.40q... is longer than %d bytes", name, maxName)
		}
	}
	return nil
}
