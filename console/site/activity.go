package site

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/testblock"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	pageRows = 50

	// scanBytes is the most of the log that one request reads. A record that
	// must be decoded counts decodeCost more times, as it is that much slower.
	scanBytes  = 64 << 20
	decodeCost = 8

	// outcomeBytes is how far after a decision its outcome is looked for.
	outcomeBytes = 16 << 20
)

// A search is what the reader has asked the feed for.
type search struct {
	Text, Agent, Show, Within string
}

// A row is a record in the feed.
type row struct {
	audit.Record
	Place   place
	Summary excerpt
	Huge    bool // over maxLineBytes, so only its first fields were read
}

// A feed is the newest matches in a bounded stretch of the log.
type feed struct {
	search
	Agents  []string
	IsOwner bool

	Rows    []row
	Chart   chart
	Damaged int
	Bounded bool      // older records were not read
	Oldest  time.Time // that was read
	Older   string    // the address of the next page
	Paged   bool
}

func (s *Site) activityPage(v *visit) (page, error) {
	f := &feed{
		search:  search{strings.TrimSpace(v.FormValue("q")), v.FormValue("agent"), v.FormValue("show"), v.FormValue("within")},
		Agents:  v.agentNames(),
		IsOwner: v.IsOwner(),
		Paged:   v.FormValue("before") != "",
	}
	from, err := parsePlace(v.FormValue("before"))
	if err != nil && f.Paged {
		return page{}, err
	}
	next, err := f.read(v, from, s.scanLimit)
	if next.file != "" {
		query := maps.Clone(v.Form)
		query.Set("before", next.String())
		f.Older = "/activity?" + query.Encode()
	}
	return page{"activity", "Activity", f}, err
}

// read fills the feed from a place backwards, and returns where the next page begins, if there is one.
func (f *feed) read(v *visit, from place, budget int) (next place, err error) {
	var (
		points []point
		since  time.Time
		words  = strings.Fields(strings.ToLower(f.Text))
	)
	if within, err := time.ParseDuration(f.Within); err == nil {
		since = time.Now().Add(-within)
	}
	for l, err := range linesBefore(v.config.Gateway.AuditDir(), from) {
		if err := cmp.Or(err, v.Context().Err()); err != nil {
			return place{}, err
		}
		if f.Bounded = budget <= 0; f.Bounded {
			next = cmp.Or(next, l.end)
			break
		}
		budget -= len(l.bytes)
		at, err := time.Parse(time.RFC3339, string(l.field("time")))
		if err != nil {
			if !l.partial {
				f.Damaged++
			}
			continue
		}
		if f.Oldest = at; at.Before(since) {
			break
		}
		if !f.selects(v, l) || !mayContain(l.bytes, words) {
			continue
		}
		if len(words) > 0 || len(f.Rows) < pageRows {
			budget -= decodeCost * len(l.bytes)
			r, ok := rowOf(l, at)
			if !ok && !l.partial {
				f.Damaged++
			}
			if !ok || !contains(r.Record, words) {
				continue
			}
			if len(f.Rows) < pageRows {
				f.Rows = append(f.Rows, r)
			} else {
				next = cmp.Or(next, l.end)
			}
		} else {
			next = cmp.Or(next, l.end)
		}
		if verdict := slices.Index(verdicts[:], string(l.field("verdict"))); verdict >= 0 {
			points = append(points, point{at.Unix(), verdict})
		}
	}
	f.Chart = chartOf(points)
	return next, nil
}

// selects applies all of the search but its words.
func (f *feed) selects(v *visit, l line) bool {
	switch audit.Kind(l.field("kind")) {
	case audit.KindEvent:
		return f.Show == "events" && v.IsOwner()
	case audit.KindDecision:
		agent := string(l.field("agent"))
		return v.sees(agent) && (f.Agent == "" || f.Agent == agent) && (f.Show == "" || f.Show == string(l.field("verdict")))
	default:
		return false
	}
}

// mayContain rules out most lines before they are decoded. A word that JSON
// might spell another way rules out none.
func mayContain(raw []byte, words []string) bool {
	if len(words) == 0 {
		return true
	}
	raw = bytes.ToLower(raw)
	return !slices.ContainsFunc(words, func(word string) bool {
		escaped := strings.ContainsFunc(word, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' })
		return !escaped && !bytes.Contains(raw, []byte(word))
	})
}

func contains(r audit.Record, words []string) bool {
	if len(words) == 0 {
		return true
	}
	fields := append([]string{
		string(r.ID), r.Agent, r.Endpoint, r.Client, r.TokenID, r.Text, r.Rule, r.Reason, r.HoldID, r.AnsweredBy, r.Note, r.Event, r.Subject, r.Detail,
	}, r.Params...)
	for _, effect := range r.Effects {
		fields = append(fields, effect.String())
	}
	text := strings.ToLower(strings.Join(fields, "\n"))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func rowOf(l line, at time.Time) (row, bool) {
	r := row{Place: l.end}
	if r.Huge = l.partial && !bytes.HasSuffix(l.bytes, []byte("\n")) && bytes.HasPrefix(l.bytes, []byte(`{"id":"`)); r.Huge {
		id, _, _ := bytes.Cut(l.bytes[len(`{"id":"`):], []byte(`"`))
		r.Record = audit.Record{
			ID: audit.ID(id), Time: at, Kind: audit.Kind(l.field("kind")),
			Verdict: string(l.field("verdict")), Agent: string(l.field("agent")), Endpoint: string(l.field("endpoint")),
		}
		return r, true
	}
	if json.Unmarshal(l.bytes, &r.Record) != nil {
		return r, false
	}
	r.Summary = summarize(cmp.Or(r.Text, r.Detail, r.Reason))
	return r, true
}

// A detail is one record, with how it ended and the rule that decided it.
type detail struct {
	row
	Outcome *audit.Record
	Decider *policy.Rule // as it is now
	Test    string       // a block that pins the verdict, if one can be made
}

// Took is how long the action ran.
func (d detail) Took() time.Duration { return time.Duration(d.Outcome.Micros) * time.Microsecond }

func (s *Site) recordPage(v *visit) (page, error) {
	end, err := parsePlace(v.PathValue("place"))
	if err != nil {
		return page{}, err
	}
	var (
		d     detail
		found bool
		dir   = v.config.Gateway.AuditDir()
	)
	_, err = fileBackward(dir, end, func(l line) bool {
		at, _ := time.Parse(time.RFC3339, string(l.field("time")))
		d.row, found = rowOf(l, at)
		return false
	})
	if err != nil || !found || !v.sees(d.Agent) || (d.Kind != audit.KindDecision && d.Kind != audit.KindEvent) {
		return page{}, errNoPage
	}
	if i := slices.IndexFunc(v.config.Rules, func(rule *policy.Rule) bool {
		return rule.Name == d.Rule && rule.Verdict.String() == cmp.Or(d.RuleType, d.Verdict)
	}); i >= 0 {
		d.Decider = v.config.Rules[i]
	}
	d.Test, _ = testblock.For(d.Record, "", "") // not every record has something to test
	if d.Verdict == policy.Allow.String() {
		_, err = fileBackward(dir, place{end.file, end.offset + outcomeBytes}, func(l line) bool {
			if outcome := new(audit.Record); string(l.field("of")) == string(d.ID) && json.Unmarshal(l.bytes, outcome) == nil {
				d.Outcome = outcome
			}
			return d.Outcome == nil && l.start().offset > end.offset
		})
	}
	return page{"record", "Record " + string(d.ID), d}, err
}
