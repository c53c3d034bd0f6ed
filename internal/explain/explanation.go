package explain

import (
	"fmt"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// An Explanation is a verdict with all that led to it.
type Explanation struct {
	Agent    string   `json:"agent"`
	Endpoint string   `json:"endpoint,omitempty"` // empty for an undeclared host
	Effects  []Effect `json:"effects"`
	Verdict  string   `json:"verdict"`
	Rule     *Rule    `json:"rule,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	Timeout  string   `json:"timeout,omitempty"` // of a hold
	Snapshot string   `json:"snapshot,omitempty"`
	Caveat   string   `json:"caveat,omitempty"`

	Limits policy.RowLimits `json:"limits,omitzero"`

	// Budgets are drawn on by the action. The verdict takes them to have room.
	Budgets []string `json:"budgets,omitempty"`

	protocol string
}

// An Effect is one thing that the action would do, and the rules that match it.
type Effect struct {
	Verb    policy.Verb `json:"verb"`
	Target  string      `json:"target"`
	Implied bool        `json:"implied,omitempty"`
	Verdict string      `json:"verdict"`
	Reason  string      `json:"reason,omitempty"`
	Rules   []Rule      `json:"rules"`
}

// A Rule names a rule and the place where it is written.
type Rule struct {
	Type string `json:"type"`
	Name string `json:"name"`
	At   string `json:"at"`
}

func ruleOf(rule *policy.Rule) Rule {
	return Rule{Type: rule.Type(), Name: rule.Name, At: config.Position(rule.At)}
}

func (r Rule) String() string { return fmt.Sprintf("%s %q at %s", r.Type, r.Name, r.At) }

func newExplanation(cfg *config.Config, reading *Reading) *Explanation {
	rules, action := cfg.Policy, &reading.Action
	decision := rules.Decide(action)
	e := &Explanation{
		Agent: action.Agent, Endpoint: action.Endpoint, Effects: []Effect{},
		Verdict: decision.Verdict.String(), Reason: decision.Reason, Snapshot: reading.Snapshot, Caveat: reading.Caveat,
	}
	if endpoint := cfg.Endpoints[action.Endpoint]; endpoint != nil {
		e.protocol = endpoint.Kind
	}
	if decision.Rule != nil {
		e.Rule = new(ruleOf(decision.Rule))
	}
	if decision.Verdict != policy.Deny {
		e.Limits = decision.Limits.Rows()
		for _, charge := range rules.Charges(action) {
			e.Budgets = append(e.Budgets, fmt.Sprintf("%v (%v), then %v", charge.Budget, charge.Rule, charge.Over))
		}
	}
	if decision.Verdict == policy.Hold {
		e.Timeout = decision.Timeout().String()
	}
	for i, finding := range rules.Explain(action) {
		effect := Effect{
			Verb: action.Effects[i].Verb, Target: action.Effects[i].Target.String(), Implied: action.Effects[i].Implied,
			Verdict: finding.Verdict.String(), Reason: finding.Reason, Rules: []Rule{},
		}
		for _, rule := range finding.Matched {
			effect.Rules = append(effect.Rules, ruleOf(rule))
		}
		e.Effects = append(e.Effects, effect)
	}
	return e
}

// String is the explanation for a terminal.
func (e *Explanation) String() string {
	var text strings.Builder
	line := func(label string, parts ...string) {
		text.WriteString(plaintext.Line(fmt.Sprintf("%-9s %s", label, strings.Join(parts, ""))) + "\n")
	}
	line("Agent", e.Agent)
	if e.Endpoint != "" {
		line("Endpoint", e.Endpoint)
	}
	for _, effect := range e.Effects {
		target := plaintext.Effect(e.protocol, effect.Target)
		if target != effect.Target {
			target += " (no column that a rule names)"
		}
		if effect.Implied {
			target += " (implied)"
		}
		line("Effect", string(effect.Verb), " ", target, ": ", effect.Verdict, after(", ", effect.Reason))
		for _, rule := range effect.Rules {
			line("", "  matches ", rule.String())
		}
	}
	if len(e.Effects) == 0 {
		line("Effects", "none")
	}
	line("Verdict", e.Verdict, after(" for up to ", e.Timeout), after(": ", e.Reason))
	if e.Rule != nil {
		line("Rule", e.Rule.String())
	}
	if limits := e.Limits.String(); limits != "" {
		line("Limits", limits)
	}
	for _, budget := range e.Budgets {
		line("Budget", budget)
	}
	if e.Snapshot != "" {
		line("Snapshot", e.Snapshot)
	}
	if e.Caveat != "" {
		text.WriteString("\n" + plaintext.Block(e.Caveat) + "\n")
	}
	return text.String()
}

// after returns text with its lead-in, or nothing if there is no text.
func after(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}
