package policy

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// A Set is a compiled policy. It is safe for concurrent use, and the zero Set
// denies everything.
type Set struct {
	endpoints map[string]*endpointRules
	profiles  profiles
	grants    map[string][]*Grant // by agent
}

type endpointRules struct {
	byVerb   map[Verb]*verbRules
	granting []*entry // from allow and hold rules
	budgeted bool     // one of those has a budget

	// The agents that those rules name.
	allAgents bool
	agents    map[string]bool
}

// verbRules are the entries for one verb on one endpoint, strictest first.
type verbRules struct {
	entries []*entry
	index   index
}

func (r *endpointRules) add(e *entry) {
	rules := r.byVerb[e.verb.Verb]
	if rules == nil {
		rules = &verbRules{}
		r.byVerb[e.verb.Verb] = rules
	}
	for _, target := range e.targets {
		rules.index.add(target.wide, len(rules.entries))
	}
	rules.entries = append(rules.entries, e)
	if e.rule.Verdict == Deny {
		return
	}
	r.granting = append(r.granting, e)
	r.budgeted = r.budgeted || e.rule.Budget != Budget{}
	r.allAgents = r.allAgents || e.rule.Agents == nil
	for _, agent := range e.rule.Agents {
		r.agents[agent] = true
	}
}

// An entry is a rule as it applies to one verb on one endpoint.
type entry struct {
	selector
	rule          *Rule
	when, require condition
	limits        RowLimits
}

func (e *entry) names(agent string) bool {
	return e.rule.Agents == nil || slices.Contains(e.rule.Agents, agent)
}

// Compile checks the rules against the endpoints' vocabularies. A rule that
// could never match is an error.
func Compile(endpoints []Endpoint, rules []*Rule) (*Set, hcl.Diagnostics) {
	set := &Set{endpoints: map[string]*endpointRules{}}
	byName := map[string]Endpoint{}
	for _, endpoint := range endpoints {
		set.endpoints[endpoint.Name] = &endpointRules{byVerb: map[Verb]*verbRules{}, agents: map[string]bool{}}
		byName[endpoint.Name] = endpoint
	}
	// Sorted, so that not even the rule that a refusal names depends on order.
	rules = slices.SortedFunc(slices.Values(rules), func(a, b *Rule) int {
		return cmp.Or(cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.Name, b.Name))
	})
	var diags hcl.Diagnostics
	for _, rule := range rules {
		diags = append(diags, set.add(rule, byName)...)
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return set, nil
}

func (s *Set) add(rule *Rule, declared map[string]Endpoint) hcl.Diagnostics {
	if problem := checkShape(rule); problem != nil {
		return hcl.Diagnostics{problem}
	}
	var endpoints []Endpoint
	for _, name := range rule.Endpoints {
		endpoint, ok := declared[name.Text]
		if !ok {
			return hcl.Diagnostics{ErrorAt(name.At, "unknown endpoint %q", name.Text)}
		}
		endpoints = append(endpoints, endpoint)
	}
	selectors, diags := compileScope(rule.Scope, endpoints, rule.Verdict == Deny)
	when, whenDiags := compileCondition(rule.When, endpoints)
	require, requireDiags := compileCondition(rule.Require, endpoints)
	for _, selector := range selectors {
		s.endpoints[selector.endpoint].add(&entry{selector: selector, rule: rule, when: when, require: require, limits: rule.on(selector.verb)})
	}
	return slices.Concat(diags, whenDiags, requireDiags, checkRowLimits(rule, selectors), checkBudget(rule, selectors))
}

func checkShape(rule *Rule) *hcl.Diagnostic {
	switch {
	case len(rule.Endpoints) == 0:
		return ErrorAt(rule.At, "%s names no endpoints; add endpoints = [endpoint.NAME]", rule)
	case rule.Verdict != Deny && len(rule.Verbs) == 0:
		return ErrorAt(rule.At, `%s names no verbs; add verbs = ["@read"], or the verbs that you mean`, rule)
	case rule.Verdict == Deny && rule.Require != nil:
		return ErrorAt(rule.Require.Range(), "a deny has no use for require; write when = !(...) to deny where it is false")
	}
	return nil
}
