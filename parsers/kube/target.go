package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// clusterScope stands in the place of a namespace for objects that have none.
const clusterScope = "-"

// pathRoot starts the target of a path that is no resource, such as /metrics.
// No namespace or resource has these names and * matches no empty one, so rules
// about objects and rules about paths stay apart.
var pathRoot = []string{"", "/"}

var syntaxes = map[policy.Verb]*policy.Syntax{
	Get: newSyntax(Get), Exec: newSyntax(Exec), Attach: newSyntax(Attach), PortForward: newSyntax(PortForward), Proxy: newSyntax(Proxy),
}

var objectSyntax = newSyntax("")

func syntaxOf(verb policy.Verb) *policy.Syntax {
	if syntax := syntaxes[verb]; syntax != nil {
		return syntax
	}
	return objectSyntax
}

func newSyntax(verb policy.Verb) *policy.Syntax {
	return &policy.Syntax{
		Parse:    func(pattern string) ([]policy.Glob, error) { return parsePattern(pattern, verb) },
		Format:   formatTarget,
		Complete: complete,
		Nested:   true,
	}
}

func formatTarget(t policy.Target) string {
	if len(t.Segments) >= len(pathRoot) && t.Segments[0] == (policy.Segment{}) {
		t.Segments = t.Segments[len(pathRoot):]
		return "/" + t.Join("/")
	}
	return t.Join("/")
}

// A place is an object, or with an empty namespace, resource or name, all of them.
type place struct {
	namespace   string
	resource    resource
	name        string
	subresource string
}

func (p place) parent() place {
	p.subresource = ""
	return p
}

func (p place) target(verb policy.Verb) policy.Target {
	segments := []policy.Segment{
		{Name: p.namespace, Any: p.namespace == ""},
		{Name: p.resource.name, Any: p.resource.name == ""},
		{Name: p.name, Any: p.name == ""},
	}
	if p.subresource != "" {
		segments = append(segments, policy.Segment{Name: p.subresource})
	}
	guardCredentials(segments)
	return policy.Target{Syntax: syntaxOf(verb), Segments: segments}
}

// guardCredentials looks at an object's resource and subresource.
func guardCredentials(segments []policy.Segment) {
	for i := 1; i < len(segments); i += 2 {
		segments[i].Guarded = yieldsCredential(segments[i].Name)
	}
}

// complete guards an effect. Of the paths that are no resource, discovery needs
// no rule, and those that may show the control plane's files or memory, such as
// /logs and /debug, must be spelled out.
func complete(effect *policy.Effect) {
	segments := effect.Target.Segments
	if len(segments) <= len(pathRoot) || segments[0] != (policy.Segment{}) {
		guardCredentials(segments)
		return
	}
	first := &segments[len(pathRoot)]
	effect.Implied = slices.Contains([]string{"api", "apis", "openapi", "version"}, first.Name)
	harmless := []string{"healthz", "livez", "readyz", "metrics", "openid", ".well-known"}
	first.Guarded = !effect.Implied && !slices.Contains(harmless, first.Name)
}

func pathTarget(parts []string) policy.Target {
	return syntaxOf(Get).Target(slices.Concat(pathRoot, parts)...)
}

func parsePattern(pattern string, verb policy.Verb) ([]policy.Glob, error) {
	if path, ok := strings.CutPrefix(pattern, "/"); ok {
		return parsePathPattern(path, verb)
	}
	parts := strings.Split(pattern, "/")
	if err := checkShape(parts); err != nil {
		return nil, err
	}
	if err := checkNames(parts); err != nil {
		return nil, err
	}
	parts, err := checkSubresource(parts, verb)
	if err != nil {
		return nil, err
	}
	return parseGlobs(nil, parts)
}

func parsePathPattern(path string, verb policy.Verb) ([]policy.Glob, error) {
	parts := strings.Split(path, "/")
	isResource := (parts[0] == "api" && len(parts) > 2) || (parts[0] == "apis" && len(parts) > 3) ||
		traitsByName(parts[0]).builtIn || (len(parts) > 1 && traitsByName(parts[1]).builtIn)
	switch {
	case isResource:
		return nil, errors.New(`objects are written namespace/resource/name with no / in front, as in "*/pods/**"`)
	case verb != Get:
		return nil, errors.New("a path such as /metrics has only the verb get")
	}
	return parseGlobs([]policy.Glob{policy.Literal(pathRoot[0]), policy.Literal(pathRoot[1])}, parts)
}

func parseGlobs(globs []policy.Glob, parts []string) ([]policy.Glob, error) {
	for _, part := range parts {
		glob, err := policy.ParseGlob(part)
		if err != nil {
			return nil, err
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

func checkShape(parts []string) error {
	const form = "a target is namespace/resource/name[/subresource]"
	deep := slices.Contains(parts, "**")
	startsWithResource := traitsByName(urlName(parts[0])).builtIn
	switch {
	case len(parts) <= 2 && startsWithResource && deep:
		return fmt.Errorf(`%s; write "*/%s/**", or for a namespace of that name "%s/*/**"`, form, urlName(parts[0]), parts[0])
	case len(parts) <= 2 && startsWithResource:
		return fmt.Errorf(`%s; write "*/%s/%s"`, form, urlName(parts[0]), slices.Concat(parts, []string{"**"})[1])
	case len(parts) <= 2 && !deep:
		return fmt.Errorf(`%s; write "%s/**"`, form, strings.Join(parts, "/"))
	case len(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "**" })) > 4:
		return fmt.Errorf("%s, and has no more parts than that", form)
	}
	return nil
}

// checkNames catches the spellings of kubectl's command line, which no URL has.
func checkNames(parts []string) error {
	if len(parts) < 2 || parts[0] == "**" && len(parts) > 2 && parts[2] != "**" {
		return nil // what follows ** may be a name
	}
	fixed := slices.Clone(parts)
	fixed[0] = strings.ToLower(parts[0])
	if parts[0] != "**" || len(parts) > 2 {
		fixed[1] = urlName(parts[1])
	}
	why := "namespaces and resources are in lower case, and a resource is its plural without the group (which is the fact k8s.group)"
	switch found := traitsByName(fixed[1]); {
	case !slices.Equal(fixed, parts):
	case found.clusterWide && parts[0] != clusterScope && strings.Trim(parts[0], "*") != "":
		fixed[0], why = clusterScope, parts[1]+" are in no namespace"
	case found.builtIn && !found.clusterWide && parts[0] == clusterScope:
		fixed[0], why = "*", parts[1]+" are in namespaces"
	default:
		return nil
	}
	return fmt.Errorf("%s; write %q", why, strings.Join(fixed, "/"))
}

// checkSubresource lets "dev/pods/*/exec" mean the same to the verb exec as
// "dev/pods/*", which is how its effects are named.
func checkSubresource(parts []string, verb policy.Verb) ([]string, error) {
	last := len(parts) - 1
	if last < 3 && (last == 0 || parts[last-1] != "**") {
		return parts, nil
	}
	object, subresource := strings.Join(parts[:last], "/"), parts[last]
	switch {
	case subresource == string(verb), connects(verb) && last == 3 && subresource == "*":
		return parts[:last], nil
	case connects(policy.Verb(subresource)):
		return nil, fmt.Errorf(`%s is a verb of its own; write verbs = [%q] with the target %q`, subresource, subresource, object)
	case last < 3 || subresource == "**" || slices.Contains(parts[:last], "**"):
		return parts, nil
	case subresource == "eviction":
		return nil, fmt.Errorf(`an eviction is a delete of its pod; write verbs = ["delete"] with the target %q`, object)
	case subresource == "logs":
		return nil, fmt.Errorf(`the subresource is log; write "%s/log"`, object)
	case connects(verb):
		return nil, fmt.Errorf("exec, attach, portforward and proxy act on a whole object; write %q", object)
	}
	return parts, nil
}
