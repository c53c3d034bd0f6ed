package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

const effectBytes = 256 // an Effect with its segments and facts

// A memo is a plan that changes nothing, and all that it was worked out from.
type memo struct {
	memoKey
	paramTypes []uint32
	plan       *Plan
}

type memoKey struct {
	catalog  uint64
	scope    *Scope
	inBlock  bool
	prepared bool
	since    uint64
	columns  *ColumnRules
}

// Resolve works out what the script would do.
func (s *Script) Resolve(c Context) *Plan { return s.resolveText(c, nil) }

// Resolve works out what running the statement would do. It covers every table
// that the server's cached plan may point to, and the code behind ParamOIDs.
func (p *Prepared) Resolve(c Context) *Plan {
	c.Text = p.Text
	plan := p.Script.resolveText(c, p)
	if plan.Problem == nil && plan.maskedText() != p.masked {
		stale := *plan
		stale.Problem = errMasksChanged()
		return &stale
	}
	return plan
}

func (s *Script) resolveText(c Context, prepared *Prepared) *Plan {
	plan := s.resolve(c, prepared)
	if plan.needsText && s.text == "" && s.parser != nil && c.Text != "" {
		if exact, err := s.exact(c.Text); err == nil { // or else the plan reads the column, and is refused
			return exact.resolve(c, prepared)
		}
	}
	return plan
}

func (s *Script) resolve(c Context, prepared *Prepared) *Plan {
	key := memoKey{catalog: c.Catalog.Serial(), scope: c.Scope, inBlock: c.InBlock && s.deferred, columns: c.Columns}
	var paramTypes []uint32
	if prepared != nil {
		key.prepared, key.since = true, prepared.Since.Serial()
		if slices.ContainsFunc(prepared.ParamOIDs, isUserType) {
			paramTypes = prepared.ParamOIDs
		}
	}
	for i := range s.memos {
		if m := s.memos[i].Load(); m != nil && m.memoKey == key && slices.Equal(m.paramTypes, paramTypes) {
			return m.plan
		}
	}
	r := newResolver(c)
	plan := r.run(s, prepared)
	if c.Scope.Settled() && plan.After == c.Scope && plan.Steps == nil && !r.askedSession {
		s.remember(&memo{key, slices.Clone(paramTypes), plan})
	}
	return plan
}

func isUserType(oid uint32) bool { return oid != 0 && !catalog.Types.ID(oid).Builtin() }

func (m *memo) size() int {
	if m == nil {
		return 0
	}
	return (2+len(m.plan.Effects))*effectBytes + len(m.plan.Rewrite) + 4*len(m.paramTypes)
}

func (s *Script) remember(m *memo) {
	replaced := s.memos[s.nextMemo.Add(1)%uint32(len(s.memos))].Swap(m)
	growth := m.size() - replaced.size()
	s.planBytes.Add(int64(growth))
	if s.parser != nil && growth > 0 {
		s.parser.charge(growth)
	}
}
