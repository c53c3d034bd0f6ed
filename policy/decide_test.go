package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

// outcome is the verdict, and the name of the rule that gave it.
func outcome(d policy.Decision) string {
	if d.Rule == nil {
		return d.Verdict.String()
	}
	return d.Verdict.String() + " by " + d.Rule.Name
}

func TestDecide(t *testing.T) {
	const all = "allow all; verbs=@read,@write,drop"
	type cases = map[string]string // effects, and their outcome
	for _, tt := range []struct {
		name  string
		rules []string
		want  cases
	}{
		{"no rule allows nothing", nil, cases{"read a/b": "deny", "~read a/b": "deny", "": "deny"}},
		{"a deny does not open an endpoint", []string{"deny d; targets=x/y"}, cases{"~read a/b": "deny", "": "deny"}},
		{"an action without effects needs only to reach the endpoint", []string{"hold h; verbs=drop"}, cases{"": "allow"}},
		{"an unknown verb is denied", []string{all}, cases{"explode a/b": "deny"}},
		{"deny beats hold beats allow", []string{all, "hold h; verbs=read; targets=a/*", "deny d; targets=a/b"},
			cases{"read a/b": "deny by d", "read a/c": "hold by h", "read b/c": "allow by all"}},
		{"the strictest effect decides", []string{"allow r; verbs=read", "hold h; verbs=write", "deny d; targets=x/y"},
			cases{"read a/b, write a/b": "hold by h", "write a/b, drop a/b, read a/b": "deny", "drop a/b, read x/y": "deny by d"}},
		{"a hold needs no allow, but must cover", []string{"hold h; verbs=read; targets=a/b"},
			cases{"read a/b": "hold by h", "read a/*": "deny"}},
		{"a hold need only touch what an allow covers", []string{all, "hold h; verbs=read; targets=a/b"}, cases{"read a/*": "hold by h"}},
		{"one rule must cover a whole set", []string{"allow p; verbs=read; targets=/a", "allow q; verbs=read; targets=a/*/**"}, cases{"read a/**": "deny"}},
		{"@read", []string{"allow r; verbs=@read"}, cases{"read a/b": "allow by r", "listen c": "allow by r", "write a/b": "deny"}},
		{"@write in an allow", []string{"allow w; verbs=@write"}, cases{"write a/b": "allow by w", "drop a/b": "deny", "read a/b": "deny"}},
		{"@write in a hold", []string{"hold w; verbs=@write"}, cases{"write a/b": "hold by w", "drop a/b": "deny"}},
		{"@write in a deny is all but @read", []string{all, "deny w; verbs=@write"},
			cases{"write a/b": "deny by w", "drop a/b": "deny by w", "read a/b": "allow by all"}},
		{"a deny without verbs has them all", []string{all, "deny d"}, cases{"listen c": "deny by d", "drop a/b": "deny by d"}},
		{"verbs in upper case", []string{"allow r; verbs=@READ,Write"}, cases{"read a/b": "allow by r", "write a/b": "allow by r"}},
		{"agents", []string{"allow mine; verbs=read; agents=x,coder", "allow theirs; verbs=write; agents=x", "deny d; agents=x"},
			cases{"read a/b": "allow by mine", "write a/b": "deny"}},
		{"another agent's endpoint", []string{"allow theirs; verbs=read; agents=x"}, cases{"": "deny", "~read a/b": "deny"}},
		{"another endpoint's rules", []string{"allow r; verbs=read", "allow w; on=loose; verbs=write", "deny d; on=loose"},
			cases{"read a/b": "allow by r", "write a/b": "deny"}},
		{"an implied effect needs no rule, but is touched", []string{"allow v; verbs=read; targets=a/view", "hold h; verbs=read; targets=a/h", "deny d; targets=a/d"},
			cases{"read a/view, ~read a/t": "allow by v", "read a/view, ~read a/h": "hold by h", "read a/view, ~read a/d": "deny by d", "read a/view, read a/t": "deny"}},
		{"except in an allow takes out all that it touches", []string{"allow r; verbs=read; except=a/b"},
			cases{"read a/b": "deny", "read a/*": "deny", "read a/**": "deny", "read a/c": "allow by r"}},
		{"except is no deny", []string{"allow r; verbs=read; except=a/b", "allow b; verbs=read; targets=a/b"}, cases{"read a/b": "allow by b"}},
		{"except in a deny spares only what it covers", []string{all, "deny d; targets=a/**; except=a/b"},
			cases{"read a/b": "allow by all", "read a/*": "deny by d", "read a/b/**": "deny by d"}},
		{"except in a hold", []string{"allow b; verbs=read; targets=a/b", "hold h; verbs=read; except=a/b,a/c"},
			cases{"read a/b": "allow by b", "read a/c": "deny", "read a/*": "deny", "read a/d": "hold by h"}},
		{"a hold cannot reach a guarded name by a wildcard either", []string{all, "hold h; verbs=read"}, cases{"read a/!secrets": "deny"}},
		{"where when is false the rule is not there", []string{"allow p; verbs=read; when=x.yes", "allow q; verbs=write; when=x.no", "deny d; when=x.no"},
			cases{"read a/b": "allow by p", "write a/b": "deny"}},
		{"require beats other allows", []string{all, "allow r; verbs=write; targets=a/b; require=x.no"},
			cases{"write a/b": "deny by r", "write a/*": "deny by r", "~write a/b": "deny by r", "write a/c": "allow by all"}},
		{"require in a hold", []string{"hold p; verbs=read; require=x.yes", "hold q; verbs=write; require=x.no"},
			cases{"read a/b": "hold by p", "write a/b": "deny by q"}},
		{"require counts only where when holds", []string{all, "allow r; verbs=write; when=x.no; require=x.no"}, cases{"write a/b": "allow by all"}},
		{"what cannot be evaluated denies", []string{all, "allow p; verbs=read; targets=a/b; when=x.broken", "hold q; verbs=write; require=x.broken", "deny r; verbs=drop; when=x.broken"},
			cases{"read a/b": "deny by p", "write a/b": "deny by q", "drop a/b": "deny by r", "read a/c": "allow by all"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			set := compile(t, tt.rules...)
			for effects, want := range tt.want {
				a := action("plain")
				if effects != "" {
					a = action("plain", strings.Split(effects, ", ")...)
				}
				if got := outcome(set.Decide(a)); got != want {
					t.Errorf("%q: %s, want %s", effects, got, want)
				}
			}
		})
	}
}

func TestExceptNeverWidensLoosely(t *testing.T) {
	set := compile(t, "allow r; on=both; verbs=read; except=a/b", "allow w; on=both; verbs=write", "deny d; on=both; verbs=write; except=a/b")
	for effect, want := range map[string]string{
		"read A/B": "deny", "read a/b/": "deny", "read a/b/c": "deny",
		"write a/b": "allow by w", "write a/b/c": "allow by w", "write A/B": "deny by d",
	} {
		if got := outcome(set.Decide(action("both", effect))); got != want {
			t.Errorf("%s: %s, want %s", effect, got, want)
		}
	}
}

func TestWhatIsUnknownIsDenied(t *testing.T) {
	set := compile(t, "allow r; verbs=read; when=x.yes")
	unreadable, factless := action("plain", "read a/b"), action("plain", "read a/b")
	unreadable.Problem, factless.Effects[0].Facts = errors.New("garbled"), nil
	for want, d := range map[string]policy.Decision{
		"garbled":            set.Decide(unreadable),
		"x.yes is not known": set.Decide(factless),
		"no rule allows it":  new(policy.Set).Decide(action("plain", "read a/b")),
		`no rule lets agent "coder" use endpoint "gone"`: set.Decide(action("gone")),
	} {
		if d.Verdict != policy.Deny || !strings.Contains(d.Reason, want) {
			t.Errorf("%v: %s, want deny: %s", d.Verdict, d.Reason, want)
		}
	}
}

func TestEachEffectHasItsOwnFacts(t *testing.T) {
	a := action("plain", "write a/b", "write a/c")
	a.Effects[1].Facts = facts{"x.yes": policy.Bool(false)}
	d := compile(t, "allow w; verbs=write; require=x.yes").Decide(a)
	if d.Verdict != policy.Deny || d.Effect != &a.Effects[1] || d.Reason != "it requires x.yes" {
		t.Errorf("got %+v", d)
	}
}

func TestSeveralHoldsShareOneDecision(t *testing.T) {
	rules := []*policy.Rule{rule(t, "hold p; verbs=read,write; targets=a/*,*/b"), rule(t, "hold q; verbs=write"), rule(t, "hold r; verbs=drop")}
	rules[0].Timeout, rules[1].Timeout, rules[2].Timeout = time.Hour, time.Minute, time.Second
	set, _ := policy.Compile(endpoints, rules)
	d := set.Decide(action("plain", "read a/b", "write a/b"))
	if got := fmt.Sprint(d.Holds, d.Timeout()); got != `[hold "p" hold "q"] 1m0s` {
		t.Errorf("got %s", got)
	}
}

func TestExplainListsEveryRuleThatMatched(t *testing.T) {
	set := compile(t, "allow r; verbs=read", "allow part; verbs=read; targets=a/b", "hold h; verbs=read", "deny d; targets=a/c; reason=ask first")
	findings := set.Explain(action("plain", "read a/*", "write a/b"))
	if got := fmt.Sprint(findings[0].Matched, findings[0].Reason, findings[1].Matched); got != `[deny "d" hold "h" allow "r"]ask first[]` {
		t.Errorf("got %s", got)
	}
}

func TestGrants(t *testing.T) {
	set := compile(t, "allow r; verbs=read", "hold w; verbs=write; agents=coder", "deny d; verbs=drop")
	writes := func(verb *policy.VerbSpec) bool { return verb.Class != policy.Read }
	if !set.Grants("coder", "plain", writes) || set.Grants("other", "plain", writes) || !set.Reaches("other", "plain") || set.Reaches("coder", "loose") {
		t.Error("only coder should write, and only plain be reached")
	}
}

func TestARuleThatCanNeverMatchDoesNotLoad(t *testing.T) {
	for _, tt := range [][2]string{
		{"deny d; on=", "add endpoints = "},
		{"deny d; on=gone", `unknown endpoint "gone"`},
		{"allow a", "add verbs = "},
		{"hold h", "add verbs = "},
		{"deny d; require=x.yes", "write when = !(...)"},
		{"deny d; verbs=wirte", "did you mean write?"},
		{"deny d; verbs=*", "choose from @read, @write, drop, listen, read, write"},
		{"deny d; targets=orders", `write "dir/orders"`},
		{"allow a; verbs=@read; except=orders", `write "dir/orders"`},
		{"deny d; verbs=read,listen; targets=orders", "no target suits the verb read"},
		{"deny d; targets=a//b", "a segment is empty"},
		{"deny d; targets=a/b**", `write "b*"`},
		{"deny d; targets=a/b ", `write "a/b"`},
		{"deny d; targets=a/b\u200b", "cannot be seen"},
		{"deny d; targets=" + strings.Repeat("/a", 61), "more than 60 segments"},
		{"deny d; on=plain,words; verbs=read", `can match on endpoint "words"`},
		{"deny d; on=plain,words; targets=a/b", `can match on endpoint "words"`},
		{"deny d; on=words; targets=x", "name in verbs the verb"},
		{"deny d; except=**", "except takes away every target"},
		{"deny d; verbs=read; targets=a/b,a/c*; except=a/*", "except takes away every target"},
	} {
		wantProblem(t, tt[0], tt[1])
	}
	compile(t, "allow a; on=words; verbs=@write", "deny b; on=words", "deny c; verbs=listen; targets=orders", "deny d; targets=a/b,b/c; except=a/*")
}
