package postgres

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// columnRules is nil unless the policy names columns on the session's endpoint.
// From then on the catalog has what they need.
func (s *session) columnRules() *sql.ColumnRules {
	rules := s.gate.Config().Columns(s.connect.Identity.Agent, s.upstream.endpoint.Name)
	if db := s.database; rules != nil && !db.hasLayouts.Load() {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.changes.Add(1)
		db.hasLayouts.Store(true)
	}
	return rules
}

// withholdRow sends, in place of a constraint's error, one without the stored
// values that its detail quotes, and reports whether it did.
func (r *relay) withholdRow(a *action, body []byte) bool {
	code := errorField(body, 'C')
	if !strings.HasPrefix(code, "23") && !strings.HasPrefix(code, "44") || errorField(body, 'D') == "" || r.maySeeRows(a) {
		return false
	}
	start := len(r.out)
	r.out = append(r.out, replyError, 0, 0, 0, 0)
	for len(body) > 1 {
		field := body[0]
		value, rest, _ := cutString(body[1:])
		if body = rest; field == 'D' {
			value = withoutValues(code, value)
		}
		r.out = append(append(append(r.out, field), value...), 0)
	}
	r.out = append(r.out, 0)
	binary.BigEndian.PutUint32(r.out[start+1:], uint32(len(r.out)-start-1)) //nolint:gosec // about maxInspected at most
	return true
}

// withoutValues keeps the names of a key's columns, which drivers read.
func withoutValues(code string, detail []byte) []byte {
	names, _, found := bytes.Cut(detail, []byte(")=("))
	switch {
	case !found || !bytes.HasPrefix(names, []byte("Key (")):
		return []byte("wirelatch withholds the row's values.")
	case code == "23505":
		return slices.Concat(names, []byte(")=(***) already exists."))
	}
	return slices.Concat(names, []byte(")=(***)."))
}

// maySeeRows reports whether the agent could select all of each table that the
// action writes. Under column rules it never does: a deferred constraint fails
// long after its statement.
func (s *session) maySeeRows(a *action) bool {
	cfg, id := s.gate.Config(), s.connect.Identity
	reading := policy.Action{Agent: id.Agent, Endpoint: s.upstream.endpoint.Name, Profiles: id.Profiles}
	if cfg.Columns(reading.Agent, reading.Endpoint) != nil {
		return false
	}
	if a != nil {
		reading.Effects = a.plan.ReadsOfWritten()
	}
	return len(reading.Effects) == 0 || cfg.Policy.Decide(&reading).Verdict == policy.Allow
}
