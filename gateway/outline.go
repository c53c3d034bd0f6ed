package gateway

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// Outline tells an agent what the rules, its profiles and its grants let it do now.
func (g *Gate) Outline(id *Identity) agentapi.Outline {
	s := g.current()
	told := agentapi.Outline{Agent: id.Agent, Endpoints: []agentapi.EndpointOutline{}, CA: string(g.Authority.CertificatePEM())}
	agent := s.config.Agents[id.Agent]
	if agent == nil {
		return told
	}
	for _, name := range slices.Sorted(maps.Keys(s.config.Endpoints)) {
		endpoint := s.config.Endpoints[name]
		outline := s.config.Policy.Outline(id.Agent, endpoint.Endpoint, id.Profiles...)
		if len(outline.Clauses) == 0 {
			continue
		}
		one := outlineEndpoint(endpoint, outline)
		one.Grants = s.outlineGrants(id.Agent, name)
		verbs := slices.Concat(outline.Usable, outline.Grantable)
		for _, name := range slices.Concat(agent.Profiles, id.Profiles) {
			profile := s.config.Profiles[name] // defined, or it would have left nothing
			if targets, except := policy.Suiting(profile.Targets, verbs), policy.Suiting(profile.Except, verbs); targets != nil || except != nil {
				one.Profiles = append(one.Profiles, agentapi.ProfileOutline{Name: name, Targets: targets, Except: except})
			}
		}
		if endpoint.Postgres != nil {
			told.Postgres, told.PostgresTLS = s.config.Gateway.AgentAddress(s.config.Gateway.Postgres)
		}
		told.Endpoints = append(told.Endpoints, one)
	}
	return told
}

func outlineEndpoint(endpoint *config.Endpoint, outline policy.Outline) agentapi.EndpointOutline {
	told := agentapi.EndpointOutline{Name: endpoint.Name, Kind: endpoint.Kind, Rules: mapSlice(outline.Clauses, outlineRule)}
	for _, verb := range outline.Usable {
		if verb.Class == policy.Read {
			told.Reads = append(told.Reads, string(verb.Verb))
		} else {
			told.Changes = append(told.Changes, string(verb.Verb))
		}
	}
	told.Grantable = mapSlice(outline.Grantable, func(verb *policy.VerbSpec) string { return string(verb.Verb) })
	told.OnAgent = endpoint.Files != nil && endpoint.Files.OnAgent
	if endpoint.HTTP == nil {
		return told
	}
	told.Hosts = mapSlice(endpoint.Hosts, func(host config.Host) string {
		if host.Plain {
			return "http://" + strings.TrimSuffix(host.Address(), ":80")
		}
		return "https://" + strings.TrimSuffix(host.Address(), ":443")
	})
	if endpoint.Credential != nil {
		for _, variable := range endpoint.Credential.Variables {
			told.Placeholders = append(told.Placeholders, variable.Name+"="+variable.Value)
		}
	}
	return told
}

// outlineRule quotes a requirement, as refusals do, unless it could name another agent.
func outlineRule(clause policy.Clause) agentapi.RuleOutline {
	rule := clause.Rule
	told := agentapi.RuleOutline{
		Name: rule.Name, Verdict: rule.Verdict.String(), Verbs: mapSlice(clause.Verbs, func(verb policy.Verb) string { return string(verb) }),
		Targets: clause.Targets, Except: clause.Except, Require: rule.RequireText, Reason: rule.Reason,
		Conditional: rule.When != nil, NeedsGrant: rule.Granted,
	}
	if rule.Require != nil && slices.ContainsFunc(rule.Require.Variables(), func(fact hcl.Traversal) bool { return fact.RootName() == "agent" }) {
		told.Require, told.Conditional = "", true
	}
	return told
}

func (s *standing) outlineGrants(agent, endpoint string) (told []agentapi.GrantOutline) {
	for _, grant := range s.grants {
		if grant.Agent != agent || grant.Endpoint != endpoint {
			continue
		}
		if _, err := compileGrant(s.loaded, grant); err == nil && checkGivers(s.loaded, grant) == nil {
			told = append(told, agentapi.GrantOutline{ID: grant.ID, Scope: grant.Scope(), Rule: grant.Rule, Expires: grant.Expires})
		}
	}
	return told
}
