package policy_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wirelatch/wirelatch/policy"
)

func TestTouchAndCover(t *testing.T) {
	const misses, touches, covers = "misses", "touches", "covers"
	for _, tt := range []struct{ endpoint, pattern, want, target string }{
		// * stays within a segment, and ** goes across.
		{"plain", "a/b", covers, "a/b"},
		{"plain", "a/b", misses, "a/bc"},
		{"plain", "a/b", misses, "a"},
		{"plain", "a/b", misses, "a/b/c"},
		{"plain", "a/*", covers, "a/b"},
		{"plain", "a/*", misses, "a/b/c"},
		{"plain", "a/*", misses, "a/"},
		{"plain", "a/order*", covers, "a/order"},
		{"plain", "a/x*y*z", covers, "a/x1y2yz"},
		{"plain", "a/ab*ba", misses, "a/aba"},
		{"plain", "a/**", covers, "a"},
		{"plain", "a/**", covers, "a/b/c"},
		{"plain", "a/**/z", covers, "a/z"},
		{"plain", "a/**/z", covers, "a/z/b/z"},
		{"plain", "a/**/z", misses, "a/z/b"},
		{"plain", "**", covers, "a/b"},
		{"plain", "a/bc", misses, "a/b*"}, // a target's name is never a pattern

		// A set is touched by any overlap, and covered only whole.
		{"plain", "dev/pods", touches, "*/pods"},
		{"plain", "d*/pods", touches, "*/pods"},
		{"plain", "*/pods", covers, "*/pods"},
		{"plain", "dev/jobs", misses, "*/pods"},
		{"plain", "a/b/c", touches, "a/**"},
		{"plain", "a/*/**", touches, "a/**"},
		{"plain", "a/**", covers, "a/b/**"},
		{"plain", "b/**", misses, "a/**"},

		// A guarded name is covered only where it is spelled out.
		{"plain", "*/secrets/**", covers, "dev/!secrets/db"},
		{"plain", "**/secrets/*", covers, "*/!secrets/*"},
		{"plain", "**", touches, "dev/!secrets/db"},
		{"plain", "dev/*/db", touches, "dev/!secrets/db"},
		{"plain", "dev/secret*/db", touches, "dev/!secrets/db"},
		{"plain", "dev/*", touches, "dev/!*"},

		// Loose and Nested widen a deny, never an allow.
		{"plain", "a/b", misses, "A/B"},
		{"plain", "a/b", misses, "a/b/"},
		{"loose", "a/b", touches, "A/B"},
		{"loose", "A/B*", touches, "a/bc"},
		{"loose", "a/b", touches, "a/b/"},
		{"loose", "a/b/", touches, "a/b"},
		{"loose", "a/b/", covers, "a/b/"},
		{"loose", "a/users", touches, "a/u\u017fers"},
		{"loose", "a/keys", touches, "a/\u212aeys"},
		{"loose", "a/" + strings.Repeat("x", 300), touches, "a/" + strings.Repeat("X", 300)},
		{"loose", "a/b", misses, "a/b/c"},
		{"nested", "a/b", touches, "a/b/c/d"},
		{"nested", "a/b", misses, "a"},
		{"both", "a/b/", touches, "a/B"},
		{"both", "a/b/", touches, "a/b/c"},
	} {
		got := misses
		switch touched, covered := relate(t, tt.endpoint, tt.pattern)(target(tt.target)); {
		case touched && covered:
			got = covers
		case touched:
			got = touches
		case covered:
			got = "covers without touching"
		}
		if got != tt.want {
			t.Errorf("%s: %s %s %s, want: %s", tt.endpoint, tt.pattern, got, tt.target, tt.want)
		}
	}
}

func TestManyDoubleStarsDoNotBacktrack(t *testing.T) {
	matches := relate(t, "both", strings.Repeat("**/a/", 29)+"**/b")
	long := strings.Repeat("a/", 5000)
	if touches, _ := matches(target(long + "c")); touches {
		t.Error("touched a path without b")
	}
	if _, covers := matches(target(long + "b")); !covers {
		t.Error("did not cover a path with b")
	}
}

func TestLiteralHoldsAnyCharacters(t *testing.T) {
	syntax := &policy.Syntax{Parse: func(text string) ([]policy.Glob, error) { return []policy.Glob{policy.Literal(text)}, nil }}
	set, diags := policy.Compile([]policy.Endpoint{{Name: "plain", Vocabularies: vocabulary(syntax)}}, []*policy.Rule{rule(t, "allow a; verbs=read; targets=a*")})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	for name, want := range map[string]policy.Verdict{"a*": policy.Allow, "ab": policy.Deny} {
		if got := set.Decide(action("plain", "read "+name)).Verdict; got != want {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func joined(least, most int, parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), least, most), func(parts []string) string { return strings.Join(parts, "/") })
}

var (
	anyEndpoint = rapid.SampledFrom([]string{"plain", "loose", "nested", "both"})
	anyPattern  = rapid.Custom(func(t *rapid.T) string {
		return "/" + joined(1, 3, "a", "b", "A", "a*", "*b", "*", "**").Draw(t, "globs") + rapid.SampledFrom([]string{"", "", "", "/"}).Draw(t, "end")
	})
	anyTarget = rapid.Custom(func(t *rapid.T) string {
		return joined(1, 3, "a", "b", "A", "ab", "*").Draw(t, "names") + rapid.SampledFrom([]string{"", "", "/", "/**"}).Draw(t, "end")
	})
)

// members lists a set's paths, with enough names and depth to tell any two
// generated patterns apart.
func members(set policy.Target) []string {
	names := []string{"a", "b", "A", "c"}
	extend := func(paths []string, names ...string) (longer []string) {
		for _, path := range paths {
			for _, name := range names {
				longer = append(longer, path+"/"+name)
			}
		}
		return longer
	}
	paths := []string{""}
	for _, segment := range set.Segments {
		if segment.Any {
			paths = extend(paths, names...)
		} else {
			paths = extend(paths, segment.Name)
		}
	}
	if set.Open {
		for level, depth := paths, 0; depth < 2; depth++ {
			level = extend(level, names...)
			paths = slices.Concat(paths, level)
		}
		paths = slices.Concat(paths, extend(paths, ""))
	}
	return paths
}

// asRegexps restates a pattern as what an allow covers and what a deny touches.
func asRegexps(endpoint, pattern string) (exact, wide *regexp.Regexp) {
	translate := strings.NewReplacer("/**", "(/[^/]*)*", "/*b", "/[^/]*b", "/a*", "/a[^/]*", "/*", "/[^/]+").Replace
	exact = regexp.MustCompile("^" + translate(pattern) + "$")
	prefix, suffix := "^", "$"
	if endpoint == "loose" || endpoint == "both" {
		prefix, suffix, pattern = "(?i)^", "/?$", strings.TrimSuffix(pattern, "/")
	}
	if endpoint == "nested" || endpoint == "both" {
		pattern += "/**"
	}
	return exact, regexp.MustCompile(prefix + translate(pattern) + suffix)
}

func TestMatchingAgreesWithEnumeration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		endpoint, pattern, set := anyEndpoint.Draw(t, "endpoint"), anyPattern.Draw(t, "pattern"), target(anyTarget.Draw(t, "target"))
		exact, wide := asRegexps(endpoint, pattern)
		paths := members(set)
		some := slices.ContainsFunc(paths, wide.MatchString)
		all := !slices.ContainsFunc(paths, func(path string) bool { return !exact.MatchString(path) })

		// A set may be judged more strictly than its members, never less.
		touches, covers := relate(t, endpoint, pattern)(set)
		if (some && !touches) || (covers && !all) {
			t.Fatalf("touches = %v and covers = %v, but some = %v and all = %v", touches, covers, some, all)
		}
		if len(paths) == 1 && (touches != some || covers != all) {
			t.Fatalf("touches = %v and covers = %v, want %v and %v", touches, covers, some, all)
		}
	})
}

// anyRules draws rules that load, without conditions.
func anyRules(t *rapid.T, endpoint string) (rules []string) {
	for _, name := range []string{"p", "q", "r", "s", "t"} {
		text := rapid.SampledFrom([]string{"allow", "allow", "hold", "deny"}).Draw(t, "verdict") + " " + name +
			"; on=" + endpoint + "; verbs=read; targets=" + strings.Join(rapid.SliceOfN(anyPattern, 1, 2).Draw(t, "targets"), ",")
		if rapid.Bool().Draw(t, "excepts") {
			text += "; except=" + anyPattern.Draw(t, "except")
		}
		if _, diags := tryCompile(t, text); !diags.HasErrors() {
			rules = append(rules, text)
		}
	}
	return rules
}

func TestASetIsJudgedAsStrictlyAsItsStrictestMember(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		endpoint, name := anyEndpoint.Draw(t, "endpoint"), anyTarget.Draw(t, "target")
		set := compile(t, anyRules(t, endpoint)...)
		whole := set.Decide(action(endpoint, "read "+name)).Verdict
		if whole == policy.Deny {
			return
		}
		for _, path := range members(target(name)) {
			if part := set.Decide(action(endpoint, "read "+path[1:])).Verdict; part < whole {
				t.Fatalf("the set gets %v, but %s gets %v", whole, path, part)
			}
		}
	})
}

func TestOrderAndCompanyNeverMatter(t *testing.T) {
	summary := func(f policy.Finding) (names []string) {
		for _, rule := range f.Matched {
			names = append(names, rule.String())
		}
		return names
	}
	rapid.Check(t, func(t *rapid.T) {
		endpoint := anyEndpoint.Draw(t, "endpoint")
		rules, a := anyRules(t, endpoint), action(endpoint, "read "+anyTarget.Draw(t, "target"))
		first := compile(t, rules...).Explain(a)[0]
		second := compile(t, rapid.Permutation(rules).Draw(t, "order")...).Explain(a)[0]
		if first.Verdict != second.Verdict || first.Reason != second.Reason || !slices.Equal(summary(first), summary(second)) {
			t.Fatalf("%+v, and in another order %+v", first, second)
		}
		var alone []string
		for _, rule := range rules {
			alone = append(alone, summary(compile(t, rule).Explain(a)[0])...)
		}
		if !slices.Equal(slices.Sorted(slices.Values(alone)), slices.Sorted(slices.Values(summary(first)))) {
			t.Fatalf("together %v match, and alone %v", summary(first), alone)
		}
	})
}
