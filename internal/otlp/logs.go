package otlp

import (
	"cmp"
	"strings"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/policy"
)

// Fields of LogRecord, and its severities.
const (
	logTime, logSeverity, logSeverityText, logBody, logAttributes = 1, 2, 3, 5, 6
	logTraceID, logSpanID, logEventName                           = 9, 10, 12

	severityInfo, severityWarn = 9, 13
)

// These keep a record within what collectors take, however long an agent makes its statement.
const maxBodyBytes, maxEffectBytes = 1 << 20, 1 << 10

func logRecords(records []audit.Found) (items []message, unfinished []audit.Found) {
	for i := range records {
		items = append(items, logRecord(&records[i].Record))
	}
	return items, nil
}

// logRecord has the line as its body, so that the chain can be checked where it arrives.
func logRecord(r *audit.Record) message {
	m := make(message, 0, min(len(r.JSON), maxBodyBytes)+512).time(logTime, r.Time).text(logEventName, "wirelatch."+string(r.Kind))
	if r.Verdict == policy.Deny.String() || r.Error != "" || r.Event == audit.EventLoginFailed || r.Event == audit.EventFault {
		m = m.number(logSeverity, severityWarn).text(logSeverityText, "WARN")
	} else {
		m = m.number(logSeverity, severityInfo).text(logSeverityText, "INFO")
	}
	if r.Kind == audit.KindDecision && r.Verdict != policy.Hold.String() {
		ids := idsOf(r)
		m = m.bytes(logTraceID, ids.trace[:]).bytes(logSpanID, ids.span[:])
	}
	a := attributes{m.bytes(logBody, message{}.text(valueString, cut(r.JSON, maxBodyBytes))), logAttributes}
	a.addText("log.record.uid", string(r.ID))
	a.addText("wirelatch.audit_id", string(cmp.Or(r.Of, r.ID)))
	a.addFlag("wirelatch.cut", len(r.JSON) > maxBodyBytes)
	a.addText("wirelatch.event", r.Event)
	a.addDecision(r)
	a.addOutcome(r)
	return a.message
}

func (a *attributes) addDecision(r *audit.Record) {
	a.addText("wirelatch.verdict", r.Verdict)
	a.addText("wirelatch.agent", r.Agent)
	a.addText("wirelatch.endpoint", r.Endpoint)
	a.addText("wirelatch.protocol", r.Protocol)
	a.addText("wirelatch.rule", r.Rule)
	a.addText("wirelatch.hold", r.HoldID)
	a.addText("wirelatch.answered_by", r.AnsweredBy)
	if r.Effect != nil {
		a.addText("wirelatch.effect", cut(r.Effect.String(), maxEffectBytes))
	}
}

func (a *attributes) addOutcome(r *audit.Record) {
	a.addText("wirelatch.status", r.Status)
	a.addNumber("wirelatch.rows", r.Rows)
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}
