package lint

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/parsers/kube"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

func (c *checker) findShadowed() {
	for rule, by := range c.Policy.Shadows() {
		names := make([]string, len(by))
		for i, other := range by {
			names[i] = other.String()
		}
		c.warn(rule.At, "shadowed", "%s changes no verdict: all that it matches is decided by %s", rule, strings.Join(names, " and "))
	}
}

// findUnused leaves profiles and people alone, since a token or an answer can name them.
func (c *checker) findUnused() {
	used := map[string]bool{}
	for _, block := range c.blocks {
		for _, attribute := range block.Body.Attributes {
			for _, path := range attribute.Expr.Variables() {
				if name, ok := path[len(path)-1].(hcl.TraverseAttr); ok {
					used[path.RootName()+"."+name.Name] = true
				}
			}
		}
	}
	for agent := range c.Agents {
		for _, endpoint := range c.EndpointsFor(agent) {
			used["reached.agent."+agent], used["reached.endpoint."+endpoint.Name] = true, true
		}
	}
	for _, block := range c.blocks {
		if len(block.Labels) == 0 {
			continue
		}
		switch name := block.Labels[len(block.Labels)-1]; {
		case (block.Type == "credential" || block.Type == "approver") && !used[block.Type+"."+name]:
			c.warn(block.TypeRange, "unused", "nothing refers to %s %q; remove it, or the gateway needs its secret for nothing", block.Type, name)
		case block.Type == "agent" && !used["reached.agent."+name]:
			c.warn(block.TypeRange, "unused", "agent %q reaches no endpoint; name it in an allow or hold", name)
		case block.Type == "endpoint" && !used["reached.endpoint."+name]:
			c.warn(block.TypeRange, "unused", "no agent reaches endpoint %q; name it in an allow or hold", name)
		}
	}
}

func has(vocabulary *policy.Vocabulary, verb *policy.VerbSpec) bool {
	for i := range vocabulary.Verbs {
		if &vocabulary.Verbs[i] == verb {
			return true
		}
	}
	return false
}

// coversAll reports whether a part's targets include any object, tool or root field.
func coversAll(part policy.RulePart) bool {
	everything := policy.Target{Segments: []policy.Segment{{Any: true}}}
	if part.Verb.Syntax != policy.Word {
		everything = policy.Target{Segments: []policy.Segment{{Any: true}, {Any: true}}, Open: true}
	}
	return part.Covers(everything)
}

func (c *checker) findRisky() {
	parts, shadows := c.Policy.Parts(), c.Policy.Shadows()
	open := map[graphQLWay]*policy.Rule{}
	for _, rule := range c.Rules {
		if rule.Verdict != policy.Allow || shadows[rule] != nil {
			continue
		}
		for _, part := range parts[rule] {
			if risk := riskOf(part); risk != "" && !rule.Granted {
				c.warn(rule.At, "risky-allow", "%s lets an agent %s on endpoint %q with no approval; make it a hold, or narrow it", rule, risk, part.Endpoint)
			}
			if has(web.GraphQLVocabulary, part.Verb) && coversAll(part) {
				open[graphQLWay{part.Endpoint, part.Verb.Class}] = rule
			}
		}
	}
	c.findDetours(parts, open)
}

func riskOf(part policy.RulePart) string {
	verb := part.Verb.Verb
	switch {
	case has(sql.Vocabulary, part.Verb) && verb == "admin":
		return "run administrative statements"
	case has(sql.Vocabulary, part.Verb) && verb == "call" && coversAll(part):
		return "call any function, whose body no rule sees,"
	case has(web.MCPVocabulary, part.Verb) && verb == "call" && coversAll(part):
		return "call any tool"
	case !has(kube.Vocabulary, part.Verb):
	case part.Verb.Class == policy.ByName:
		return "get into workloads, and so to their secrets,"
	case slices.ContainsFunc(part.Rule.Targets, func(target policy.Located) bool { return slices.Contains(strings.Split(target.Text, "/"), "secrets") }):
		return "reach secrets"
	}
	return ""
}

// A graphQLWay is every query, or every mutation, of an endpoint.
type graphQLWay struct {
	endpoint string
	class    policy.Class
}

// findDetours reports rules about paths where GraphQL may do the same unhindered.
func (c *checker) findDetours(parts map[*policy.Rule][]policy.RulePart, open map[graphQLWay]*policy.Rule) {
	for _, rule := range c.Rules {
		if rule.Verdict != policy.Deny {
			continue
		}
		alsoDenied := map[graphQLWay]bool{}
		for _, part := range parts[rule] {
			if has(web.GraphQLVocabulary, part.Verb) {
				alsoDenied[graphQLWay{part.Endpoint, part.Verb.Class}] = true
			}
		}
		for _, part := range parts[rule] {
			way := graphQLWay{part.Endpoint, part.Verb.Class}
			if allow := open[way]; allow != nil && has(web.Vocabulary, part.Verb) && !alsoDenied[way] {
				c.warn(rule.At, "graphql-detour", "%s stops paths, but %s lets any GraphQL root field of endpoint %q through; list in it the fields that are needed", rule, allow, part.Endpoint)
			}
		}
	}
}
