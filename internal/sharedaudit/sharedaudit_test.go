package sharedaudit_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/sharedaudit"
	"github.com/wirelatch/wirelatch/internal/store"
	"github.com/wirelatch/wirelatch/policy"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fill(t *testing.T, dir string, decisions int) {
	log, err := audit.Open(dir, audit.Options{})
	must(t, err)
	dotted := &policy.Syntax{Format: func(t policy.Target) string { return t.Join(".") }}
	texts := []string{"SELECT 1", `DROP "a\b"`, "\u212aelvin", "Grüße 100%", "nul\x00 \xff \u202e"}
	for i := range decisions {
		action := &policy.Action{
			Agent: fmt.Sprint("agent", i%3), Endpoint: []string{"shop", "no\x00where"}[i%2], Text: texts[i%len(texts)],
			Effects: []policy.Effect{{Verb: []policy.Verb{"select", "delete"}[i%7/6], Target: dotted.Target("public", "Orders")}},
		}
		verdict := []policy.Verdict{policy.Allow, policy.Deny, policy.Hold}[i%11%3]
		id, err := log.Decided(t.Context(), &audit.Entry{Action: action, Decision: policy.Decision{Verdict: verdict}, HoldID: fmt.Sprint("h", i%50)})
		if must(t, err); verdict == policy.Allow {
			log.Finished(id, audit.Outcome{Status: "done"})
		}
	}
	must(t, log.Event(t.Context(), "stopped", "owner", ""))
	must(t, log.Close())
}

func TestASearchFindsWhatTheFilesHave(t *testing.T) {
	replica, err := store.Connect(t.Context(), pgtest.New(t).OwnerURL())
	must(t, err)
	defer replica.DB.Close()
	var all []audit.Record
	for _, decisions := range []int{800, 30} {
		dir, bookmark := t.TempDir(), filepath.Join(t.TempDir(), "shipped")
		for _, more := range []int{decisions, 3} {
			feed, err := sharedaudit.Feed(replica.DB, dir, bookmark, slog.New(slog.NewTextHandler(t.Output(), nil)))
			must(t, err)
			fill(t, dir, more)
			must(t, feed.Close())
			must(t, os.WriteFile(bookmark, nil, 0o600)) // as a crash may leave it
		}
		for record, err := range audit.Read(dir) {
			must(t, err)
			all = append(all, record)
		}
	}
	source, first := sharedaudit.Source{DB: replica.DB}, all[0]
	for _, q := range []audit.Query{
		{}, {Agents: []string{"agent1", "agent2"}, Verdict: "deny"}, {Endpoint: "no\x00where"}, {HoldID: "h7"}, {ID: first.ID}, {Text: string(first.ID)},
		{Kinds: []audit.Kind{audit.KindEvent}}, {Verb: "DELETE", Target: "orders"}, {Since: all[100].Time, Until: all[900].Time},
		{Text: "select"}, {Text: "kelvin"}, {Text: `"a\b"`}, {Text: "GRÜßE 0%"}, {Text: "nul\x00"},
	} {
		var want, got []audit.ID
		uncounted := 0
		for _, record := range all {
			if q.Matches(record) {
				if want = append(want, record.ID); record.Kind == audit.KindDecision {
					uncounted++
				}
			}
		}
		counting := q
		counting.Limit, counting.Count = 1, func(int64, policy.Verdict) { uncounted-- }
		_, err := source.Search(t.Context(), counting, func(audit.Found) error { return nil })
		must(t, err)
		for q.Limit, q.Budget = 300, 1; ; {
			result, err := source.Search(t.Context(), q, func(found audit.Found) error {
				got = append(got, found.ID)
				return nil
			})
			if must(t, err); result.Next == "" {
				break
			}
			q.Before = result.Next
		}
		slices.Sort(want)
		if slices.Sort(got); len(want) == 0 || !slices.Equal(got, want) || uncounted != 0 {
			t.Errorf("%+v: found %d of %d, and left %d uncounted", q, len(got), len(want), uncounted)
		}
	}

	found, outcome, err := source.Get(t.Context(), fmt.Sprint(first.Time.UnixMicro(), ".", first.ID))
	if err != nil || found.JSON != first.JSON || outcome == nil || outcome.Of != first.ID {
		t.Errorf("got %v and %v (%v)", found, outcome, err)
	}
	for _, place := range []string{"", "1.x", "1.\x00"} {
		if _, _, err := source.Get(t.Context(), place); !errors.Is(err, audit.ErrNoRecord) {
			t.Errorf("%q: %v", place, err)
		}
	}

	go sharedaudit.Prune(t.Context(), replica.DB, time.Nanosecond, slog.New(slog.DiscardHandler))
	gatewaytest.Eventually(t, "old records to go", func() bool {
		_, _, err := source.Get(t.Context(), found.Place)
		return errors.Is(err, audit.ErrNoRecord)
	})
}
