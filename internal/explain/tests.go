package explain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// A Report is the result of running a configuration's test blocks.
type Report struct {
	Tests  []Result `json:"tests"`
	Failed int      `json:"failed"`

	// Unreached are the rules that matched no effect of any test.
	Unreached []Rule `json:"unreached"`

	// WithoutSnapshot are the endpoints whose SQL was judged with no catalog.
	WithoutSnapshot []string `json:"without_snapshot"`
}

// A Result is one test's.
type Result struct {
	Name        string       `json:"name"`
	At          string       `json:"at"`
	Failure     string       `json:"failure,omitempty"`
	Explanation *Explanation `json:"explanation,omitempty"` // nil if the test is unclear
}

// RunTests judges each test block.
func RunTests(cfg *config.Config) *Report {
	report := &Report{Tests: []Result{}, Unreached: []Rule{}, WithoutSnapshot: []string{}}
	reader, reached := NewReader(cfg), map[Rule]bool{}
	for _, test := range cfg.Tests {
		result := reader.run(test)
		if report.Tests = append(report.Tests, result); result.Failure != "" {
			report.Failed++
		}
		e := result.Explanation
		if e == nil {
			continue
		}
		for _, effect := range e.Effects {
			for _, rule := range effect.Rules {
				reached[rule] = true
			}
		}
		if test.SQL != "" && e.Snapshot == "" && !slices.Contains(report.WithoutSnapshot, e.Endpoint) {
			report.WithoutSnapshot = append(report.WithoutSnapshot, e.Endpoint)
		}
	}
	for _, rule := range cfg.Rules {
		if !reached[ruleOf(rule)] {
			report.Unreached = append(report.Unreached, ruleOf(rule))
		}
	}
	return report
}

// run fails a test that is denied only by a slip of its own, which would pass under any policy.
func (r *Reader) run(test *config.Test) Result {
	result := Result{Name: test.Name, At: config.Position(test.At)}
	reading, err := r.Read(test.Question)
	if unclear, ok := errors.AsType[ambiguity](err); ok {
		err = fmt.Errorf("add %s = %[1]s.NAME; %s", unclear.what, unclear.choices)
	}
	if err != nil {
		result.Failure = err.Error()
		return result
	}
	e := newExplanation(r.config, reading)
	result.Explanation = e
	switch missing := reading.MissingFacts(); {
	case missing != nil:
		result.Failure = fmt.Sprintf("a rule asks for %s; add facts = { %s = ... }", strings.Join(missing, " and "), missing[0])
	case reading.unparsed && test.Reason == "":
		result.Failure = "the SQL does not parse, so no rule is tested; correct it, or expect this with reason = \"...\""
	case e.Verdict != test.Verdict:
		result.Failure = fmt.Sprintf("got %s, want %s", e.Verdict, test.Verdict)
	case test.Reason == "" && (test.Request != "" && reading.Action.Problem != nil || strings.Contains(e.Reason, policy.Unevaluated)):
		result.Failure = "it is denied for its form or host, not by what a rule says; correct it, or expect this with reason = \"...\""
	case test.Rule != "" && (e.Rule == nil || e.Rule.Name != test.Rule):
		result.Failure = fmt.Sprintf("the rule %q did not decide it", test.Rule)
	case !strings.Contains(e.Reason, test.Reason):
		result.Failure = fmt.Sprintf("the reason does not have %q in it", test.Reason)
	}
	return result
}

// String is the report for a terminal.
func (r *Report) String() string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, plaintext.Line(fmt.Sprintf(format, args...))) }
	for _, result := range r.Tests {
		e := result.Explanation
		if result.Failure == "" {
			if e.Snapshot != "" && e.Caveat != "" {
				add("%s: test %q: %s", result.At, result.Name, e.Caveat)
			}
			continue
		}
		add("%s: FAIL test %q: %s", result.At, result.Name, result.Failure)
		if e != nil {
			for line := range strings.Lines(e.String()) {
				lines = append(lines, strings.TrimRight("    "+line, " \n"))
			}
		}
		add("")
	}
	for _, rule := range r.Unreached {
		add("%s: no test reaches %s %q", rule.At, rule.Type, rule.Name)
	}
	for _, endpoint := range r.WithoutSnapshot {
		add("SQL for endpoint %q was judged without a snapshot, so views, foreign keys and functions may add effects; see `wirelatch policy snapshot`.", endpoint)
	}
	add("%d passed, %d failed.", len(r.Tests)-r.Failed, r.Failed)
	return plaintext.Log(strings.Join(lines, "\n")) + "\n"
}
