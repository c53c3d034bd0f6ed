package site

import (
	"cmp"
	"errors"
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

	// maxShownBytes is the largest record that a page will show.
	maxShownBytes = 8 << 20
)

// A search is what the reader has asked the feed for.
type search struct {
	Text, Agent, Show, Within string
}

// A row is a record in the feed.
type row struct {
	audit.Found
	Summary excerpt
	Huge    bool // over maxShownBytes, so it has only its first fields
}

// A feed is the newest matches, and a chart of them all.
type feed struct {
	search
	audit.Result
	Agents  []string
	IsOwner bool

	Rows  []row
	Chart chart
	Older string // the address of the next page
	Paged bool
}

func (s *Site) activityPage(v *visit) (page, error) {
	f := &feed{
		search:  search{strings.TrimSpace(v.FormValue("q")), v.FormValue("agent"), v.FormValue("show"), v.FormValue("within")},
		Agents:  v.agentNames(),
		IsOwner: v.IsOwner(),
		Paged:   v.FormValue("before") != "",
	}
	q, ok := f.query(v)
	if !ok {
		return page{"activity", "Activity", f}, nil
	}
	var (
		counts tally
		err    error
	)
	q.Before, q.Limit, q.Budget, q.Count = v.FormValue("before"), pageRows, s.scanLimit, counts.add
	f.Result, err = s.Audit.Search(v.Context(), q, func(found audit.Found) error {
		r := rowOf(found)
		r.JSON, r.Text, r.Params, r.Effects = "", "", nil, nil // the feed shows only the summary
		f.Rows = append(f.Rows, r)
		return nil
	})
	f.Chart = counts.chart()
	if f.Next != "" {
		query := maps.Clone(v.Form)
		query.Set("before", f.Next)
		f.Older = "/activity?" + query.Encode()
	}
	return page{"activity", "Activity", f}, noRecordIsNoPage(err)
}

func noRecordIsNoPage(err error) error {
	if errors.Is(err, audit.ErrNoRecord) {
		return errNoPage
	}
	return err
}

// query returns false if the visitor may see nothing of what was asked for.
func (s search) query(v *visit) (audit.Query, bool) {
	q := audit.Query{Text: s.Text}
	if within, err := time.ParseDuration(s.Within); err == nil {
		q.Since = time.Now().Add(-within)
	}
	if s.Show == "events" {
		q.Kinds = []audit.Kind{audit.KindEvent}
		return q, v.IsOwner()
	}
	q.Kinds, q.Verdict = []audit.Kind{audit.KindDecision}, s.Show
	switch {
	case s.Agent != "":
		q.Agents = []string{s.Agent}
		return q, v.sees(s.Agent)
	case v.IsOwner():
		return q, true
	}
	q.Agents = v.agents
	return q, len(q.Agents) > 0
}

func rowOf(found audit.Found) row {
	if r := found.Record; len(r.JSON) > maxShownBytes {
		found.Record = audit.Record{ID: r.ID, Time: r.Time, Kind: r.Kind, Verdict: r.Verdict, Agent: r.Agent, Endpoint: r.Endpoint}
		return row{Found: found, Huge: true}
	}
	return row{Found: found, Summary: summarize(cmp.Or(found.Text, found.Detail, found.Reason))}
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
	found, outcome, err := s.Audit.Get(v.Context(), v.PathValue("place"))
	if err != nil {
		return page{}, noRecordIsNoPage(err)
	}
	d := detail{row: rowOf(found), Outcome: outcome}
	if !v.sees(d.Agent) || (d.Kind != audit.KindDecision && d.Kind != audit.KindEvent) {
		return page{}, errNoPage
	}
	if i := slices.IndexFunc(v.config.Rules, func(rule *policy.Rule) bool {
		return rule.Name == d.Rule && rule.Verdict.String() == cmp.Or(d.RuleType, d.Verdict)
	}); i >= 0 {
		d.Decider = v.config.Rules[i]
	}
	d.Test, _ = testblock.For(d.Record) // not every record has something to test
	return page{"record", "Record " + string(d.ID), d}, nil
}
