package gateway

import (
	"errors"
	"slices"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// A watch follows a connection or stream that outlives its admission.
type watch struct {
	request Request
	permit  Permit
	serial  uint64
	check   func(*config.Config) error
	end     func(error)
}

// Watch calls end, once, when the admitted request would no longer be let
// through: the policy or endpoint has changed, the token has expired or been
// revoked, an operator has ended it, or check objects to the configuration. check may be nil, and end must not block. The
// request's facts are read from other goroutines. Call stop when it is over.
func (p *Permit) Watch(r *Request, check func(*config.Config) error, end func(error)) (stop func()) {
	gate := p.gate
	w := &watch{request: *r, permit: *p, serial: gate.serials.Add(1), check: check, end: end}
	w.request.Recent = nil // it belongs to the connection's goroutine
	gate.watches.Store(w, nil)
	if check != nil || !p.Current() {
		gate.review(w)
	}
	return func() { gate.watches.Delete(w) }
}

// Review ends every watched action that would no longer be let through.
// Reload calls it; call it now and then as well, for tokens that expire.
func (g *Gate) Review() {
	for w := range g.watches.Range {
		g.review(w.(*watch))
	}
}

func (g *Gate) review(w *watch) {
	request := w.request // reviews may overlap, and deciding writes to it
	now := g.decide(&request)
	var err error
	switch {
	case now.Verdict == policy.Deny:
		err = newRefusal("", &request, &now)
	case slices.ContainsFunc(now.Holds, func(rule *policy.Rule) bool { return !slices.Contains(w.permit.approved, rule.Name) }):
		err = errors.New("wirelatch ended this: the policy has changed, and it now needs a person's approval")
	case w.check != nil:
		err = w.check(now.config)
	}
	if err != nil {
		g.endWatch(w, err)
	}
}

func (g *Gate) endWatch(w *watch, err error) {
	if _, first := g.watches.LoadAndDelete(w); first {
		w.end(err)
	}
}
