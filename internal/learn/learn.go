// Package learn proposes rules from an agent's recorded traffic. No name that an
// agent chose is taken for a pattern.
package learn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/explain"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/testblock"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	maxEffects     = 2000
	maxTargetBytes = 900 // the log may have cut a longer one
	maxSegments    = 50
)

// A use is a recorded effect, and where it was.
type use struct{ endpoint, verb, target string }

// A group is the uses that can share a rule.
type group struct{ verdict, endpoint, verb string }

// Propose returns rules and tests to add to files, for the agent's effects in the
// audit log in dir that no rule covers.
func Propose(files []config.File, agent, dir string) (string, error) {
	return propose(files, agent, dir, false)
}

func propose(files []config.File, agent, dir string, all bool) (string, error) {
	cfg, err := config.Parse(files)
	if err != nil {
		return "", err
	}
	if cfg.Agents[agent] == nil {
		return "", fmt.Errorf("unknown agent %q; %s", agent, policy.Suggest(agent, slices.Collect(maps.Keys(cfg.Agents))))
	}
	seen, noted, targets, notes := map[use]bool{}, map[string]bool{}, map[group][]string{}, ""
	for record, err := range audit.ReadWithoutOutcomes(dir) {
		if err != nil {
			return "", err
		}
		if record.Agent != agent || !all && record.Verdict != policy.Deny.String() {
			continue
		}
		if note := leftOutWhole(cfg, &record); note != "" {
			if !noted[note] {
				noted[note], notes = true, notes+note
			}
			continue
		}
		for _, e := range record.Effects {
			u := use{record.Endpoint, e.Verb, e.Target}
			if e.Implied || seen[u] {
				continue
			}
			if seen[u] = true; len(seen) > maxEffects {
				return "", fmt.Errorf("there are more than %d different effects; learn from a shorter log", maxEffects)
			}
			if verdict, why := verdictFor(cfg, agent, u); why != "" {
				notes += plaintext.Line(fmt.Sprintf("# Left out: %s %.200s on %s, since %s.", u.verb, u.target, u.endpoint, why)) + "\n"
			} else if verdict != "" {
				g := group{verdict, u.endpoint, u.verb}
				targets[g] = append(targets[g], u.target)
			}
		}
	}
	text := string(hclwrite.Format([]byte(notes + write(cfg, agent, targets))))
	whole, err := config.Parse(append(slices.Clip(files), config.File{Path: "proposal", Text: text}))
	if err != nil {
		return "", fmt.Errorf("the proposal does not load with this configuration: %w", err)
	}
	if report := explain.RunTests(whole); report.Failed > 0 {
		return text, fmt.Errorf("with the proposal added, some tests fail:\n%s", report)
	}
	return text, nil
}

// leftOutWhole returns a comment if the record shows no need for any rule on its effects.
func leftOutWhole(cfg *config.Config, record *audit.Record) string {
	endpoint := cfg.Endpoints[record.Endpoint]
	if endpoint == nil {
		return ""
	}
	if len(record.Effects) == 0 && record.Verdict == policy.Deny.String() && !cfg.Policy.Reaches(record.Agent, endpoint.Name) {
		return fmt.Sprintf("# Left out: refusals on %s that came before any effect. Let the agent reach it with one narrow rule, and learn again.\n", endpoint.Name)
	}
	action := policy.Action{Agent: record.Agent, Endpoint: record.Endpoint}
	for _, recorded := range record.Effects {
		if effect, err := endpoint.Effect(recorded.Verb, recorded.Target); err == nil {
			effect.Implied, effect.Facts = recorded.Implied, noFacts{}
			action.Effects = append(action.Effects, effect)
		}
	}
	if rule := cfg.Policy.Decide(&action).Rule; rule != nil && rule.Verdict == policy.Deny && rule.When == nil {
		return fmt.Sprintf("# Left out: every effect of the actions that %s refuses.\n", rule)
	}
	return ""
}

// verdictFor gives a use its verdict, or says why it gets none. Both are empty if
// the policy now covers it.
func verdictFor(cfg *config.Config, agent string, u use) (verdict, why string) {
	endpoint := cfg.Endpoints[u.endpoint]
	if endpoint == nil {
		return "", "no such endpoint is declared"
	}
	effect, err := endpoint.Effect(u.verb, u.target)
	if err != nil || len(effect.Target.Segments) > maxSegments || !isLiteral(namesIn(endpoint, u)) {
		return "", "it is a set, or a rule cannot spell it safely"
	}
	effect.Facts = noFacts{}
	switch d := cfg.Policy.Decide(&policy.Action{Agent: agent, Endpoint: u.endpoint, Effects: []policy.Effect{effect}}); {
	case d.Verdict != policy.Deny:
		return "", ""
	case d.Rule != nil || d.Reason != policy.NoRule:
		return "", "the policy already has a say on it"
	}
	guarded := slices.ContainsFunc(effect.Target.Segments, func(s policy.Segment) bool { return s.Guarded })
	for _, vocabulary := range endpoint.Vocabularies {
		if !guarded && slices.ContainsFunc(vocabulary.Verbs, func(v policy.VerbSpec) bool { return v.Verb == effect.Verb && v.Class == policy.Read }) {
			return policy.Allow.String(), ""
		}
	}
	return policy.Hold.String(), ""
}

// namesIn returns the target without the stars that its verb has by nature: a
// listing's objects and perhaps namespaces, or a fetch's refs.
func namesIn(endpoint *config.Endpoint, u use) string {
	switch {
	case endpoint.Kubernetes != nil && (u.verb == "list" || u.verb == "watch") && strings.Count(u.target, "/") == 2:
		return strings.TrimPrefix(strings.TrimSuffix(u.target, "/*"), "*/")
	case u.verb == "fetch" && strings.Count(u.target, "/") >= 2:
		return strings.TrimSuffix(u.target, "/**")
	}
	return u.target
}

// isLiteral refuses every star, since in the log a name of that spelling looks like a set.
func isLiteral(target string) bool {
	return len(target) <= maxTargetBytes && target == strings.TrimSpace(plaintext.Line(target)) && target == cty.NormalizeString(target) &&
		!strings.Contains(target, "*") && !strings.Contains(target, "${") && !strings.Contains(target, "%{")
}

type noFacts struct{}

func (noFacts) Fact(name string) (policy.Value, error) {
	return policy.Value{}, fmt.Errorf("%s is not recorded", name)
}

// write gives verbs with the same targets one rule, and each rule a test.
func write(cfg *config.Config, agent string, targets map[group][]string) (text string) {
	type scope struct{ verdict, endpoint, targets string }
	verbs, taken := map[scope][]string{}, map[string]bool{}
	for g, list := range targets {
		slices.Sort(list)
		s := scope{g.verdict, g.endpoint, quoted(withoutNumbers(list))}
		verbs[s] = append(verbs[s], g.verb)
	}
	for _, rule := range cfg.Rules {
		taken[rule.Name] = true
	}
	for _, s := range slices.SortedFunc(maps.Keys(verbs), func(a, b scope) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		slices.Sort(verbs[s])
		verb := verbs[s][0]
		name := agent + "-" + s.endpoint + "-" + verb
		for taken[name] {
			name += "-more"
		}
		taken[name] = true
		question := config.Question{Agent: agent, Endpoint: s.endpoint, Verb: verb, Target: targets[group{s.verdict, s.endpoint, verb}][0]}
		text += fmt.Sprintf("\n%s %q {\nendpoints = [endpoint.%s]\nagents = [agent.%s]\nverbs = %s\ntargets = %s\n}\n\n%s",
			s.verdict, name, s.endpoint, agent, quoted(verbs[s]), s.targets, testblock.Write(config.Test{Name: name, Question: question, Verdict: s.verdict}))
	}
	return text
}

func quoted(texts []string) string {
	var items []hclwrite.Tokens
	for _, text := range texts {
		items = append(items, hclwrite.TokensForValue(cty.StringVal(text)))
	}
	return string(hclwrite.TokensForTuple(items).Bytes())
}
