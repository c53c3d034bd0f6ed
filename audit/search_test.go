package audit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

// A world writes a log and asks questions of it, out of one small stock of names.
type world struct {
	*rand.Rand
	t      *testing.T
	folder Folder
	log    *Log
}

func pick[T any](w *world, items ...T) T { return items[w.IntN(len(items))] }

func (w *world) name() string { return pick(w, "a", "ab", "b", "ba", "Ab", "a\nb", "ä") }

func (w *world) text() string {
	var text strings.Builder
	for range w.IntN(6) {
		text.WriteString(pick(w, "SELECT", "orders", "Größe", "İ", "\u212a", `"q"`, `\`, "\xff", "\u202e", `,"of":"`, fmt.Sprint(w.IntN(300))))
		text.WriteString(pick(w, " ", " ", "", "\n", "\u00a0", "."))
	}
	return text.String()
}

func (w *world) write(records int) {
	for range records {
		if w.log == nil || w.IntN(100) == 0 {
			if w.log != nil {
				must(w.t, w.log.Close())
			}
			w.log = open(w.t, w.folder.Dir, Options{MaxFileBytes: 30_000})
		}
		if w.IntN(10) == 0 {
			must(w.t, w.log.Event(w.t.Context(), EventReload, w.name(), w.text()))
			continue
		}
		entry := allowed(w.name(), w.text())
		entry.Action.Endpoint, entry.Action.Params, entry.HoldID = w.name(), []string{w.text()}, pick(w, "", "", w.name())
		for range w.IntN(3) {
			entry.Action.Effects = append(entry.Action.Effects, policy.Effect{Verb: policy.Verb(w.name()), Target: dotted.Target(w.text())})
		}
		entry.Decision.Verdict, entry.Decision.Rule = pick(w, policy.Allow, policy.Allow, policy.Hold, policy.Deny), &policy.Rule{Name: w.name()}
		if id := decide(w.t, w.log, entry); entry.Decision.Verdict == policy.Allow {
			w.log.Finished(id, Outcome{Status: w.text()})
		}
	}
	must(w.t, w.log.Event(w.t.Context(), EventReload, "", "")) // takes the last outcome with it
}

func (w *world) query(all []Found) (q Query) {
	for range w.IntN(4) {
		r := pick(w, all...)
		pick(w,
			func() { q.Kinds = append(q.Kinds, r.Kind) },
			func() { q.Agents = append(q.Agents, pick(w, w.name(), r.Agent)) },
			func() { q.Endpoint = w.name() },
			func() { q.Verdict = r.Verdict },
			func() { q.Rule = w.name() },
			func() { q.HoldID = w.name() },
			func() { q.Verb = w.name() },
			func() { q.Target = w.part(w.text()) },
			func() { q.ID = pick(w, r.ID, r.ID[1:], r.ID[len(r.ID)-2:]) },
			func() { q.Since = r.Time },
			func() { q.Until = r.Time },
			func() { q.Text += " " + string(r.ID) },
			func() { q.Text += " " + strings.ToUpper(w.part(r.Text[:min(len(r.Text), 40)])) },
			func() { q.Text += " " + w.part(w.text()) },
		)()
	}
	return q
}

func (w *world) part(text string) string {
	start := w.IntN(len(text) + 1)
	return text[start:min(len(text), start+1+w.IntN(8))]
}

// scan is the plain way: every line of every file, last first.
func scan(t *testing.T, dir string) (all []Found, damaged int) {
	files, err := listFiles(dir)
	must(t, err)
	for _, name := range files {
		content, err := os.ReadFile(name.in(dir))
		must(t, err)
		at := place{file: name}
		for line := range strings.Lines(string(content)) {
			at.offset += int64(len(line))
			switch record, err := Parse([]byte(line)); {
			case !strings.HasSuffix(line, "\n"):
			case err != nil:
				damaged++
			case record.Kind != KindHeader:
				all = append(all, Found{record, at.String()})
			}
		}
	}
	slices.Reverse(all)
	return all, damaged
}

// compare asks questions, some a page at a time, and returns how many had an answer.
func (w *world) compare(questions int) (answered int) {
	all, damaged := scan(w.t, w.folder.Dir)
	for range questions {
		q := w.query(all)
		var got, want []string
		gotCounts, wantCounts := map[string]int{}, map[string]int{}
		for _, found := range all {
			if q.Matches(found.Record) {
				want = append(want, found.Place+found.Hash)
				if found.Kind == KindDecision {
					wantCounts[fmt.Sprint(found.Time.Unix(), " ", found.Verdict)]++
				}
			}
		}
		q.Limit, q.Budget = pick(w, 0, 1+len(want)/3), pick[int64](w, 0, 0, 30_000)
		if q.Budget == 0 {
			q.Count = func(second int64, verdict policy.Verdict) { gotCounts[fmt.Sprint(second, " ", verdict)]++ }
		}
		for {
			before := len(got)
			result, err := w.folder.Search(w.t.Context(), q, func(found Found) error {
				got = append(got, found.Place+found.Hash)
				return nil
			})
			must(w.t, err)
			if q.Count != nil && (!maps.Equal(gotCounts, wantCounts) || result.Damaged != damaged) {
				w.t.Fatalf("%+v counted %v and %d damaged, want %v and %d", q, gotCounts, result.Damaged, wantCounts, damaged)
			}
			if len(got)-before > cmp.Or(q.Limit, len(want)) {
				w.t.Fatalf("%+v gave a page of %d", q, len(got)-before)
			}
			if q.Before, q.Count = result.Next, nil; q.Before == "" {
				break
			}
		}
		if !slices.Equal(got, want) {
			w.t.Fatalf("%+v found\n%q, want\n%q", q, got, want)
		}
		answered += min(len(want), 1)
	}
	return answered
}

func (w *world) anyFile(pattern string) string {
	paths, err := filepath.Glob(w.folder.Dir + pattern)
	must(w.t, err)
	return pick(w, paths...)
}

func TestTheIndexNeverChangesAnAnswer(t *testing.T) {
	for seed := range uint64(4) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t} //nolint:gosec // a repeatable log
		w.folder = Folder{Dir: filepath.Join(t.TempDir(), "audit"), blockBytes: 3000 << seed}
		if seed%2 == 0 { // so that stamps are believed
			w.folder.now = func() time.Time { return time.Now().Add(time.Hour) }
		}
		w.write(40)
		if seed == 3 {
			decide(t, w.log, allowed("a", w.text()+" Größe "+strings.Repeat("x", maxIndexedLineBytes)))
		}
		answered := w.compare(15)
		w.write(40)
		answered += w.compare(15)
		must(t, w.log.Close())

		editIndex := func(edit func(string) string) {
			for range 3 {
				must(t, rewrite(w.anyFile("-index/*/*"), edit))
			}
		}
		editLog := func(edit func(string) string) { must(t, rewrite(w.anyFile("/*.jsonl"), edit)) }
		for _, mishap := range []func(){
			func() { must(t, os.Remove(w.anyFile("-index/*/*"))) },
			func() { must(t, os.Rename(w.anyFile("-index/*/0"), w.anyFile("-index/*/*"))) },
			func() { editIndex(func(s string) string { return s[:w.IntN(len(s)+1)] }) },
			func() { editIndex(func(s string) string { return strings.ReplaceAll(s, "a", "b") }) },
			func() { editLog(func(s string) string { return strings.ReplaceAll(s, `"a"`, `"b"`) }) },
			func() { editLog(func(s string) string { return strings.ReplaceAll(s, `"time":"20`, `"time":"19`) }) },
			func() { editLog(func(s string) string { return s[:len(s)/2] }) },
			func() { editLog(func(s string) string { return "damage\n\n" + s }) },
		} {
			w.compare(1)
			_, err := w.folder.Search(t.Context(), Query{Text: "none"}, nil) // the index is whole before each mishap
			must(t, err)
			mishap()
			answered += w.compare(6)
		}
		if answered < 20 {
			t.Errorf("only %d questions had an answer", answered)
		}
	}
}

func TestWhatAQueryMeans(t *testing.T) {
	for _, tt := range []struct {
		query Query
		want  string // ids, less the chain's name
	}{
		{Query{Verdict: "allow"}, "7 3"},
		{Query{Agents: []string{"other", "coder"}, Endpoint: "shop", Rule: "read"}, "3"},
		{Query{HoldID: "h7k2"}, "7 6"},
		{Query{HoldID: "h7k"}, ""},
		{Query{ID: "5udpwen5-7"}, "8 7"},
		{Query{Text: "5udpwen5-1"}, ""},
		{Query{Text: "5udpwen5-10"}, "10"},
		{Query{Verb: "DELETE", Target: "orders"}, "7 6"},
		{Query{Target: "public.sales"}, "3"},
		{Query{Verb: "drop", Target: "sales"}, ""},
		{Query{Text: "ROOT elet"}, "7"},
		{Query{Text: "foreign key"}, "8"},
		{Query{Text: "hash"}, ""},
		{Query{Kinds: []Kind{KindEvent}, Text: "expired"}, "11"},
		{Query{Since: time.Date(2027, 1, 2, 11, 35, 9, 280899000, time.UTC), Until: time.Date(2027, 1, 2, 11, 35, 9, 281391000, time.UTC)}, "7 6"},
	} {
		var got []string
		_, err := Folder{Dir: copyFixture(t)}.Search(t.Context(), tt.query, func(found Found) error {
			got = append(got, strings.TrimPrefix(string(found.ID), "5udpwen5-"))
			return nil
		})
		if err != nil || strings.Join(got, " ") != tt.want {
			t.Errorf("%+v found %q (%v), want %q", tt.query, got, err, tt.want)
		}
	}
}

func TestAnIndexedLogCostsNoBudget(t *testing.T) {
	folder := Folder{Dir: copyFixture(t)}
	q := Query{Text: "absent", Budget: 1}
	for _, bounded := range []bool{true, true, false} { // each try indexes two of the four files
		if result, err := folder.Search(t.Context(), q, nil); err != nil || result.Bounded != bounded {
			t.Errorf("got %+v and %v, want bounded to be %v", result, err, bounded)
		}
	}
}

func TestGetFindsAnOutcomeInALaterFile(t *testing.T) {
	dir := copyFixture(t)
	var places []string
	for found, err := range After(dir, "") {
		must(t, err)
		places = append(places, found.Place)
		got, outcome, err := Folder{Dir: dir}.Get(t.Context(), found.Place)
		must(t, err)
		if got.JSON != found.JSON || (outcome != nil) != (found.Verdict == "allow") || (outcome != nil && outcome.Of != found.ID) {
			t.Errorf("%s gave %v and %v", found.ID, got, outcome)
		}
	}
	for i, place := range places {
		var rest []string
		for found, err := range After(dir, place) {
			must(t, err)
			rest = append(rest, found.Place)
		}
		if len(places) != 9 || !slices.Equal(rest, places[i+1:]) {
			t.Errorf("after %s come %q, of %q", place, rest, places)
		}
	}
	for _, place := range []string{"", "000001-000001.0", "000001-000001.40", "000001-000001.99999", "000009-000001.40", "../state.1"} {
		if _, _, err := (Folder{Dir: dir}).Get(t.Context(), place); !errors.Is(err, ErrNoRecord) {
			t.Errorf("%q gave %v", place, err)
		}
	}
}
