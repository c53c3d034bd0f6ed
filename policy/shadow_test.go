package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestShadows(t *testing.T) {
	for _, tt := range []struct{ rules, want string }{
		{"allow a; verbs=read; targets=a/b | deny d; targets=a/**", "a:d"},
		{"hold h; verbs=read; targets=a/b* | deny d; targets=a/*", "h:d"},
		{"allow a; verbs=read; targets=a/b | hold h; verbs=read", "a:h"},
		{"allow a; verbs=read | allow b; verbs=read", "b:a"},
		{"allow a; verbs=read,write | deny d; verbs=read | deny e; verbs=write", "a:d a:e"},
		{"allow a; verbs=read,write | deny d; verbs=read", ""},
		{"allow a; verbs=read | deny d; when=x.yes", ""},
		{"allow a; verbs=read | deny d; agents=coder", ""},
		{"allow a; verbs=read | deny d; except=a/b", ""},
		{"allow a; verbs=read; targets=a/b; require=x.yes | allow b; verbs=read", ""},
		{"allow a; verbs=read; targets=a/b; when=x.broken | allow b; verbs=read", ""},
		{"allow a; verbs=read; targets=**/secrets | allow b; verbs=read", ""},
		{"allow a; verbs=read; targets=a/b; budgeted | allow b; verbs=read", ""},
		{"hold h; verbs=read; targets=a/b | hold i; verbs=read", ""},
	} {
		var got []string
		for rule, by := range compile(t, strings.Split(tt.rules, " | ")...).Shadows() {
			for _, other := range by {
				got = append(got, rule.Name+":"+other.Name)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %q, want %q", tt.rules, got, tt.want)
		}
	}
}

func TestRemovingShadowedRulesChangesNoVerdict(t *testing.T) {
	removed := 0
	rapid.Check(t, func(t *rapid.T) {
		rules := plainRules(t)
		before := compile(t, rules...)
		for rule := range before.Shadows() {
			rules = slices.DeleteFunc(rules, func(text string) bool { return strings.HasPrefix(text, fmt.Sprint(rule.Verdict, " ", rule.Name)) })
			removed++
		}
		after := compile(t, rules...)
		for _, effect := range someEffects {
			if strings.ContainsAny(effect, "!~") {
				continue // these endpoints cannot say what they guard, and an agent with no rule left reaches nothing
			}
			if was, is := before.Decide(action("plain", effect)).Verdict, after.Decide(action("plain", effect)).Verdict; was != is {
				t.Fatalf("%s: %v became %v", effect, was, is)
			}
		}
	})
	if removed < 100 {
		t.Errorf("only %d rules were found shadowed", removed)
	}
}
