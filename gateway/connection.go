package gateway

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
)

// A Connection is a database session, or a request or stream under way.
type Connection struct {
	ID       string    `json:"id"`
	Agent    string    `json:"agent"`
	Endpoint string    `json:"endpoint"`
	Protocol string    `json:"protocol"`
	Client   string    `json:"client"`
	TokenID  string    `json:"token"`
	Text     string    `json:"text"` // what opened it, shortened
	Since    time.Time `json:"since"`
}

// Connections lists them oldest first.
func (g *Gate) Connections() []Connection {
	const shown = 200
	connections := []Connection{}
	for key := range g.watches.Range {
		w := key.(*watch)
		r := &w.request
		text, _ := approvals.Shorten(g.Redact(r.Action.Text), shown)
		connections = append(connections, Connection{
			ID: w.id(), Agent: r.Identity.Agent, Endpoint: r.Action.Endpoint, Protocol: r.Protocol,
			Client: r.Identity.Client, TokenID: r.Identity.TokenID, Text: text, Since: w.permit.started,
		})
	}
	slices.SortFunc(connections, func(a, b Connection) int { return a.Since.Compare(b.Since) })
	return connections
}

// id begins with that of the decision that let the connection through.
func (w *watch) id() string { return string(w.permit.ID) + "-" + strconv.FormatUint(w.serial, 10) }

// EndConnection ends one. Its agent can connect again.
func (g *Gate) EndConnection(ctx context.Context, id, by string) error {
	for key := range g.watches.Range {
		if w := key.(*watch); w.id() == id {
			g.endWatch(w, errors.New("wirelatch ended this connection at an operator's request"))
			g.Note(ctx, "connection-ended", by, id+" of "+w.request.Identity.Agent)
			return nil
		}
	}
	return errors.New("no such connection; it may have ended already")
}
