package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/wirelatch/wirelatch/policy"
)

// A Question is an action as a person writes it: SQL, a request, a command, or one effect.
type Question struct {
	// Agent and Endpoint may be empty where only one would fit.
	Agent, Endpoint string
	Profiles        []string // as if sealed into the token

	SQL string

	Command string // a program and its arguments, as in a shell

	Request string   // a method, and a URL or path
	Headers []string // each as "Name: value"
	Body    string

	Verb, Target string
	Implied      bool
	Facts        map[string]policy.Value // by name, as in "sql.has_where"
}

// A Test is a question, and the answer that the policy should give.
type Test struct {
	Name string
	At   hcl.Range
	Question

	Verdict string
	Rule    string // if set, the name of the rule that should decide
	Reason  string // if set, a part of the reason that should be given
}

func decodeTest(b *block) {
	b.require("verdict", `"allow", "hold" or "deny"`)
	test := &Test{Name: b.name(), At: b.TypeRange}
	test.Agent, test.Endpoint = b.reference("agent", "agent"), b.reference("endpoint", "endpoint")
	test.Profiles = b.profiles("profiles")
	test.SQL, test.Command = b.text("sql", ""), b.text("command", "")
	test.Request, test.Headers, test.Body = b.text("request", ""), b.strings("headers"), b.text("body", "")
	test.Verb, test.Target, test.Implied, test.Facts = b.text("verb", ""), b.text("target", ""), b.flag("implied"), b.facts("facts")
	test.Verdict = b.oneOf("verdict", "deny", "allow", "hold", "deny")
	test.Rule, test.Reason = b.text("rule", ""), b.text("reason", "")
	b.checkTestForm()
	b.config.Tests = append(b.config.Tests, test)
}

func (b *block) checkTestForm() {
	forms := map[string][]string{"sql": nil, "command": nil, "request": {"headers", "body"}, "verb": {"target", "implied", "facts"}}
	given := 0
	for form, parts := range forms {
		if b.has(form) {
			given++
			continue
		}
		for _, part := range parts {
			if b.has(part) {
				b.fail(b.at(part), "%s goes with %s; add that, or remove this", part, form)
			}
		}
	}
	if given != 1 {
		b.fail(b.TypeRange, `%s needs exactly one of sql = "...", request = "GET /path", command = "..." and verb = "..."`, b)
	}
	if b.has("verb") {
		b.require("target", `"...", as policy explain prints it`)
	}
}

// facts reads { sql.has_where = true }, with or without quotes round the names.
func (b *block) facts(name string) map[string]policy.Value {
	expr := b.expression(name)
	if expr == nil {
		return nil
	}
	return b.fields(expr)
}

func (b *block) fields(expr hcl.Expression) map[string]policy.Value {
	object, ok := expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		b.fail(expr.Range(), "expected names and values, as in { sql.has_where = true }")
		return nil
	}
	fields := map[string]policy.Value{}
	for _, item := range object.Items {
		key := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr).Wrapped
		name := strings.Join(strings.Fields(b.sourceText(key)), "")
		if _, bare := key.(*hclsyntax.ScopeTraversalExpr); !bare {
			name, _ = b.textOf(key)
		}
		if _, twice := fields[name]; twice {
			b.fail(key.Range(), "%s is given twice; remove one", name)
		}
		fields[name] = b.value(item.ValueExpr)
	}
	return fields
}

// value reads literals alone, for the reason that [constant] gives.
func (b *block) value(expr hcl.Expression) policy.Value {
	const expected = "a string, number, bool, null, list or object, written out"
	sign := 1.0
	if negated, ok := expr.(*hclsyntax.UnaryOpExpr); ok && negated.Op == hclsyntax.OpNegate {
		if literal, ok := negated.Val.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.Number {
			sign, expr = -1, literal
		}
	}
	switch expr := expr.(type) {
	case *hclsyntax.ObjectConsExpr:
		return policy.Object(b.fields(expr))
	case *hclsyntax.TupleConsExpr:
		items := make([]policy.Value, len(expr.Exprs))
		for i, item := range expr.Exprs {
			items[i] = b.value(item)
		}
		return policy.List(items...)
	case *hclsyntax.LiteralValueExpr:
		switch expr.Val.Type() {
		case cty.Bool:
			return policy.Bool(expr.Val.True())
		case cty.Number:
			number, _ := expr.Val.AsBigFloat().Float64()
			return policy.Number(sign * number)
		}
		return policy.Value{}
	}
	text, _ := constant[string](b, expr, cty.String, expected)
	return policy.String(text)
}
