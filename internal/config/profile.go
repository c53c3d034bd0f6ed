package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/parsers/kube"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

func builtinProfiles() map[string]*policy.Profile {
	return map[string]*policy.Profile{
		"interactive": {Name: "interactive"},
		"scheduled":   {Name: "scheduled", Keeps: func(_ *policy.Vocabulary, verb *policy.VerbSpec) bool { return verb.Class == policy.Read }},
		"webhook":     {Name: "webhook", Keeps: runsNoProgram},
	}
}

// runsNoProgram lists what it keeps, so that a new kind of endpoint starts outside.
func runsNoProgram(vocabulary *policy.Vocabulary, verb *policy.VerbSpec) bool {
	switch vocabulary {
	case sql.Vocabulary, files.Vocabulary, web.Vocabulary, web.GraphQLVocabulary, web.GitVocabulary:
		return true
	case kube.Vocabulary, argv.GitVocabulary:
		return verb.Class != policy.ByName
	case web.MCPVocabulary:
		return verb.Class == policy.Read
	}
	return verb.Verb == web.Connect
}

// CheckProfiles reports a name that is no profile's.
func (c *Config) CheckProfiles(names []string) error {
	for _, name := range names {
		if c.Profiles[name] == nil {
			return fmt.Errorf("no profile is named %q; %s", name, policy.Suggest(name, slices.Collect(maps.Keys(c.Profiles))))
		}
	}
	return nil
}

// nameProfiles lets agents, which are read first, refer to any profile.
func (l *loader) nameProfiles(blocks []*block) {
	l.profileNames = map[string]hcl.Range{}
	for name := range l.config.Profiles {
		l.profileNames[name] = hcl.Range{}
	}
	for _, b := range blocks {
		l.profileNames[b.name()] = b.TypeRange
	}
}

func decodeProfile(b *block) {
	b.requireIdentifier()
	before := len(b.problems)
	profile := &policy.Profile{Name: b.name(), At: b.TypeRange, Scope: b.scope()}
	if len(b.problems) == before {
		b.config.Profiles[profile.Name] = profile
	}
}

func (b *block) profiles(name string) (names []string) {
	for _, profile := range b.references(name, "profile") {
		names = append(names, profile.Text)
	}
	return names
}

func (l *loader) narrow(set *policy.Set, endpoints []policy.Endpoint) (*policy.Set, hcl.Diagnostics) {
	byAgent := map[string][]string{}
	for name, agent := range l.config.Agents {
		if agent.Profiles != nil {
			byAgent[name] = agent.Profiles
		}
	}
	return set.WithProfiles(endpoints, slices.Collect(maps.Values(l.config.Profiles)), byAgent)
}
