package otlp

import (
	"cmp"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/policy"
)

// These keep a record within what collectors take, however long an agent makes its statement.
const maxBodyBytes, maxEffectBytes = 1 << 20, 1 << 10

type logBatch []*logs.LogRecord

func (b logBatch) size() int { return len(b) }

func (b logBatch) halves() (batch, batch) { return b[:len(b)/2], b[len(b)/2:] }

func (b logBatch) request() proto.Message {
	return &collector.ExportLogsServiceRequest{ResourceLogs: []*logs.ResourceLogs{
		{Resource: thisGateway(), ScopeLogs: []*logs.ScopeLogs{{Scope: scope(), LogRecords: b}}},
	}}
}

func (logBatch) rejections(answer []byte) (count int64, why string) {
	var response collector.ExportLogsServiceResponse
	_ = proto.Unmarshal(answer, &response) // the status has said that it was accepted
	return response.GetPartialSuccess().GetRejectedLogRecords(), response.GetPartialSuccess().GetErrorMessage()
}

func logRecords(records []audit.Found) (_ batch, unfinished []audit.Found) {
	var items logBatch
	for i := range records {
		items = append(items, logRecord(&records[i].Record))
	}
	return items, nil
}

// logRecord has the line as its body, so that the chain can be checked where it arrives.
func logRecord(r *audit.Record) *logs.LogRecord {
	var a attributes
	a.addText("log.record.uid", string(r.ID))
	a.addText("wirelatch.audit_id", string(cmp.Or(r.Of, r.ID)))
	a.addFlag("wirelatch.cut", len(r.JSON) > maxBodyBytes)
	a.addText("wirelatch.event", r.Event)
	a.addDecision(r)
	a.addOutcome(r)
	record := &logs.LogRecord{
		TimeUnixNano: nanos(r.Time), ObservedTimeUnixNano: nanos(r.Time),
		EventName: valid("wirelatch." + string(r.Kind)), Body: textValue(cut(r.JSON, maxBodyBytes)), Attributes: a,
		SeverityNumber: logs.SeverityNumber_SEVERITY_NUMBER_INFO, SeverityText: "INFO",
	}
	if r.Verdict == policy.Deny.String() || r.Error != "" || r.Event == audit.EventLoginFailed || r.Event == audit.EventFault {
		record.SeverityNumber, record.SeverityText = logs.SeverityNumber_SEVERITY_NUMBER_WARN, "WARN"
	}
	if r.Kind == audit.KindDecision && r.Verdict != policy.Hold.String() {
		ids := idsOf(r)
		record.TraceId, record.SpanId = ids.trace[:], ids.span[:]
	}
	return record
}
