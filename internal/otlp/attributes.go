package otlp

import (
	"strings"
	"time"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"

	"github.com/wirelatch/wirelatch/audit"
)

// attributes leave out what is zero.
type attributes []*common.KeyValue

func (a *attributes) addText(key, value string) {
	if value != "" {
		*a = append(*a, &common.KeyValue{Key: key, Value: textValue(value)})
	}
}

func (a *attributes) addNumber(key string, value int64) {
	if value != 0 {
		*a = append(*a, &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: value}}})
	}
}

func (a *attributes) addFlag(key string, value bool) {
	if value {
		*a = append(*a, &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: true}}})
	}
}

func (a *attributes) addDecision(r *audit.Record) {
	a.addText("wirelatch.verdict", r.Verdict)
	a.addText("wirelatch.agent", r.Agent)
	a.addText("wirelatch.endpoint", r.Endpoint)
	a.addText("wirelatch.protocol", r.Protocol)
	a.addText("wirelatch.rule", r.Rule)
	a.addText("wirelatch.hold", r.HoldID)
	a.addText("wirelatch.answered_by", r.AnsweredBy)
	a.addText("wirelatch.effect", cut(r.PlainEffect(), maxEffectBytes))
}

func (a *attributes) addOutcome(r *audit.Record) {
	a.addText("wirelatch.status", r.Status)
	a.addNumber("wirelatch.rows", r.Rows)
}

func textValue(text string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: valid(text)}}
}

// valid mends text that is not UTF-8, with which a whole batch could not be sent.
func valid(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}

func nanos(t time.Time) uint64 { return uint64(max(t.UnixNano(), 0)) }
