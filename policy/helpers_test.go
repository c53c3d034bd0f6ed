package policy_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/wirelatch/wirelatch/policy"
)

// TestMain seeds the property tests. Pass -rapid.seed to try other cases.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func pathSyntax(loose, nested bool) *policy.Syntax {
	return &policy.Syntax{Loose: loose, Nested: nested, Format: func(t policy.Target) string { return t.Join("/") },
		Parse: func(text string) (globs []policy.Glob, _ error) {
			if !strings.Contains(text, "/") {
				return nil, fmt.Errorf("write %q", "dir/"+text)
			}
			text, slash := strings.CutSuffix(strings.TrimPrefix(text, "/"), "/")
			for part := range strings.SplitSeq(text, "/") {
				glob, err := policy.ParseGlob(part)
				if err != nil {
					return nil, err
				}
				globs = append(globs, glob)
			}
			if slash {
				globs = append(globs, policy.Literal(""))
			}
			return globs, nil
		}}
}

func vocabulary(syntax *policy.Syntax) []*policy.Vocabulary {
	return []*policy.Vocabulary{{
		Name: "test",
		Verbs: []policy.VerbSpec{
			{Verb: "read", Class: policy.Read, Syntax: syntax},
			{Verb: "listen", Class: policy.Read, Syntax: policy.Word},
			{Verb: "write", Class: policy.Write, Syntax: syntax},
			{Verb: "drop", Syntax: syntax},
		},
		Facts: []policy.FactSpec{
			{Name: "x.yes", Type: policy.TypeBool}, {Name: "x.no", Type: policy.TypeBool},
			{Name: "x.n", Type: policy.TypeNumber}, {Name: "x.s", Type: policy.TypeString},
			{Name: "x.list", Type: policy.TypeList}, {Name: "x.map", Type: policy.TypeObject},
			{Name: "x.body"}, {Name: "x.broken", Type: policy.TypeBool}, {Name: "x.mistyped", Type: policy.TypeBool},
		},
	}}
}

var plain = pathSyntax(false, false)

// The first four endpoints differ only in their syntax.
var endpoints = []policy.Endpoint{
	{Name: "plain", Vocabularies: vocabulary(plain)},
	{Name: "loose", Vocabularies: vocabulary(pathSyntax(true, false))},
	{Name: "nested", Vocabularies: vocabulary(pathSyntax(false, true))},
	{Name: "both", Vocabularies: vocabulary(pathSyntax(true, true))},
	{Name: "words", Vocabularies: []*policy.Vocabulary{{Verbs: []policy.VerbSpec{{Verb: "run", Class: policy.Write, Syntax: policy.Word}}}}},
}

type facts map[string]policy.Value

func (f facts) Fact(name string) (policy.Value, error) {
	if v, ok := f[name]; ok {
		return v, nil
	}
	return policy.Value{}, errors.New("it is unreadable")
}

type fields = map[string]policy.Value

var sampleFacts = facts{
	"x.yes": policy.Bool(true), "x.no": policy.Bool(false), "x.n": policy.Number(7), "x.s": policy.String("Café"),
	"x.list": policy.Strings([]string{"a", "b"}), "x.mistyped": policy.String("true"),
	"x.map": policy.CheckedObject(fields{"k": policy.String("v")}, func(key string) (string, error) {
		if key == "twice" {
			return "", errors.New("it is ambiguous")
		}
		return strings.ToLower(key), nil
	}),
	"x.body": policy.Object(fields{
		"force": policy.String("true"), "count": policy.Number(3), "half": policy.Number(0.5), "text": policy.String("12.5"),
		"huge": policy.Number(1e308), "ids": policy.List(policy.Number(1)),
		"items": policy.List(policy.Object(fields{"id": policy.Number(1)}), policy.Object(fields{"id": policy.Number(2)})),
	}),
}

// A fataler is a test, a benchmark or a property.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rule reads "VERDICT NAME; key=a,b; when=EXPRESSION". Its endpoints default to plain.
func rule(t fataler, text string) *policy.Rule {
	t.Helper()
	parts := strings.Split(text, "; ")
	verdict, name, _ := strings.Cut(parts[0], " ")
	r := &policy.Rule{Name: name, Verdict: map[string]policy.Verdict{"allow": policy.Allow, "hold": policy.Hold}[verdict]}
	r.Endpoints = []policy.Located{{Text: "plain"}}
	lists := map[string]*[]policy.Located{"on": &r.Endpoints, "verbs": &r.Verbs, "targets": &r.Targets, "except": &r.Except}
	for _, part := range parts[1:] {
		switch key, value, _ := strings.Cut(part, "="); key {
		case "agents":
			r.Agents = strings.Split(value, ",")
		case "budgeted":
			r.Budget = policy.Budget{Actions: 1, Window: time.Hour}
		case "reason":
			r.Reason = value
		case "when":
			r.When = expression(t, value)
		case "require":
			r.Require, r.RequireText = expression(t, value), value
		default:
			*lists[key] = nil
			for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
				*lists[key] = append(*lists[key], policy.Located{Text: word})
			}
		}
	}
	return r
}

func expression(t fataler, text string) hcl.Expression {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(text), "test.hcl", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatalf("%s: %v", text, diags)
	}
	return expr
}

func tryCompile(t fataler, texts ...string) (*policy.Set, hcl.Diagnostics) {
	t.Helper()
	var rules []*policy.Rule
	for _, text := range texts {
		rules = append(rules, rule(t, text))
	}
	return policy.Compile(endpoints, rules)
}

func compile(t fataler, texts ...string) *policy.Set {
	t.Helper()
	set, diags := tryCompile(t, texts...)
	if diags.HasErrors() {
		t.Fatalf("%q: %v", texts, diags)
	}
	return set
}

// target reads a/b, where * is any name, a last ** is open, and ! guards a name.
func target(text string) policy.Target {
	t := policy.Target{Syntax: plain}
	for part := range strings.SplitSeq(text, "/") {
		name, guarded := strings.CutPrefix(part, "!")
		switch name {
		case "**":
			t.Open = true
		case "*":
			t.Segments = append(t.Segments, policy.Segment{Any: true, Guarded: guarded})
		default:
			t.Segments = append(t.Segments, policy.Segment{Name: name, Guarded: guarded})
		}
	}
	return t
}

// action reads effects written "VERB TARGET", or "~VERB TARGET" if implied.
func action(endpoint string, effects ...string) *policy.Action {
	a := &policy.Action{Agent: "coder", Endpoint: endpoint}
	for _, text := range effects {
		text, implied := strings.CutPrefix(text, "~")
		verb, name, _ := strings.Cut(text, " ")
		a.Effects = append(a.Effects, policy.Effect{Verb: policy.Verb(verb), Target: target(name), Implied: implied, Facts: sampleFacts})
	}
	return a
}

// relate reports whether a deny of the pattern touches the target, and whether
// an allow covers it.
func relate(t fataler, endpoint, pattern string) func(policy.Target) (touches, covers bool) {
	t.Helper()
	scope := "; on=" + endpoint + "; verbs=read; targets=" + pattern
	denies, allows := compile(t, "deny d"+scope), compile(t, "allow a"+scope)
	return func(target policy.Target) (touches, covers bool) {
		a := &policy.Action{Endpoint: endpoint, Effects: []policy.Effect{{Verb: "read", Target: target}}}
		return denies.Decide(a).Rule != nil, allows.Decide(a).Verdict == policy.Allow
	}
}

func wantProblem(t *testing.T, rule, want string) {
	t.Helper()
	set, diags := tryCompile(t, rule)
	if set != nil || !diags.HasErrors() || !strings.Contains(diags[0].Summary, want) {
		t.Errorf("%s\n got: %v\nwant: %s", rule, diags, want)
	}
}
