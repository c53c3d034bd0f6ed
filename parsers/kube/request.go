package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/wirelatch/wirelatch/policy"
)

// MaxBody is the API server's own limit on the body of a write.
const MaxBody = 3 << 20

// A Request is what one HTTP request to the API would do.
type Request struct {
	// Action has a Problem if the request could not be read.
	Action policy.Action

	// Verb is the request's own, where its effects may have others too.
	Verb policy.Verb

	place place
	query url.Values
	body  *body // nil unless the request is a write
}

// Read works out the effects of r. It calls readBody, once, only for a write:
// what is sent to a proxy is not the API's to read, and may be any size.
func Read(r *http.Request, readBody func() ([]byte, error)) *Request {
	read := &Request{Action: policy.Action{Text: r.Method + " " + r.URL.RequestURI()}}
	if err := read.read(r, readBody); err != nil {
		read.Action.Effects, read.Action.Problem = nil, err
	}
	return read
}

func (q *Request) read(r *http.Request, readBody func() ([]byte, error)) error {
	if err := checkHeaders(r.Header); err != nil {
		return err
	}
	if strings.ContainsAny(r.URL.RawQuery, "# ") {
		return errors.New("its query has a space or # in it; write %20 or %23")
	}
	var badQuery error
	q.query, badQuery = url.ParseQuery(r.URL.RawQuery)
	info, err := requestInfo(r, q.query)
	if err != nil {
		return err
	}
	q.place = placeOf(info)
	if q.Verb, err = verbOf(r, info); err != nil {
		return err
	}
	var tail []string
	if q.Verb == Proxy {
		tail = proxiedPath(info)
	} else if badQuery != nil {
		return fmt.Errorf("its query is malformed: %w", badQuery)
	}
	parts, err := splitPath(r.URL, len(tail))
	switch {
	case err != nil:
		return err
	case !info.IsResourceRequest:
		q.addPath(parts)
	case q.Verb == Create && q.place.resource.isSelfReview() && len(parts) == 4:
		q.addImpliedPath(parts)
	case connects(q.Verb) && q.Verb != Proxy && r.ContentLength != 0:
		return fmt.Errorf("a request to %s has no body; give its options in the query", q.Verb) // a kubelet may take a form's fields for options
	case connects(q.Verb):
		return q.addConnection(tail)
	case q.Verb == Get || q.Verb == List || q.Verb == Watch:
		q.addRead()
	default:
		if q.body, err = readWrite(r.Header.Get("Content-Type"), q.Verb, readBody); err != nil {
			return err
		}
		q.addWrite()
	}
	return nil
}

// checkHeaders refuses every way to be someone other than the endpoint's login.
func checkHeaders(header http.Header) error {
	for name, values := range header {
		switch lower := strings.ToLower(name); {
		case strings.HasPrefix(lower, "impersonate-"), strings.HasPrefix(lower, "x-remote-"):
			return fmt.Errorf("it asks to act as someone else (%s); leave out --as and --as-group", name)
		case lower == "sec-websocket-protocol" && strings.Contains(strings.ToLower(strings.Join(values, ",")), "bearer.authorization.k8s.io"):
			return errors.New("it carries a token of its own as a WebSocket subprotocol; the gateway logs in for you")
		}
	}
	return nil
}

var infoFactory = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// requestInfo is given only the parameters that bear on its answer, and only
// valid ones, since it would print any other to the gateway's standard error.
// The server refuses those anyway.
func requestInfo(r *http.Request, query url.Values) (*request.RequestInfo, error) {
	bearing := url.Values{"watch": query["watch"]}
	if _, err := fields.ParseSelector(query.Get("fieldSelector")); err == nil {
		bearing["fieldSelector"] = query["fieldSelector"]
	}
	return infoFactory.NewRequestInfo(&http.Request{Method: r.Method, URL: &url.URL{Path: r.URL.Path, RawQuery: bearing.Encode()}})
}

func placeOf(info *request.RequestInfo) place {
	p := place{info.Namespace, resource{info.APIGroup, info.Resource}, info.Name, info.Subresource}
	// Without a namespace, only a collection can span them all. Whether one that
	// is not built in does, the URL cannot say, so it counts as spanning them.
	spans := len(info.Parts) == 1 && info.Verb != "create" && !p.resource.traits().clusterWide
	if info.Resource == namespaces.name || (p.namespace == "" && !spans) {
		p.namespace = clusterScope
	}
	return p
}

func verbOf(r *http.Request, info *request.RequestInfo) (policy.Verb, error) {
	verb := policy.Verb(info.Verb)
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	upgrade := strings.Join(r.Header["Upgrade"], ",")
	streamsRead := strings.EqualFold(upgrade, "websocket") && (verb == Watch || (reads && info.Resource == pods.name && info.Subresource == "log"))
	switch {
	case !info.IsResourceRequest && reads && upgrade == "":
		return Get, nil
	case !info.IsResourceRequest:
		return "", errors.New("a path outside the API's resources can only be read")
	case info.Namespace == clusterScope:
		return "", errors.New("no namespace is named -")
	case connects(policy.Verb(info.Subresource)):
		return policy.Verb(info.Subresource), nil
	case verb == Proxy, upgrade != "" && !streamsRead && info.Subresource != "":
		return Proxy, nil // an extension's own console or tunnel
	case upgrade != "" && !streamsRead:
		return "", errors.New("this request cannot be upgraded to another protocol")
	case verb == "" || (verb == Watch && !reads):
		return "", fmt.Errorf("the API has no %s here", r.Method)
	case verb == "deletecollection":
		return Delete, nil
	}
	return verb, nil
}

// proxiedPath is the part of the path that belongs to the workload.
func proxiedPath(info *request.RequestInfo) []string {
	own := 3
	if info.Subresource == "" {
		own = 2
	}
	return info.Parts[min(own, len(info.Parts)):]
}

// splitPath refuses a path that something on the way might tidy into another.
// Its last few parts may be a workload's, which are held to less.
func splitPath(u *url.URL, proxied int) ([]string, error) {
	odd := errors.New("its path has an empty, . or .. segment, or an encoded slash; write it plainly")
	path, absolute := strings.CutPrefix(u.Path, "/")
	if absolute && path == "" {
		return nil, nil
	}
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	own := parts[:len(parts)-proxied]
	escaped := strings.SplitN(u.EscapedPath(), "/", len(own)+2)
	if !absolute || len(escaped) <= len(own) || slices.Contains(own, "") || slices.Contains(parts, ".") || slices.Contains(parts, "..") {
		return nil, odd
	}
	for i, part := range own {
		if plain, err := url.PathUnescape(escaped[i+1]); err != nil || plain != part {
			return nil, odd
		}
	}
	return parts, nil
}
