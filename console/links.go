package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
)

// A Linker makes one-time addresses that lead into the web console.
type Linker interface {
	// Link logs a browser in as the person, or as the operator if that is "".
	Link(person string) (string, error)

	// Invite lets the person enrol one passkey.
	Invite(person string) (string, error)
}

// serveLinks takes a nil linker from a gate that has no listeners.
func serveLinks(mux *http.ServeMux, linker Linker) {
	if linker == nil {
		linker = noConsole{}
	}
	mux.Handle("POST /console/link", reply(func(r *http.Request) (string, error) { return linker.Link(r.FormValue("person")) }))
	mux.Handle("POST /console/invite", reply(func(r *http.Request) (string, error) { return linker.Invite(r.FormValue("person")) }))
}

type noConsole struct{}

func (noConsole) Link(string) (string, error) {
	return "", errors.New("the gateway is not running; start it with `wirelatch serve`")
}

func (n noConsole) Invite(person string) (string, error) { return n.Link(person) }

// Link is [Linker.Link], at the running gateway.
func (c Client) Link(ctx context.Context, person string) (string, error) {
	return call[string](ctx, c, http.MethodPost, "/console/link?person="+url.QueryEscape(person), nil)
}

// Invite is [Linker.Invite], at the running gateway.
func (c Client) Invite(ctx context.Context, person string) (string, error) {
	return call[string](ctx, c, http.MethodPost, "/console/invite?person="+url.QueryEscape(person), nil)
}
