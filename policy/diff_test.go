package policy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/policy"
)

// A draft is a policy as text, with the profile of the agent coder, if any.
type draft struct {
	rules   []string
	profile string
}

// guardedEndpoint has a syntax that guards the name s.
func guardedEndpoint(loose, nested bool) []policy.Endpoint {
	syntax := pathSyntax(loose, nested)
	syntax.Complete = func(e *policy.Effect) {
		for i, segment := range e.Target.Segments {
			e.Target.Segments[i].Guarded = segment.Name == "s"
		}
	}
	return []policy.Endpoint{{Name: "plain", Vocabularies: vocabulary(syntax)}}
}

// version reports false for a draft that does not load.
func (d draft) version(t *testing.T, on []policy.Endpoint) (policy.Version, bool) {
	var rules []*policy.Rule
	sources := map[hcl.Expression]string{}
	for _, text := range d.rules {
		r := rule(t, text)
		r.Granted, r.Signed = strings.Contains(r.Name, "granted"), strings.Contains(r.Name, "signed")
		_, when, _ := strings.Cut(text, "when=")
		sources[r.When], _, _ = strings.Cut(when, ";")
		sources[r.Require], rules = r.RequireText, append(rules, r)
	}
	set, problems := policy.Compile(on, rules)
	if d.profile != "" && !problems.HasErrors() {
		profile := &policy.Profile{Name: "p", Scope: rule(t, "allow p; "+d.profile).Scope}
		set, problems = set.WithProfiles(on, []*policy.Profile{profile}, map[string][]string{"coder": {"p"}})
	}
	return policy.Version{Set: set, Agents: []string{"coder"}, Source: func(e hcl.Expression) string { return sources[e] }}, !problems.HasErrors()
}

type dice struct{ *rand.Rand }

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) pattern() string {
	glob := func() string { return d.of("a", "b", "A", "s", "*", "*", "**", "a*", "*b", "s*") }
	return glob() + "/" + d.of(glob(), glob(), "**", "")
}

func (d dice) scope() string {
	return "verbs=" + d.of("read", "read", "read,write") + d.of("", "; targets="+d.pattern(), "; targets="+d.pattern()+","+d.pattern()) + d.of("", "", "; except="+d.pattern())
}

func (d dice) rule(n int) string {
	verdict, kind, require := d.of("allow", "allow", "hold", "deny"), "", ""
	if verdict != "deny" {
		kind, require = d.of("", "", "", "granted", "signed"), d.of("", "", "", "; require=x.no")
	}
	return fmt.Sprintf("%s r%d%s; %s%s%s%s", verdict, n, kind, d.scope(), d.of("", "", "", "; agents=other"), d.of("", "", "", "; when=x.yes", "; when=x.no"), require)
}

func (d dice) drafts() (before, after draft) {
	for n := range 1 + d.IntN(3) {
		before.rules = append(before.rules, d.rule(n))
	}
	before.profile = d.of("", "", "", d.scope())
	after = draft{slices.Clone(before.rules), before.profile}
	switch d.IntN(5) {
	case 0:
		after.profile = d.of("", d.scope())
	case 1:
		after.rules = after.rules[1:]
	case 2:
		after.rules = append(after.rules, d.rule(9))
	default:
		after.rules[0] = d.rule(0)
	}
	return before, after
}

func (d dice) action() *policy.Action {
	var names []string
	for range 1 + d.IntN(3) {
		names = append(names, d.of("a", "b", "A", "B", "!s", "sb", "ab", "aB", "z", "*", ""))
	}
	a := action("plain", d.of("read", "read", "write", "~read", "~write")+" "+strings.Join(names, "/")+d.of("", "", "/**"))
	given := facts{}
	for _, name := range []string{"x.yes", "x.no"} {
		if n := d.IntN(5); n > 0 {
			given[name] = policy.Bool(n%2 == 0)
		}
	}
	a.Effects[0].Facts = given
	return a
}

func needsSignature(d policy.Decision) bool {
	return slices.ContainsFunc(d.Holds, func(r *policy.Rule) bool { return r.Signed })
}

func TestDiffMissesNoWidening(t *testing.T) {
	d, widened := dice{rand.New(rand.NewPCG(1, 6))}, 0 //nolint:gosec // seeded, so that a failure repeats
	for range 400 {
		on := guardedEndpoint(d.IntN(2) == 0, d.IntN(2) == 0)
		was, now := d.drafts()
		before, loaded := was.version(t, on)
		after, loadedToo := now.version(t, on)
		if !loaded || !loadedToo {
			continue
		}
		changes := policy.Diff(before, after)
		for _, c := range changes {
			c.Example.Facts = sampleFacts
			a := &policy.Action{Agent: c.Agent, Endpoint: c.Endpoint, Effects: []policy.Effect{c.Example}}
			exact := c.Example.Verb != "" && !c.Conditional && !c.NeedsGrant
			if c.Unsure || exact && (before.Set.Decide(a).Verdict != c.From || after.Set.Decide(a).Verdict != c.To) {
				t.Fatalf("%q\nto %q\nhas the false example %+v", was, now, c)
			}
		}
		var grants []*policy.Grant
		if grant, err := policy.NewGrant("coder", "", on[0], []string{"read"}, []string{d.of("**", d.pattern())}, nil); err == nil && d.IntN(2) == 0 {
			grants = append(grants, grant)
		}
		oldSet, newSet := before.Set.WithGrants(grants), after.Set.WithGrants(grants)
		for range 300 {
			a := d.action()
			from, to := oldSet.Decide(a), newSet.Decide(a)
			if unsigned := to.Verdict == policy.Hold && needsSignature(from) && !needsSignature(to); to.Verdict <= from.Verdict && !unsigned {
				continue
			}
			widened++
			effect := a.Effects[0]
			if !slices.ContainsFunc(changes, func(c policy.Change) bool {
				return c.Widens && c.To >= to.Verdict && (c.Example.Verb == effect.Verb || c.Example.Verb == "" && effect.Implied)
			}) {
				t.Fatalf("%q\nto %q\nmisses %v (implied: %t) going from %v to %v: %+v", was, now, effect, effect.Implied, from.Verdict, to.Verdict, changes)
			}
		}
	}
	if widened < 1000 {
		t.Errorf("only %d actions widened, which proves little", widened)
	}
}

func TestDiffFindsTheOneEffectThatWidens(t *testing.T) {
	const all, read = "allow all; verbs=read", "allow a; verbs=read; targets="
	for _, tt := range []struct{ name, before, after, want string }{
		{"a rename", read + "a/*", "allow b; verbs=read; targets=a/*", ""},
		{"a narrower target", all, read + "a/b", ""},
		{"a new require", read + "a/*; when=x.yes", read + "a/*; when=x.yes; require=x.no", ""},
		{"a guarded name", all, all + "\n" + read + "a/s", "a/s"},
		{"where two stars meet", read + "d/a*\ndeny d; targets=d/*b", read + "d/a*\ndeny d; targets=d/b*", "d/ab"},
		{"another letter case", all + "\ndeny d; targets=d/a; except=d/a/b", all + "\ndeny d; targets=d/a; except=d/A", "d/A"},
		{"only a set", read + "d/a,d/a/*/**,d/a/", read + "d/a/**", "d/a/**"},
		{"only an implied effect", read + "a/b\ndeny d; verbs=read; targets=c/d", read + "a/b", "c/**"},
	} {
		on := guardedEndpoint(true, false)
		before, _ := draft{rules: strings.Split(tt.before, "\n")}.version(t, on)
		after, _ := draft{rules: strings.Split(tt.after, "\n")}.version(t, on)
		changes, got := policy.Diff(before, after), ""
		if i := slices.IndexFunc(changes, func(c policy.Change) bool { return c.Widens && c.Example.Verb == "read" }); i >= 0 {
			got = changes[i].Example.Target.String()
		}
		if got != tt.want {
			t.Errorf("%s: widens %q, want %q", tt.name, got, tt.want)
		}
	}
}
