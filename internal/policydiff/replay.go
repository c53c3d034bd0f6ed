package policydiff

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/explain"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/policy"
)

// unrecorded are the facts that the log does not keep.
type unrecorded struct{ asked bool }

func (u *unrecorded) Fact(string) (policy.Value, error) {
	u.asked = true
	return policy.Value{}, errors.New("it is not recorded")
}

// judge reports false if the record does not say enough for a verdict.
func (s *Side) judge(record *audit.Record, reader *explain.Reader) (policy.Decision, bool) {
	endpoint := s.Endpoints[record.Endpoint]
	if endpoint == nil || s.Agents[record.Agent] == nil {
		return policy.Decision{}, true
	}
	action, facts := policy.Action{Agent: record.Agent, Endpoint: record.Endpoint}, &unrecorded{}
	for _, recorded := range record.Effects {
		effect, err := endpoint.Effect(recorded.Verb, recorded.Target)
		if err != nil {
			return policy.Decision{}, false
		}
		effect.Implied, effect.Facts = recorded.Implied, facts
		action.Effects = append(action.Effects, effect)
	}
	if endpoint.Exec != nil && record.TextCut == nil && record.ParamsCut == nil {
		argv.ExecRecall(action.Effects, record.Text, record.Params)
	}
	decision := s.Policy.Decide(&action)
	if facts.asked && record.TextCut == nil && endpoint.Postgres != nil {
		if reading, err := reader.Read(config.Question{Agent: record.Agent, Endpoint: record.Endpoint, SQL: record.Text}); err == nil {
			facts.asked, action.Effects = false, withFacts(action.Effects, reading.Action.Effects)
			decision = s.Policy.Decide(&action)
		}
	}
	return decision, !facts.asked && record.EffectsOmitted == 0
}

// withFacts gives each recorded effect the facts of every statement that has it
// when the SQL is read again. One that none has stays without.
func withFacts(recorded, read []policy.Effect) (effects []policy.Effect) {
	facts := map[string][]policy.Facts{}
	for _, effect := range read {
		facts[effect.String()] = append(facts[effect.String()], effect.Facts)
	}
	for _, effect := range recorded {
		found := facts[effect.String()]
		if found == nil {
			effects = append(effects, effect)
		}
		for _, effect.Facts = range found {
			effects = append(effects, effect)
		}
	}
	return effects
}

// Replay judges the actions recorded in dir under both versions, and groups those
// whose verdict changes.
func Replay(before, after *Side, dir string) (lines []string, _ error) {
	var (
		counts, examples         = map[string]int{}, map[string]string{}
		total, unknown, was, now int
		first, last              time.Time
		oldReader, newReader     = explain.NewReader(before.Config), explain.NewReader(after.Config)
	)
	oldReader.ReadFile = func(string) ([]byte, error) { return nil, fs.ErrNotExist } // the log has the resolved effects
	newReader.ReadFile = oldReader.ReadFile
	for record, err := range audit.ReadWithoutOutcomes(dir) {
		if err != nil {
			return nil, err
		}
		// The end of a hold repeats its action, and with no deciding effect no rule had a say.
		if record.Effect == nil || record.HoldID != "" && record.Verdict != policy.Hold.String() {
			continue
		}
		if total, last = total+1, record.Time; total == 1 {
			first = last
		}
		from, known := before.judge(&record, oldReader)
		to, knownToo := after.judge(&record, newReader)
		if !known || !knownToo {
			unknown++
			continue
		}
		if from.Verdict == policy.Hold {
			was++
		}
		if to.Verdict == policy.Hold {
			now++
		}
		if from.Verdict != to.Verdict {
			group := fmt.Sprintf("%s on %s: %s -> %s", record.Agent, record.Endpoint, from.Verdict, to.Verdict)
			if to.Rule != nil {
				group += " by " + to.Rule.String()
			}
			if counts[group]++; counts[group] == 1 {
				examples[group] = fmt.Sprintf("%.200s (record %s)", record.PlainEffect(), record.ID)
			}
		}
	}
	for _, group := range keysOf(counts, nil) {
		lines = append(lines, fmt.Sprintf("%s: %d, as in %s", group, counts[group], examples[group]))
	}
	days := max(1, last.Sub(first).Hours()/24)
	return append(lines,
		fmt.Sprintf("holds per day: %.1f -> %.1f", float64(was)/days, float64(now)/days),
		fmt.Sprintf("actions: %d, of which %d are left out for a condition or effect that the log cannot settle", total, unknown)), nil
}
