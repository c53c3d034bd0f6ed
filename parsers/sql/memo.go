package sql

import (
	"slices"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

const effectBytes = 256 // an Effect with its segments and facts

// A memo is a plan that changes nothing, and all that it was worked out from.
type memo struct {
	memoKey
	paramTypes []uint32
	plan       *Plan
	stencil    atomic.Pointer[stencil] // if the plan needs the text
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
	plan, general := s.resolve(c, prepared)
	if !plan.needsText || s.text != "" || s.parser == nil || c.Text == "" {
		return plan
	}
	if general != nil {
		if masked := general.stencil.Load().apply(c.Text); masked != nil {
			return masked
		}
	}
	exact, err := s.exact(c.Text)
	if err != nil {
		return plan // which reads the column, and is refused
	}
	plan, own := exact.resolve(c, prepared)
	if general != nil && own != nil && general.stencil.Load() == nil {
		if made := newStencil(exact, plan); made != nil && general.stencil.CompareAndSwap(nil, made) {
			s.grow(made.size)
		}
	}
	return plan
}

// resolve also returns the plan's memo, if it has one.
func (s *Script) resolve(c Context, prepared *Prepared) (*Plan, *memo) {
	key := memoKey{catalog: c.Catalog.Serial(), scope: c.Scope, inBlock: c.InBlock && s.deferred, columns: c.Columns}
	var paramTypes []uint32
	if prepared != nil && slices.ContainsFunc(prepared.ParamOIDs, isUserType) {
		paramTypes = prepared.ParamOIDs
	}
	// Having been prepared makes no difference under the very catalog of its Parse.
	if prepared != nil && (prepared.Since != c.Catalog || paramTypes != nil || prepared.paramTypes != nil) {
		key.prepared, key.since = true, prepared.Since.Serial()
	}
	for i := range s.memos {
		if m := s.memos[i].Load(); m != nil && m.memoKey == key && slices.Equal(m.paramTypes, paramTypes) {
			return m.plan, m
		}
	}
	r := newResolver(c)
	plan, askedSession := r.run(s, prepared), r.askedSession
	r.release()
	if !c.Scope.Settled() || plan.After != c.Scope || plan.Steps != nil || askedSession {
		return plan, nil
	}
	m := &memo{memoKey: key, paramTypes: slices.Clone(paramTypes), plan: plan}
	s.grow(m.size() - s.memos[s.nextMemo.Add(1)%uint32(len(s.memos))].Swap(m).size())
	return plan, m
}

func isUserType(oid uint32) bool { return oid != 0 && !catalog.Types.ID(oid).Builtin() }

func (m *memo) size() int {
	if m == nil {
		return 0
	}
	size := (2+len(m.plan.Effects))*effectBytes + len(m.plan.Rewrite) + 4*len(m.paramTypes)
	if stencil := m.stencil.Load(); stencil != nil {
		size += stencil.size
	}
	return size
}

// grow counts memory that the script's plans have gained or lost.
func (s *Script) grow(bytes int) {
	s.planBytes.Add(int64(bytes))
	if s.parser != nil && bytes > 0 {
		s.parser.charge(bytes)
	}
}
