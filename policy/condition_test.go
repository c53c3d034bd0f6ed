package policy_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"pgregory.net/rapid"

	"github.com/wirelatch/wirelatch/policy"
)

func evaluate(t fataler, condition string) policy.Decision {
	t.Helper()
	return compile(t, "allow a; verbs=read; when="+condition).Decide(action("plain", "read a/b"))
}

func TestConditionsThatHold(t *testing.T) {
	for _, condition := range []string{
		`true`, `x.yes`, `!x.no`, `x.yes && !x.no`, `x.no || x.yes`, `x.no ? false : true`,
		`agent.name == "coder"`, `effect.endpoint == "plain"`, `effect.verb == "read"`, `effect.target == "a/b"`, `!effect.implied`,
		`x.n > 6 && x.n >= 7 && x.n < 7.5 && x.n <= 7 && x.n != 8`, `-x.n + 2 * 4 - 1 == 0`, `contains([-7, 1], -x.n)`,
		`x.s != "café"`, `"$${a}" == join("", ["$", "{a}"])`, `x.s != ""`,
		`x.list == ["a", "b"]`, `x.list != ["a"]`, `x.list != ["a", "c"]`, `[x.n] == [7]`, `x.list[1] == "b"`, `x.list[x.n - 7] == "a"`,
		`x.map.k == "v"`, `x.map["K"] == "v"`, `x.body.items[0].id == 1`, `(x.body).count == 3`, `x.body.items[0] != x.body.items[1]`,

		// Functions.
		`startswith(x.s, "Ca")`, `!startswith(x.s, "ca")`, `endswith(x.s, "fé")`, `strcontains(x.s, "af")`,
		`matches(x.s, "af")`, `!matches(x.s, "^af")`, `lower(x.s) == "café"`, `upper(x.s) == "CAFÉ"`,
		`contains(x.list, "b")`, `!contains(x.list, "c")`, `contains(["read", "write"], effect.verb)`,
		`anytrue([x.no, x.yes])`, `!anytrue([])`, `alltrue([])`, `!alltrue([x.yes, x.no])`,
		`length(x.s) == 4`, `length(x.list) == 2`, `length(x.map) == 1`, `keys(x.map) == ["k"]`,
		`tonumber(x.body.text) == 12.5`, `tonumber("-3") == -3`, `tonumber(x.n) == 7`,
		`coalesce(x.body.count, 9) == 3`, `join("-", x.list) == "a-b"`,
		`findstrings(x.body, "text") == ["12.5"]`, `findstrings([[x.map], x.map], "K") == ["v", "v"]`,
		`findstrings(x.body, "items.id") == []`, `findstrings(x.map, "a.k") == []`, `findstrings(x.body.gone, "k") == []`,

		// Loops.
		`x.body.items[*].id == [1, 2]`, `x.body.items.*.id == [1, 2]`,
		`[for s in x.list : upper(s) if s != "a"] == ["B"]`, `[for i, s in x.list : i] == [0, 1]`,
		`[for k, v in x.map : [k, v]] == [["k", "v"]]`, `[for x in x.list : x] == ["a", "b"]`,
		`[for a in x.list : [for b in x.list : join("", [b, a])]] == [["aa", "ba"], ["ab", "bb"]]`,

		// What is missing is null: false, empty, and equal only to null.
		`x.body.gone == null`, `x.body.gone.deeper[3] == null`, `x.list[2] == null`, `x.list[-1] == null`, `x.body.gone != "a"`,
		`!x.body.gone`, `!contains(x.body.gone, 1)`, `length(x.body.gone) == 0`, `keys(x.body.gone) == []`,
		`x.body.gone[*].id == []`, `!alltrue([x.body.gone])`, `coalesce(x.body.gone, 9) == 9`, `(x.yes ? null : 1) == null`,

		// Only the side that is needed is evaluated.
		`x.yes || x.broken`, `!(x.no && x.broken)`, `x.yes ? true : x.broken`,
	} {
		if d := evaluate(t, condition); d.Verdict != policy.Allow {
			t.Errorf("%s: %s", condition, d.Reason)
		}
		if d := evaluate(t, "!("+condition+")"); d.Verdict != policy.Deny || d.Rule != nil {
			t.Errorf("!(%s): %s: %s", condition, outcome(d), d.Reason)
		}
	}
}

func TestConditionsThatFailDeny(t *testing.T) {
	for _, tt := range [][2]string{
		{`x.broken`, "it is unreadable"},
		{`x.broken || true`, "it is unreadable"},
		{`x.mistyped`, "x.mistyped is a string, not a bool"},
		{`x.map.twice == "a"`, "it is ambiguous"},
		{`x.body.force`, "found a string where a bool is needed"},
		{`x.body.force == true`, "a string was compared with a bool"},
		{`x.body.ids == 1`, "a list was compared with a number"},
		{`x.body.ids == ["1"]`, "a number was compared with a string"},
		{`contains(x.body.ids, "1")`, "a number was compared with a string"},
		{`anytrue([x.body.force])`, "a string was compared with a bool"},
		{`alltrue([x.body.force])`, "a string was compared with a bool"},
		{`x.body.gone < 10`, "found null where a number is needed"},
		{`startswith(x.body.gone, "a")`, "found null where a string is needed"},
		{`x.body.force.deeper == 1`, "a string cannot be indexed by a string"},
		{`x.list[x.body.half] == "a"`, "whole number"},
		{`length(x.body.count) == 0`, "a number has no length"},
		{`anytrue([for v in x.body.force : true])`, "a string has no elements"},
		{`anytrue([for v in x.list : true if x.broken])`, "it is unreadable"},
		{`x.body[*].id == []`, "found an object where a list is needed"},
		{`join("", x.body.ids) == ""`, "a number among its strings"},
		{`tonumber("010") == 10`, "not a plain decimal"},
		{`tonumber("1e3") == 1000`, "not a plain decimal"},
		{`tonumber(x.body.gone) == 0`, "not a plain decimal"},
		{`x.body.huge * 10 - x.body.huge * 10 > 0`, "too large"},
	} {
		for _, condition := range []string{tt[0], "!(" + tt[0] + ")"} {
			if d := evaluate(t, condition); outcome(d) != "deny by a" || !strings.Contains(d.Reason, tt[1]) {
				t.Errorf("%s\n got: %s: %s\nwant: %s", condition, outcome(d), d.Reason, tt[1])
			}
		}
	}
}

func TestConditionsThatDoNotLoad(t *testing.T) {
	for _, tt := range [][2]string{
		{`x.yess`, "unknown fact x.yess; did you mean x.yes?"},
		{`nothing`, "unknown fact nothing; choose from agent.name, "},
		{`"x.yes"`, "remove the quotes"},
		{`x.n`, "this must be a bool, not a number"},
		{`x.yes && x.s`, "this must be a bool, not a string"},
		{`x.s > 1`, "this must be a number, not a string"},
		{`x.n == "7"`, "a number never equals a string"},
		{`contains(["7"], x.n)`, "a number never equals a string"},
		{`effect.verb == "WRITE"`, `this is never "WRITE"; did you mean write?`},
		{`contains(["read", "dorp"], effect.verb)`, "did you mean drop?"},
		{`"loose" == effect.endpoint`, `this is never "loose"`},
		{`(x.yes ? 1 : "a") == 1`, "give both the same type"},
		{`x.n / 2 > 1`, "cannot divide"},
		{`x.n % 2 == 1`, "cannot divide"},
		{`x.n == 9007199254740992`, "too large to compare exactly"},
		{`x.n < 1e999999999`, "too large to compare exactly"},
		{`x.s == "${x.s}"`, "cannot contain ${...}"},
		{`x.s == "a${1e999999999}"`, "cannot contain ${...}"},
		{`x.s == "%{for a in [1]}a%{endfor}"`, "cannot contain ${...}"},
		{`x.body == {a = 1}`, "not this"},
		{`length({for a in x.list : a => a}) > 0`, "write [for ...]"},
		{`anytrue([for a in x.s : true])`, "this must be a list or an object, not a string"},
		{`anytrue([for a in x.list : true]) && a == 1`, "unknown fact a"},
		{`x.s.length > 1`, "a string has no fields"},
		{`x.list.first == "a"`, "a list is indexed by a number"},
		{`x.map[0] == "a"`, "an object by a string"},
		{`startwith(x.s, "a")`, "did you mean startswith?"},
		{`lower() == ""`, "lower takes 1 argument"},
		{`lower(x.list...) == ""`, "lower takes 1 argument"},
		{`contains(x.s, "a")`, "this must be a list, not a string"},
		{`length(x.n) > 1`, "not a number"},
		{`tonumber(x.yes) > 1`, "not a bool"},
		{`keys(x.s) == []`, "not a string"},
		{`matches(x.s, x.s)`, "must be a literal string"},
		{`matches(x.s, "(")`, "missing closing )"},
	} {
		wantProblem(t, "deny d; when="+tt[0], tt[1])
	}
	wantProblem(t, "allow a; verbs=read; require=x.n", "this must be a bool")
	wantProblem(t, "deny d; on=plain,words; when=x.yes", "x.yes is not a fact of endpoint words")
}

// forms are the well-typed expressions of each type, simplest first. $B, $N,
// $S and $L stand for a bool, a number, a string and a list of strings.
var forms = map[rune][]string{
	'B': {`x.yes`, `x.no`, `true`, `!$B`, `($B && $B)`, `($B || $B && $B)`, `($B ? $B : $B)`, `($N < $N)`, `($N <= $N)`, `($N > $N)`, `($N >= $N)`,
		`($N == $N)`, `($S != $S)`, `($B == $B)`, `contains($L, $S)`, `contains([for v in $L : v == $S], true)`},
	'N': {`x.n`, `2`, `0.5`, `-$N`, `($N + $N * $N)`, `($N - $N - $N)`, `($B ? $N : $N)`, `length($L)`, `[$N, $N][1]`, `length([for v in $L : v if $B])`},
	'S': {`x.s`, `"a"`, `"CAFÉ"`, `lower($S)`, `upper($S)`, `($B ? $S : $S)`, `join($S, $L)`, `x.list[1]`},
	'L': {`x.list`, `["a"]`, `keys(x.map)`, `[$S, $S]`, `[for v in $L : upper(v)]`, `[for k, v in x.map : k]`},
}

func anyExpression(t *rapid.T, typ rune, depth int) string {
	choices := forms[typ]
	if depth == 0 {
		choices = choices[:3]
	}
	var text strings.Builder
	parts := strings.Split(rapid.SampledFrom(choices).Draw(t, "form"), "$")
	text.WriteString(parts[0])
	for _, part := range parts[1:] {
		text.WriteString(anyExpression(t, rune(part[0]), depth-1) + part[1:])
	}
	return text.String()
}

func TestConditionsAgreeWithHCL(t *testing.T) {
	scope := &hcl.EvalContext{
		Variables: map[string]cty.Value{"x": cty.ObjectVal(map[string]cty.Value{
			"yes": cty.True, "no": cty.False, "n": cty.NumberIntVal(7), "s": cty.StringVal("Café"),
			"list": cty.ListVal([]cty.Value{cty.StringVal("a"), cty.StringVal("b")}),
			"map":  cty.MapVal(map[string]cty.Value{"k": cty.StringVal("v")}),
		})},
		Functions: map[string]function.Function{
			"contains": stdlib.ContainsFunc, "length": stdlib.LengthFunc, "lower": stdlib.LowerFunc,
			"upper": stdlib.UpperFunc, "join": stdlib.JoinFunc, "keys": stdlib.KeysFunc,
		},
	}
	rapid.Check(t, func(t *rapid.T) {
		condition := anyExpression(t, 'B', 3)
		want, diags := expression(t, condition).Value(scope)
		if diags.HasErrors() {
			t.Fatalf("%s: %v", condition, diags)
		}
		if d := evaluate(t, condition); outcome(d) != map[bool]string{true: "allow by a", false: "deny"}[want.True()] {
			t.Fatalf("%s: %s (%s), but HCL says %v", condition, outcome(d), d.Reason, want.True())
		}
	})
}
