package otlp

import (
	"cmp"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/policy"
)

// Fields of Span and Status, and their values.
const (
	spanTraceID, spanID, spanParentID, spanName, spanKind = 1, 2, 4, 5, 6
	spanStart, spanEnd, spanAttributes, spanStatus        = 7, 8, 9, 15
	statusMessage, statusCode                             = 2, 3

	kindInternal, kindServer, statusError = 1, 2, 2
)

// An action that is older, or has more after it that are open too, is sent without its end.
const maxOpenTime, maxOpen = 24 * time.Hour, 20000

// ids follow from the record, so that a span sent twice is the same span.
type ids struct {
	trace              [16]byte
	span, hold, parent [8]byte
}

func idsOf(r *audit.Record) ids {
	sum := sha256.Sum256([]byte(r.ID))
	own := ids{trace: [16]byte(sum[:]), span: [8]byte(sum[16:]), hold: [8]byte(sum[24:])}
	if trace, parent, ok := audit.ParseTraceParent(traceParent(r)); ok {
		own.trace, own.parent = trace, parent
	}
	return own
}

// traceParent is the request's header, or what sqlcommenter adds to a statement.
func traceParent(r *audit.Record) string {
	const key = "traceparent='"
	if r.Trace != "" || r.Protocol != "postgres" {
		return r.Trace
	}
	if at := strings.LastIndex(r.Text, key); at >= 0 {
		return strings.Clone(cut(r.Text[at+len(key):], audit.TraceParentLength))
	}
	return ""
}

// An action is the records of one span. It has a hold, a decision or both.
type action struct {
	hold, decision, outcome *audit.Found
	ended                   bool
}

func (a *action) first() *audit.Found { return cmp.Or(a.hold, a.decision) }

func (a *action) last() *audit.Found { return cmp.Or(a.decision, a.hold) }

// spans returns those of the actions that have ended, and the records of the others.
func spans(records []audit.Found) (items []message, unfinished []audit.Found) {
	actions := gather(records)
	now, open := records[len(records)-1].Time, 0
	for _, a := range actions {
		if !a.ended {
			open++
		}
	}
	for _, a := range actions {
		if a.ended {
			items = a.appendSpans(items)
			continue
		}
		if open--; open >= maxOpen || now.Sub(a.first().Time) > maxOpenTime {
			items = a.appendSpans(items)
			continue
		}
		for _, r := range []*audit.Found{a.hold, a.decision} {
			if r != nil {
				unfinished = append(unfinished, slim(*r))
			}
		}
	}
	return items, unfinished
}

// gather groups records into actions, oldest first.
func gather(records []audit.Found) (actions []*action) {
	held, running := map[string]*action{}, map[audit.ID]*action{}
	for i := range records {
		switch r := &records[i]; {
		case r.Event == audit.EventStart || r.Event == audit.EventStop:
			for _, a := range actions {
				a.ended = true // with the process that had it
			}
			clear(held)
		case r.Kind == audit.KindOutcome && running[r.Of] != nil:
			running[r.Of].outcome, running[r.Of].ended = r, true
		case r.Kind != audit.KindDecision:
		case r.Verdict == policy.Hold.String():
			if held[r.HoldID] == nil { // else the agent has asked again
				held[r.HoldID] = &action{hold: r}
				actions = append(actions, held[r.HoldID])
			}
		default:
			a := held[r.HoldID]
			if delete(held, r.HoldID); a == nil {
				a = new(action)
				actions = append(actions, a)
			}
			a.decision, a.ended, running[r.ID] = r, r.Verdict != policy.Allow.String(), a
		}
	}
	return actions
}

// slim drops what no span has, so that an open action takes little memory.
func slim(r audit.Found) audit.Found {
	r.Trace = traceParent(&r.Record)
	r.JSON, r.Text, r.Params, r.Effects = "", "", nil, nil
	if r.Effect != nil && len(r.Effect.Target) > maxEffectBytes {
		r.Effect = &audit.Effect{Verb: r.Effect.Verb, Target: strings.Clone(cut(r.Effect.Target, maxEffectBytes))}
	}
	return r
}

// appendSpans leaves out the action's text and parameters: traces have more readers than the audit.
func (a *action) appendSpans(items []message) []message {
	r := &a.last().Record
	ids, name, end := idsOf(r), r.Protocol, r.Time
	if r.Effect != nil {
		name = r.Effect.Verb
	}
	m := make(message, 0, 512).bytes(spanTraceID, ids.trace[:]).bytes(spanID, ids.span[:]).
		text(spanName, strings.TrimSpace(name+" "+r.Endpoint)).number(spanKind, kindServer)
	if ids.parent != [8]byte{} {
		m = m.bytes(spanParentID, ids.parent[:])
	}
	span := attributes{m, spanAttributes}
	span.addText("wirelatch.audit_id", string(r.ID))
	span.addDecision(r)
	switch {
	case r.Verdict == policy.Deny.String():
		span.fail(cmp.Or(r.Reason, "denied"))
	case a.outcome == nil:
		span.addFlag("wirelatch.unfinished", true)
	default:
		end = end.Add(time.Duration(a.outcome.Micros) * time.Microsecond)
		if span.addOutcome(&a.outcome.Record); a.outcome.Error != "" {
			span.fail(a.outcome.Error)
		}
	}
	items = append(items, span.time(spanStart, a.first().Time).time(spanEnd, end))
	if a.hold == nil {
		return items
	}
	wait := attributes{message{}.bytes(spanTraceID, ids.trace[:]).bytes(spanID, ids.hold[:]).bytes(spanParentID, ids.span[:]), spanAttributes}
	wait.addText("wirelatch.hold", r.HoldID)
	wait.addText("wirelatch.rule", a.hold.Rule)
	wait.addText("wirelatch.answered_by", r.AnsweredBy)
	return append(items, wait.text(spanName, "hold").number(spanKind, kindInternal).time(spanStart, a.hold.Time).time(spanEnd, r.Time))
}

func (a *attributes) fail(why string) {
	a.message = a.bytes(spanStatus, message{}.text(statusMessage, why).number(statusCode, statusError))
}
