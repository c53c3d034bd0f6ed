package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

func TestHeldActionFromHoldToOutcome(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "audit")
	log := open(t, dir, Options{})
	entry := allowed("coder", "DELETE FROM orders WHERE id = $1")
	entry.Action.Params = []string{"7", ""}
	entry.Action.Effects = append(entry.Action.Effects, policy.Effect{Verb: "select", Target: dotted.Target("public", "sales"), Implied: true})
	entry.Decision = policy.Decision{
		Verdict: policy.Hold, Effect: &entry.Action.Effects[1], Reason: "needs a person",
		Rule: &policy.Rule{Verdict: policy.Hold, Name: "changes"},
	}
	entry.HoldID = "h1"
	began := time.Now().Truncate(time.Microsecond)
	held := decide(t, log, entry)
	entry.Decision.Verdict, entry.AnsweredBy, entry.Note = policy.Allow, "cli:root", "fine"
	approved := decide(t, log, entry)
	log.Finished(approved, Outcome{Duration: 1500 * time.Microsecond, Rows: 3, Status: "DELETE 3", Error: "late"})
	must(t, log.Event(t.Context(), EventReload, "wirelatch.hcl", "4 rules"))
	must(t, log.Close())

	hold := Record{
		ID: held, Kind: KindDecision, Verdict: "hold", Agent: "coder", Endpoint: "shop", Protocol: "postgres",
		Client: entry.Client, TokenID: entry.TokenID, Text: entry.Action.Text, Params: []string{"7", ""},
		Effects: []Effect{{"select", "public.orders", false}, {"select", "public.sales", true}},
		Effect:  &Effect{"select", "public.sales", true}, Rule: "changes", Reason: "needs a person", HoldID: "h1",
	}
	allow := hold
	allow.ID, allow.Verdict, allow.RuleType, allow.AnsweredBy, allow.Note = approved, "allow", "hold", "cli:root", "fine"
	chain := ID(log.writer.chain.name)
	want := []Record{
		hold, allow,
		{ID: chain + "-4", Kind: KindOutcome, Of: approved, Micros: 1500, Rows: 3, Status: "DELETE 3", Error: "late"},
		{ID: chain + "-5", Kind: KindEvent, Event: "reload", Subject: "wirelatch.hcl", Detail: "4 rules"},
	}
	got := readAll(t, dir)
	for i := range got {
		if got[i].Time.Before(began) || got[i].Time.After(time.Now()) {
			t.Errorf("record %d has the time %v, but the test began at %v", i, got[i].Time, began)
		}
		got[i].Time, got[i].Hash, got[i].JSON = time.Time{}, "", ""
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, log.writer.file.path: 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode(), want)
		}
	}
}

func TestConcurrentLogsLoseNothingAcrossRotation(t *testing.T) {
	const logs, agents, actions = 3, 4, 100
	dir := t.TempDir()
	var all sync.WaitGroup
	for range logs {
		all.Go(func() {
			log, err := Open(dir, Options{MaxFileBytes: 32 << 10})
			if err != nil {
				t.Error(err)
				return
			}
			var busy sync.WaitGroup
			for agent := range agents {
				busy.Go(func() {
					for range actions {
						id, err := log.Decided(t.Context(), allowed(fmt.Sprint("agent", agent), "SELECT 1"))
						if err != nil {
							t.Error(err)
						}
						log.Finished(id, Outcome{Rows: 1})
					}
				})
			}
			busy.Wait()
			if err := log.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()

	if report := verified(t, dir); report.Chains != logs || report.Files < 5*logs || report.Records != 2*logs*agents*actions {
		t.Errorf("report is %+v", report)
	}
	unfinished := map[ID]bool{}
	var latest time.Time
	for _, record := range readAll(t, dir) {
		if record.Time.Before(latest) {
			t.Fatalf("%s is out of order", record.ID)
		}
		latest = record.Time
		if record.Kind == KindDecision {
			unfinished[record.ID] = true
		} else if !unfinished[record.Of] {
			t.Fatalf("%s is the outcome of no open decision", record.ID)
		}
		delete(unfinished, record.Of)
	}
	if len(unfinished) > 0 {
		t.Errorf("%d decisions have no outcome", len(unfinished))
	}
}

func TestClosedLogRefuses(t *testing.T) {
	log := open(t, t.TempDir(), Options{})
	must(t, log.Close())
	_, err := log.Decided(t.Context(), allowed("coder", "SELECT 1"))
	for _, err := range []error{err, log.Err(), log.Event(t.Context(), EventStop, "", "")} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
}
