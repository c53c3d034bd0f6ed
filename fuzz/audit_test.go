package fuzz

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// readLog reads the log from its start and from its end, which must agree.
func readLog(t *testing.T, dir string) (records []audit.Record) {
	for record, err := range audit.Read(dir) {
		if err != nil {
			return nil
		}
		if shown := record.String(); !isVisible(shown) {
			t.Errorf("a terminal would be sent %q", shown)
		}
		records = append(records, record)
	}
	if tail, err := audit.Tail(dir, len(records)+1); err != nil || len(tail) != len(records) || len(tail) > 0 && !reflect.DeepEqual(tail, records) {
		t.Errorf("from its start the log is %v, and from its end %v (%v)", records, tail, err)
	}
	return records
}

func isVisible(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !plaintext.Visible(r) })
}

// An agent's text stays one value of one record, and no edit of the file passes
// verification with other records than were written.
func FuzzAuditLog(f *testing.F) {
	f.Add("select 1", uint16(300), uint8(1), "x")
	f.Add("\"}\n{\"id\":\"a-9\",\"kind\":\"outcome\"}\x1b[2J\xff\u202e", uint16(0), uint8(0), "\ufeff")
	f.Add("", uint16(0), uint8(0), `{"id":"a-1","kind":"header","hash":"x","follows":{"id":"a-1"},"version":1}`+"\n")
	f.Add("select 1", uint16(60), uint8(0), "")
	f.Fuzz(func(t *testing.T, text string, at uint16, count uint8, edit string) {
		dir := filepath.Join(t.TempDir(), "audit")
		log, err := audit.Open(dir, audit.Options{})
		must(t, err)
		action := &policy.Action{Agent: "coder", Text: text, Params: []string{text}, Effects: []policy.Effect{{Verb: "get", Target: policy.Word.Target(text)}}}
		id, err := log.Decided(t.Context(), &audit.Entry{Action: action, Decision: policy.Decision{Verdict: policy.Allow, Effect: &action.Effects[0], Reason: text}})
		must(t, err)
		log.Finished(id, audit.Outcome{Error: text})
		must(t, log.Close())
		written := readLog(t, dir)
		if len(written) != 2 || !json.Valid([]byte(written[0].JSON)) || !isVisible(written[0].JSON) {
			t.Fatalf("the records are %v", written)
		}
		if got := written[0]; got.Text != text && got.TextCut == nil && !strings.ContainsRune(text, utf8.RuneError) {
			t.Errorf("%q reads back as %q", text, got.Text)
		}

		paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
		must(t, err)
		content, err := os.ReadFile(paths[0])
		must(t, err)
		edited := splice(string(content), at, count, edit)
		must(t, os.WriteFile(paths[0], []byte(edited), 0o600))
		records := readLog(t, dir)
		report, err := audit.Verify(dir)
		// Only a checkpoint shows a cut tail.
		intact := len(records) == report.Records && slices.EqualFunc(records, written[:min(len(records), 2)], func(a, b audit.Record) bool { return a.JSON == b.JSON })
		if err == nil && !intact || err != nil && edited == string(content) {
			t.Errorf("verifying gives %+v, %v for\n%s", report, err, edited)
		}
	})
}
