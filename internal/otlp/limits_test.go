package otlp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"

	"github.com/wirelatch/wirelatch/audit"
)

func flagged(all []*common.KeyValue, key string) bool {
	return slices.ContainsFunc(all, func(pair *common.KeyValue) bool { return pair.Key == key && pair.Value.GetBoolValue() })
}

func TestALogBodyIsCutAtTheLimit(t *testing.T) {
	for size, wantCut := range map[int]bool{1 << 20: false, 1<<20 + 1: true} {
		record := logRecord(&audit.Record{JSON: strings.Repeat("x", size)})
		if kept, cut := len(record.Body.GetStringValue()), flagged(record.Attributes, "wirelatch.cut"); kept != 1<<20 || cut != wantCut {
			t.Errorf("of %d bytes, %d were kept; marked as cut: %t", size, kept, cut)
		}
	}
}

func TestAnOpenSpanIsSentUnfinishedAtTheLimits(t *testing.T) {
	for _, tt := range []struct {
		later int // actions that were opened after the first
		age   time.Duration
		sent  int
	}{{1, 24 * time.Hour, 0}, {1, 24*time.Hour + 1, 1}, {19_999, 0, 0}, {20_000, 0, 1}} {
		records, now := make([]audit.Found, 1+tt.later), time.Now()
		for i := range records {
			records[i].Record = audit.Record{ID: audit.ID(fmt.Sprint("c-", i)), Kind: audit.KindDecision, Verdict: "allow", Time: now}
		}
		records[0].Time = now.Add(-tt.age)
		sent, kept := spans(records)
		if sent.size() != tt.sent || len(kept) != len(records)-tt.sent || kept[0].ID != records[tt.sent].ID {
			t.Errorf("%+v: %d were sent, and %d kept from %s on", tt, sent.size(), len(kept), kept[0].ID)
		} else if tt.sent > 0 && !flagged(sent.(spanBatch)[0].Attributes, "wirelatch.unfinished") {
			t.Errorf("%+v: it is not marked as unfinished", tt)
		}
	}
}
