package cli

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

const unruly = "a\x1b[2J\r\u009b\u202e\U000e0041\nStatus     forged"

func unrulyHold() console.HoldDetail {
	card := approvals.Card{Text: unruly, Effects: []string{unruly}, Params: []string{unruly}, Details: []string{unruly}, BodySize: len(unruly)}
	return console.HoldDetail{Hold: approvals.Hold{ID: "h1", Card: card, Status: approvals.Pending, Note: unruly}, Body: []byte(unruly)}
}

func TestAgentTextCannotDriveTheTerminalOrForgeALine(t *testing.T) {
	hold := unrulyHold()
	var log strings.Builder
	NewLogger(&log, slog.LevelInfo).Info(unruly, "lines", unruly, "line", unruly[:12])
	asJSON, err := JSON(hold)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"card": Card(hold, time.Now()), "table": HoldTable([]approvals.Hold{hold.Hold}, time.Now()),
		"answer": Answered(hold.Hold, true), "log": log.String(), "JSON": asJSON,
	} {
		if text != plaintext.Block(text) || strings.Contains(text, "\nStatus     forged") || !strings.Contains(text, "forged") {
			t.Errorf("the %s is %q", name, text)
		}
	}
	var decoded console.HoldDetail
	if err := json.Unmarshal([]byte(asJSON), &decoded); err != nil || decoded.Text != unruly {
		t.Errorf("the JSON decodes to %q, %v", decoded.Text, err)
	}
}

func TestACardCutsNothingAndAListSaysWhatItDid(t *testing.T) {
	long := func(word string) string { return strings.Repeat(word+" ", 100_000) }
	hold := console.HoldDetail{Body: []byte(long("body"))}
	hold.Card = approvals.Card{Kind: "postgres", Text: long("text"), Params: []string{"", long("param")}, Details: []string{long("detail")}, BodySize: len(hold.Body)}
	card := Card(hold, time.Now())
	for _, want := range []string{long("text"), "$1         | \n$2         | " + long("param"), long("detail"), long("body")} {
		if !strings.Contains(card, want) {
			t.Errorf("the card lacks %.40q", want)
		}
	}
	if got := brief(hold.Card); !strings.HasPrefix(got, "[with more text, 2 parameters, details, a body] text") || len(got) > 200 {
		t.Errorf("the list has %.300s", got)
	}
}

func TestOnlyAStatementHasNumberedParameters(t *testing.T) {
	var hold console.HoldDetail
	hold.Card = approvals.Card{Kind: "exec", Text: "npm publish", Params: []string{"dir=/app", "parent=/bin/sh"}}
	if card := Card(hold, time.Now()); !strings.Contains(card, "With       | dir=/app\n           | parent=/bin/sh\n") {
		t.Errorf("the card is\n%s", card)
	}
	if got := brief(hold.Card); got != "[with details] npm publish" {
		t.Errorf("the list has %s", got)
	}
}

func TestTheLogSetsLinesBelowTheirMessage(t *testing.T) {
	var log strings.Builder
	logger := NewLogger(&log, slog.LevelWarn).With("agent", "a")
	logger.Info("too slight")
	logger.Error("not reloaded", "error", errors.New("w.hcl:1: one\nw.hcl:2: two"), "why", "a b")
	if _, got, _ := strings.Cut(log.String(), " error: "); got != "not reloaded agent=a why=\"a b\"\n    w.hcl:1: one\n    w.hcl:2: two\n" || strings.Contains(log.String(), "slight") {
		t.Errorf("the log is %q", log.String())
	}
}

func TestTheStateFolderIsFoundDespiteABrokenPolicy(t *testing.T) {
	const block = "gateway {\r\n  state_dir = \"elsewhere\"\r\n}\r\n"
	for _, tt := range []struct{ name, text, want string }{
		{"unknown name", "allow \"x\" { endpoints = [endpoint.typo] }\n" + block, "elsewhere"},
		{"unfinished block", "\ufeff" + block + "allow \"x\" {\n", "elsewhere"},
		{"no gateway block", "alow \"x\" {}\n", "state"},
		{"gateway block swallowed", "allow \"x\" {\n" + block, "w.hcl:1: Unclosed"},
		{"gateway block wrong", "\n\ngateway { state = 1 }\n", "w.hcl:3:"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "w.hcl")
			if err := os.WriteFile(path, []byte(tt.text), 0o600); err != nil {
				t.Fatal(err)
			}
			settings, err := LoadSettings(path)
			got := settings.StateDir
			if err != nil {
				got = err.Error()
			}
			if !strings.HasPrefix(got, filepath.Join(filepath.Dir(path), tt.want)) {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}
