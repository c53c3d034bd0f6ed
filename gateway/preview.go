package gateway

import (
	"context"
	"fmt"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/policy"
)

// A Preview is what a protocol found that a held action would do.
type Preview struct {
	approvals.Preview

	// Small says that nothing but rows would change, and that no more than Rows
	// are expected to. Only such an action can pass a hold by its above_rows.
	Small bool
	Rows  int64
}

// A Previewer looks at the endpoint, and changes nothing there. Its permit is
// only for dialling and credentials, and must not be kept or finished. A nil
// preview shows nothing, and an error denies the action.
type Previewer func(ctx context.Context, permit *Permit, limits policy.RowLimits) (*Preview, error)

// preview runs the wait's previewer, once that is on record. When it reports
// false, it has turned held into a denial.
func (g *Gate) preview(ctx context.Context, r *Request, wait *Wait, held *ruling) (*Preview, bool) {
	if wait.Preview == nil {
		return nil, true
	}
	if err := g.Audit.Event(ctx, "preview", r.Identity.Agent, r.Endpoint.Name+": "+g.redactEffect(*held.Effect).String()); err != nil {
		held.deny(Unavailable, g.unrecorded(err).Reason)
		return nil, false
	}
	permit := &Permit{gate: g, config: held.config, endpoint: r.Endpoint, identity: r.Identity}
	preview, err := wait.Preview(wait.Context, permit, held.Limits.Rows())
	switch {
	case wait.over(ctx):
		g.abandon(ctx, wait, held)
	case err != nil:
		held.deny(Denied, g.Redact(err.Error()))
	default:
		return preview, true
	}
	return nil, false
}

// passesUnasked reports whether the action is small enough to need no card.
func (p *Preview) passesUnasked(held *ruling) bool {
	above := held.Limits.Rows().AboveRows
	return p != nil && p.Small && above != 0 && p.Rows <= above
}

// passUnasked allows a small action, unless something changed during its preview.
func (g *Gate) passUnasked(r *Request, held ruling) ruling {
	now := g.decide(r)
	if now.Verdict == policy.Hold && !now.waits(r) && now.Limits == held.Limits {
		now.unasked = now.Limits.Rows().AboveRows
		now.Verdict, now.Reason, now.note = policy.Allow, "", fmt.Sprintf("capped at above_rows = %d", now.unasked)
	}
	return now
}

func (g *Gate) shownPreview(p *Preview) *approvals.Preview {
	if p == nil {
		return nil
	}
	shown := p.Preview
	shown.Summary, shown.Text = g.forCard(shown.Summary), g.forCard(shown.Text)
	return &shown
}
