package audit

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

var (
	dotted   = &policy.Syntax{Format: func(t policy.Target) string { return t.Join(".") }}
	readRule = &policy.Rule{Verdict: policy.Allow, Name: "read"}
)

func allowed(agent, text string) *Entry {
	action := &policy.Action{
		Agent: agent, Endpoint: "shop", Text: text,
		Effects: []policy.Effect{{Verb: "select", Target: dotted.Target("public", "orders")}},
	}
	return &Entry{
		Action: action, Protocol: "postgres", Client: "127.0.0.1:50412", TokenID: strings.Repeat("t", 16),
		Decision: policy.Decision{Verdict: policy.Allow, Effect: &action.Effects[0], Rule: readRule},
	}
}

func denied(agent, text string) *Entry {
	entry := allowed(agent, text)
	entry.Decision.Verdict, entry.Decision.Rule, entry.Decision.Reason = policy.Deny, nil, "no rule allows it"
	return entry
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, options Options) *Log {
	t.Helper()
	log, err := Open(dir, options)
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func decide(t testing.TB, log *Log, entry *Entry) ID {
	t.Helper()
	id, err := log.Decided(t.Context(), entry)
	must(t, err)
	return id
}

func readAll(t testing.TB, dir string) []Record {
	t.Helper()
	var records []Record
	for record, err := range Read(dir) {
		must(t, err)
		records = append(records, record)
	}
	return records
}

// summary gives each record one word: its text, status or kind of event.
func summary(records []Record) []string {
	var words []string
	for _, r := range records {
		words = append(words, r.Text+r.Status+r.Event)
	}
	return words
}

func wantRecords(t testing.TB, got []Record, want ...string) {
	t.Helper()
	if !slices.Equal(summary(got), want) {
		t.Errorf("records are %q, want %q", summary(got), want)
	}
}

func verified(t testing.TB, dir string) Report {
	t.Helper()
	report, err := Verify(dir)
	must(t, err)
	return report
}

func broken(t testing.TB, dir string) Break {
	t.Helper()
	_, err := Verify(dir)
	found, ok := errors.AsType[*Break](err)
	if !ok {
		t.Fatalf("Verify returned %v, want a break", err)
	}
	return *found
}

// rewrite saves an edited file the way editors do, as a new file in its place.
func rewrite(path string, edit func(string) string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	draft, err := os.Create(path + ".draft")
	if err != nil {
		return err
	}
	_, err = draft.WriteString(edit(string(content)))
	return errors.Join(err, draft.Close(), os.Rename(path+".draft", path))
}

func appendTo(t testing.TB, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, errors.Join(err, file.Close()))
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
