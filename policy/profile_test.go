package policy_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wirelatch/wirelatch/policy"
)

// narrowed gives the set profiles, each written as a rule is, and agent "fixed" the first.
func narrowed(t fataler, set *policy.Set, texts ...string) *policy.Set {
	t.Helper()
	var profiles []*policy.Profile
	for _, text := range texts {
		r := rule(t, "profile "+text)
		profiles = append(profiles, &policy.Profile{Name: r.Name, Scope: r.Scope})
	}
	set, diags := set.WithProfiles(endpoints, profiles, map[string][]string{"fixed": {profiles[0].Name}})
	if diags.HasErrors() {
		t.Fatalf("%q: %v", texts, diags)
	}
	return set
}

func TestProfiles(t *testing.T) {
	set := narrowed(t,
		compile(t, "allow a; on=plain,loose; verbs=read; targets=**,a/secrets", "hold h; verbs=write"),
		"reads; verbs=@read", "a; targets=a/**; except=a/private", "all; on=")
	for _, tt := range []struct {
		agent, profiles, endpoint string
		effects                   []string
		want                      policy.Verdict
		reason                    string
	}{
		{"coder", "", "plain", []string{"write a/b"}, policy.Hold, ""},
		{"coder", "all", "plain", []string{"write a/b"}, policy.Hold, ""},
		{"coder", "all", "plain", []string{"drop a/b"}, policy.Deny, "no rule allows it"},
		{"coder", "reads", "plain", []string{"read a/b", "write a/b"}, policy.Deny, `profile "reads" leaves it out`},
		{"coder", "reads", "plain", []string{"read a/!secrets"}, policy.Allow, ""},
		{"coder", "reads", "loose", nil, policy.Deny, `leaves out endpoint "loose"`},
		{"coder", "a", "plain", []string{"read a/view", "~read b/table"}, policy.Allow, ""},
		{"coder", "a", "plain", []string{"read a/view", "~read a/private"}, policy.Deny, "leaves it out"},
		{"coder", "a", "plain", []string{"read a/*"}, policy.Deny, "leaves it out"},
		{"coder", "a reads", "plain", []string{"read a/b"}, policy.Allow, ""},
		{"coder", "a reads", "plain", []string{"read b/b"}, policy.Deny, `profile "a"`},
		{"fixed", "all", "plain", []string{"write a/b"}, policy.Deny, `profile "reads"`},
		{"coder", "all gone", "plain", nil, policy.Deny, "does not define"},
	} {
		a := action(tt.endpoint, tt.effects...)
		a.Agent, a.Profiles = tt.agent, strings.Fields(tt.profiles)
		if got := set.Decide(a); got.Verdict != tt.want || !strings.Contains(got.Reason, tt.reason) {
			t.Errorf("%+v: got %v, %q", tt, got.Verdict, got.Reason)
		}
	}
	writes := func(verb *policy.VerbSpec) bool { return verb.Class != policy.Read }
	if !set.Grants("coder", "plain", writes, "a") || set.Grants("coder", "plain", writes, "reads") || set.Grants("fixed", "plain", writes) {
		t.Error("Grants does not follow the profiles")
	}
	if !set.Reaches("coder", "loose", "all") || set.Reaches("coder", "loose", "reads") {
		t.Error("Reaches does not follow the profiles")
	}
}

func anyScope(t *rapid.T) string {
	targets := rapid.SampledFrom([]string{"**", "a/**", "a/b", "*/b", "a/b*", "**/b", "b/*"})
	return "; verbs=" + rapid.SampledFrom([]string{"read", "write", "read,write"}).Draw(t, "verbs") +
		"; targets=" + targets.Draw(t, "target") + rapid.SampledFrom([]string{"", "", "; except=a/b/c"}).Draw(t, "except")
}

func plainRules(t *rapid.T) (rules []string) {
	for _, name := range strings.Fields("r s t u") {
		rules = append(rules, rapid.SampledFrom([]string{"allow", "allow", "hold", "deny"}).Draw(t, "verdict")+" "+name+anyScope(t))
	}
	return rules
}

var someEffects = strings.Split("read a/b,write a/b,read a/bc,write b/b,~read b/c,read a/*,read */b,read a/b/c,write a/**,read a/!b,read c/c/b", ",")

func TestAProfileNeverWidens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := narrowed(t, compile(t, plainRules(t)...), "p"+anyScope(t), "q"+anyScope(t))
		for _, effect := range someEffects {
			verdict := func(profiles ...string) policy.Verdict {
				a := action("plain", effect)
				a.Profiles = profiles
				return set.Decide(a).Verdict
			}
			if p := verdict("p"); p != verdict() && p != policy.Deny {
				t.Fatalf("%s: %v became %v", effect, verdict(), p)
			}
			if verdict("p", "q") != min(verdict("p"), verdict("q")) {
				t.Fatalf("%s: two profiles do not intersect", effect)
			}
		}
	})
}
