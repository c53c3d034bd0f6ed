package kube

import (
	"errors"
	"slices"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/wirelatch/wirelatch/policy"
)

// add returns the new effect's facts, for the caller to complete.
func (q *Request) add(verb policy.Verb, at place, implied bool) *facts {
	f := &facts{place: at}
	q.Action.Effects = append(q.Action.Effects, policy.Effect{Verb: verb, Target: at.target(verb), Implied: implied, Facts: f})
	return f
}

// addPath names a path that is no resource.
func (q *Request) addPath(parts []string) {
	q.addImpliedPath(parts)
	if len(parts) > 0 {
		complete(&q.Action.Effects[0])
	}
}

func (q *Request) addImpliedPath(parts []string) {
	q.Action.Effects = []policy.Effect{{Verb: Get, Target: pathTarget(parts), Implied: true, Facts: &facts{isPath: true}}}
}

// addRead keeps a deny of get from being dodged by a list, which returns whole
// objects, and a deny of list by a watch, which starts with one.
func (q *Request) addRead() {
	q.add(q.Verb, q.place, false)
	if q.Verb == Watch {
		q.add(List, q.place, true)
	}
	if q.Verb != Get {
		q.add(Get, q.place, true)
	}
}

func (q *Request) addConnection(proxied []string) error {
	at := q.place.parent()
	if q.Verb == Proxy {
		var valid bool
		if _, at.name, _, valid = utilnet.SplitSchemeNamePort(at.name); !valid {
			return errors.New("a proxy goes to [scheme:]name[:port]")
		}
	}
	f := q.add(q.Verb, at, false)
	f.place.subresource = q.place.subresource
	if q.Verb == Exec || q.Verb == Attach {
		f.session = q.query
	}
	if q.Verb == Proxy && at.resource == nodes {
		q.addKubelet(proxied)
	}
	return nil
}

// addKubelet names what a node's own API can do to every pod on it.
func (q *Request) addKubelet(path []string) {
	everyPod, route := place{resource: pods}, ""
	if len(path) > 0 {
		route = path[0]
	}
	switch route {
	case "metrics", "stats", "healthz", "configz":
	case "pods", "runningpods", "logs", "containerLogs":
		everyPod.subresource = "log" // which a rule about pods touches too
		q.add(Get, everyPod, true)
	default:
		for _, verb := range []policy.Verb{Exec, Attach, PortForward} {
			q.add(verb, everyPod, false).hiddenSession = true
		}
	}
}

func (q *Request) addWrite() {
	at := q.place
	if q.Verb == Create && at.name == "" {
		at.name = q.body.Metadata.Name // which leaves a generated name as any name
	}
	switch {
	case q.Verb == Delete:
		q.addDelete(at)
	case q.Verb == Create && at.resource == pods && at.subresource == "eviction":
		q.add(Delete, at.parent(), false)
	default:
		q.addChange(at)
	}
	if q.Verb == Patch || q.Verb == Delete {
		// The reply holds the object, even from a dry run, so the only way to
		// write a Secret without reading it is to send the whole of it.
		q.add(Get, at, !yieldsCredential(at.resource.name))
	}
	if q.isDryRun() {
		for _, effect := range q.Action.Effects {
			effect.Facts.(*facts).dryRun = effect.Verb != Get
		}
	}
}

func (q *Request) addDelete(at place) {
	q.add(Delete, at, false)
	switch {
	case at.subresource != "":
	case at.resource == namespaces:
		q.add(Delete, place{namespace: at.name}, false)
		q.add(Delete, place{namespace: at.name, resource: secrets}, false) // which no wildcard covers
	case at.resource == definitions:
		plural, group, _ := strings.Cut(at.name, ".")
		q.add(Delete, place{resource: resource{group, plural}}, false)
	}
}

func (q *Request) addChange(at place) {
	if q.mayAlsoCreate() {
		q.add(Create, at.parent(), false).written = q.body.asWhole()
	}
	written := q.body.asWhole()
	if q.Verb == Patch {
		written = q.body.asPatch(at.subresource)
	}
	q.add(q.Verb, at, false).written = written
	switch {
	case at.resource == pods && at.subresource == "ephemeralcontainers":
		f := q.add(Exec, at.parent(), false)
		f.hiddenSession, f.written = true, written
	case at.resource == bindings:
		q.add(Create, place{at.namespace, pods, at.name, "binding"}, false).written = written
	}
}

// mayAlsoCreate reports whether a PUT or PATCH would create a missing object.
func (q *Request) mayAlsoCreate() bool {
	applies := q.body.encoding == applyPatch
	replaces := q.Verb == Update && q.body.Metadata.UID == "" // a UID must match an object that exists
	found := q.place.resource.traits()
	if q.place.subresource != "" {
		return q.place.subresource == "status" && found.createdByPut && (applies || replaces)
	}
	return applies || (replaces && (found.createdByPut || !found.builtIn))
}

// isDryRun is true only where the server is sure to change nothing.
func (q *Request) isDryRun() bool {
	asked := q.query["dryRun"]
	if q.Verb == Delete && !q.body.isEmpty() {
		asked = q.body.DryRun // with a body, the server ignores the query
	}
	return slices.Equal(asked, []string{"All"}) && !yieldsCredential(q.place.subresource)
}
