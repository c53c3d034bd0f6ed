// Package learn proposes rules for what an agent was refused for lack of one.
// Targets are spelled out, so that no name that an agent chose becomes a pattern.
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
	cfg, err := config.Parse(files)
	if err != nil {
		return "", err
	}
	if cfg.Agents[agent] == nil {
		return "", fmt.Errorf("unknown agent %q; %s", agent, policy.Suggest(agent, slices.Collect(maps.Keys(cfg.Agents))))
	}
	seen, targets, notes := map[use]bool{}, map[group][]string{}, ""
	for record, err := range audit.Read(dir) {
		if err != nil {
			return "", err
		}
		for _, e := range record.Effects {
			u := use{record.Endpoint, e.Verb, e.Target}
			if record.Agent != agent || record.Verdict != policy.Deny.String() || e.Implied || seen[u] {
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

// verdictFor gives a use its verdict, or says why it gets none. Both are empty if
// the policy now covers it.
func verdictFor(cfg *config.Config, agent string, u use) (verdict, why string) {
	endpoint := cfg.Endpoints[u.endpoint]
	if endpoint == nil {
		return "", "no such endpoint is declared"
	}
	effect, err := endpoint.Effect(u.verb, u.target)
	if err != nil || len(effect.Target.Segments) > maxSegments || !isLiteral(u.target) {
		return "", "it is a set, or a rule cannot spell it safely"
	}
	effect.Facts = noFacts{}
	switch d := cfg.Policy.Decide(&policy.Action{Agent: agent, Endpoint: u.endpoint, Effects: []policy.Effect{effect}}); {
	case d.Verdict != policy.Deny:
		return "", ""
	case d.Rule != nil || d.Reason != "no rule allows it":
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
		s := scope{g.verdict, g.endpoint, quoted(list)}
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
			s.verdict, name, s.endpoint, agent, quoted(verbs[s]), s.targets, testblock.Write(name, question, s.verdict))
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
