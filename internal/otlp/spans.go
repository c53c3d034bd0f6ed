package otlp

import (
	"cmp"
	"crypto/sha256"
	"strings"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/policy"
)

type spanBatch []*trace.Span

func (b spanBatch) size() int { return len(b) }

func (b spanBatch) halves() (batch, batch) { return b[:len(b)/2], b[len(b)/2:] }

func (b spanBatch) request() proto.Message {
	return &collector.ExportTraceServiceRequest{ResourceSpans: []*trace.ResourceSpans{
		{Resource: thisGateway(), ScopeSpans: []*trace.ScopeSpans{{Scope: scope(), Spans: b}}},
	}}
}

func (spanBatch) rejections(answer []byte) (count int64, why string) {
	var response collector.ExportTraceServiceResponse
	_ = proto.Unmarshal(answer, &response) // the status has said that it was accepted
	return response.GetPartialSuccess().GetRejectedSpans(), response.GetPartialSuccess().GetErrorMessage()
}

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
func spans(records []audit.Found) (_ batch, unfinished []audit.Found) {
	var items spanBatch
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
			a.decision, a.ended, running[r.ID] = r, r.Verdict != policy.Allow.String() || r.Instant(), a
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
func (a *action) appendSpans(items spanBatch) spanBatch {
	r := &a.last().Record
	ids, name, end, failure := idsOf(r), r.Protocol, r.Time, ""
	if r.Effect != nil {
		name = r.Effect.Verb
	}
	var facts attributes
	facts.addText("wirelatch.audit_id", string(r.ID))
	facts.addDecision(r)
	switch {
	case r.Verdict == policy.Deny.String():
		failure = cmp.Or(r.Reason, "denied")
	case a.outcome == nil:
		facts.addFlag("wirelatch.unfinished", !r.Instant())
	default:
		end, failure = end.Add(time.Duration(a.outcome.Micros)*time.Microsecond), a.outcome.Error
		facts.addOutcome(&a.outcome.Record)
	}
	span := &trace.Span{
		TraceId: ids.trace[:], SpanId: ids.span[:], Name: valid(strings.TrimSpace(name + " " + r.Endpoint)), Kind: trace.Span_SPAN_KIND_SERVER,
		StartTimeUnixNano: nanos(a.first().Time), EndTimeUnixNano: nanos(end), Attributes: facts,
	}
	if ids.parent != [8]byte{} {
		span.ParentSpanId = ids.parent[:]
	}
	if failure != "" {
		span.Status = &trace.Status{Code: trace.Status_STATUS_CODE_ERROR, Message: valid(failure)}
	}
	if items = append(items, span); a.hold == nil {
		return items
	}
	var wait attributes
	wait.addText("wirelatch.hold", r.HoldID)
	wait.addText("wirelatch.rule", a.hold.Rule)
	wait.addText("wirelatch.answered_by", r.AnsweredBy)
	return append(items, &trace.Span{
		TraceId: ids.trace[:], SpanId: ids.hold[:], ParentSpanId: ids.span[:], Name: "hold", Kind: trace.Span_SPAN_KIND_INTERNAL,
		StartTimeUnixNano: nanos(a.hold.Time), EndTimeUnixNano: nanos(r.Time), Attributes: wait,
	})
}
