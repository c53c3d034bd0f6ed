package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// columns gives a line to each item under a heading, or says that there are none.
func columns[T any](none, heading string, items []T, row func(T) []string) string {
	if len(items) == 0 {
		return none
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = plaintext.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // into a string
	return text.String()
}

func moment(t time.Time) string { return t.Local().Format(time.RFC3339) }

func describeState(state string, revoked *access.Revocation) string {
	if revoked == nil {
		return state
	}
	return strings.TrimSuffix(fmt.Sprintf("revoked by %s: %s", revoked.By, revoked.Reason), ": ")
}

// TokenTable lists tokens, one a line.
func TokenTable(tokens []access.Token) string {
	return columns("No tokens.\n", "ID\tAGENT\tMINTED\tEXPIRES\tSTATE", tokens, func(t access.Token) []string {
		return []string{t.ID, t.Agent, moment(t.Created), moment(t.Expires), describeState(t.State(), t.Revoked)}
	})
}

// A TokenDetail is a token and the live connections that use it.
type TokenDetail struct {
	access.Token
	Connections []gateway.Connection `json:"connections"`
}

// Words shows it all.
func (t TokenDetail) Words() string {
	return TokenTable([]access.Token{t.Token}) + "\n" + connectionTable(t.Connections)
}

// RevokedTokens confirms a revocation.
func RevokedTokens(tokens []access.Token) string {
	return fmt.Sprintf("Revoked %s.\n", count(len(tokens), "token")) + columns("", "ID\tAGENT", tokens, func(t access.Token) []string { return []string{t.ID, t.Agent} })
}

func connectionTable(connections []gateway.Connection) string {
	return columns("No live connections.\n", "AGENT\tENDPOINT\tCLIENT\tTOKEN\tSINCE\tOPENED BY", connections, func(c gateway.Connection) []string {
		return []string{c.Agent, c.Endpoint, c.Client, c.TokenID, moment(c.Since), c.Text}
	})
}

// GrantTable lists grants, one a line.
func GrantTable(grants []access.Grant) string {
	return columns("No grants.\n", "ID\tAGENT\tENDPOINT\tEXPIRES\tSTATE\tBY\tRULE\tSCOPE", grants, func(g access.Grant) []string {
		return []string{g.ID, g.Agent, g.Endpoint, moment(g.Expires), describeState(g.State(), g.Revoked), g.By, cmp.Or(g.Rule, "(granted = true)"), g.Scope()}
	})
}

// Granted confirms a grant.
func Granted(g access.Grant) string {
	how := "It switches on the rules that say granted = true."
	if g.Rule != "" {
		how = fmt.Sprintf("It stands in for approvals of hold %q.", g.Rule)
	}
	return fmt.Sprintf("Granted %s: %s may %s at %s until %s.\n%s\n", g.ID, g.Agent, g.Scope(), g.Endpoint, moment(g.Expires), how)
}

// Ordered confirms an order, given those that were in force before it.
func Ordered(order approvals.Order, before []approvals.Order) string {
	who := cmp.Or(order.Agent, "all agents")
	switch order.Mode {
	case approvals.Stopped:
		return fmt.Sprintf("Stopped %s. Holds are denied, connections are ended, and everything is refused until `wirelatch resume`.\n", who)
	case approvals.Paused:
		return fmt.Sprintf("Paused %s. What is running goes on, and new actions wait for `wirelatch resume`.\n", who)
	}
	var lifted string
	for _, earlier := range before {
		if order.Agent == "" || order.Agent == earlier.Agent {
			lifted += plaintext.Line(fmt.Sprintf("Resumed %s, %s by %s at %s.", cmp.Or(earlier.Agent, "all agents"), earlier.Mode, earlier.By, moment(earlier.Since))) + "\n"
		}
	}
	return cmp.Or(lifted, "There was no pause or stop to lift.\n")
}

// A Status is what operators have ordered, and what agents have open.
type Status struct {
	Running     bool                 `json:"running"`
	Orders      []approvals.Order    `json:"orders"`
	Notes       []access.Note        `json:"notes"`
	Connections []gateway.Connection `json:"connections"`
}

// Words shows it all.
func (s Status) Words() string {
	text := columns("No agent is paused or stopped.\n", "AGENT\tIS\tBY\tSINCE\tREASON", s.Orders, func(o approvals.Order) []string {
		return []string{cmp.Or(o.Agent, "(all)"), string(o.Mode), o.By, moment(o.Since), o.Reason}
	}) + columns("", "\nNOTE FOR\tBY\tTEXT", s.Notes, func(n access.Note) []string { return []string{n.Agent, n.By, n.Text} })
	if !s.Running {
		return text + "\nThe gateway is not running.\n"
	}
	return text + "\n" + connectionTable(s.Connections)
}
