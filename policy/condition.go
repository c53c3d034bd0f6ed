package policy

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A condition is a compiled when or require.
type condition func(*Action, *Effect) (bool, error)

// An input is what an expression is evaluated against.
type input struct {
	action *Action
	effect *Effect
	locals []Value // the variables of enclosing for expressions
}

// A term is a compiled expression. Unless its type is dynamic, eval returns a
// value of that type.
type term struct {
	typ      Type
	eval     func(input) (Value, error)
	constant *Value
	choices  []string // all that a string can be, where that is known
}

func constantTerm(v Value) term {
	return term{typ: v.kind, eval: func(input) (Value, error) { return v, nil }, constant: &v}
}

// CommonFacts are known for every effect.
var CommonFacts = commonFacts.Specs()

var commonFacts = FactTable[input]{
	{"agent.name", TypeString, "The agent's name.",
		func(in input) (Value, error) { return String(in.action.Agent), nil }},
	{"effect.endpoint", TypeString, "The endpoint's name.",
		func(in input) (Value, error) { return String(in.action.Endpoint), nil }},
	{"effect.verb", TypeString, "The effect's verb, in lower case.",
		func(in input) (Value, error) { return String(string(in.effect.Verb)), nil }},
	{"effect.target", TypeString, "The effect's target, as `policy explain` prints it.",
		func(in input) (Value, error) { return String(in.effect.Target.String()), nil }},
	{"effect.implied", TypeBool, "Whether the effect is implied.",
		func(in input) (Value, error) { return Bool(in.effect.Implied), nil }},
}

// A compiler turns an expression into closures, since HCL's own evaluator is
// hundreds of times slower. After an error it goes on with a null in its place.
type compiler struct {
	endpoints []Endpoint
	locals    []local
	diags     hcl.Diagnostics
}

// A local is a for expression's variable, or the element of a splat.
type local struct {
	name    string
	element *hclsyntax.AnonSymbolExpr
}

func compileCondition(expr hcl.Expression, endpoints []Endpoint) (condition, hcl.Diagnostics) {
	if expr == nil {
		return nil, nil
	}
	c := compiler{endpoints: endpoints}
	t := c.typed(expr, TypeBool)
	return func(a *Action, effect *Effect) (bool, error) {
		v, err := t.eval(input{action: a, effect: effect})
		return v.isTrue(), err
	}, c.diags
}

func (c *compiler) fail(at hcl.Range, format string, args ...any) term {
	c.diags = append(c.diags, ErrorAt(at, format, args...))
	return term{eval: constantTerm(Value{}).eval}
}

// typed compiles an expression that must have the type want. A missing field
// reads as false or as empty, but is neither a number nor a string.
func (c *compiler) typed(expr hcl.Expression, want Type) term {
	t := c.compile(expr)
	if t.typ == want {
		return t
	}
	if t.constant != nil && t.constant.isNull() {
		return c.fail(expr.Range(), "this must be %s, not null; fill it in or remove it", want.withArticle())
	}
	if t.typ != TypeDynamic {
		if t.typ == TypeString && want == TypeBool && t.constant != nil {
			return c.fail(expr.Range(), "this must be a bool, not a string; remove the quotes")
		}
		return c.fail(expr.Range(), "this must be %s, not %s", want.withArticle(), t.typ.withArticle())
	}
	return term{typ: want, eval: func(in input) (Value, error) {
		v, err := t.eval(in)
		switch {
		case err != nil || v.kind == want:
			return v, err
		case v.isNull() && (want == TypeBool || want == TypeList):
			return Value{kind: want}, nil
		}
		return Value{}, fmt.Errorf("found %s where %s is needed", v.kind.withArticle(), want.withArticle())
	}}
}

// among compiles an expression that must have one of the types, where its type
// is known at load.
func (c *compiler) among(expr hcl.Expression, types ...Type) term {
	t := c.compile(expr)
	if t.typ == TypeDynamic || slices.Contains(types, t.typ) {
		return t
	}
	names := make([]string, len(types))
	for i, typ := range types {
		names[i] = typ.withArticle()
	}
	return c.fail(expr.Range(), "this must be %s, not %s", strings.Join(names, " or "), t.typ.withArticle())
}

func (c *compiler) compile(expr hcl.Expression) term {
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return c.compile(e.Expression)
	case *hclsyntax.LiteralValueExpr:
		return c.literal(e.Val, e.Range())
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
		if text, ok := e.(*hclsyntax.TemplateExpr); ok && text.IsStringLiteral() {
			return c.compile(text.Parts[0])
		}
		return c.fail(e.Range(), "a string in a condition cannot contain ${...}; compare the fact itself")
	case *hclsyntax.TupleConsExpr:
		return c.tuple(e)
	case *hclsyntax.ScopeTraversalExpr:
		return c.variable(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return c.traverse(c.compile(e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return c.index(c.compile(e.Collection), c.compile(e.Key), e.Range())
	case *hclsyntax.UnaryOpExpr:
		return c.unary(e)
	case *hclsyntax.BinaryOpExpr:
		return c.binary(e)
	case *hclsyntax.ConditionalExpr:
		return c.conditional(e)
	case *hclsyntax.FunctionCallExpr:
		return c.call(e)
	case *hclsyntax.ForExpr:
		return c.forExpr(e)
	case *hclsyntax.SplatExpr:
		return c.splat(e)
	case *hclsyntax.AnonSymbolExpr:
		return localTerm(slices.Index(c.locals, local{element: e}))
	default:
		return c.fail(expr.Range(), "a condition can use facts, literals, lists, operators, functions and for; not this")
	}
}

func (c *compiler) literal(v cty.Value, at hcl.Range) term {
	switch {
	case v.IsNull():
		return constantTerm(Value{})
	case v.Type() == cty.Bool:
		return constantTerm(Bool(v.True()))
	case v.Type() == cty.String:
		return constantTerm(String(v.AsString()))
	}
	n, _ := v.AsBigFloat().Float64()
	if math.Abs(n) >= MaxExactNumber {
		return c.fail(at, "this number is too large to compare exactly; keep it below %d", MaxExactNumber)
	}
	return constantTerm(Number(n))
}

func localTerm(slot int) term {
	return term{eval: func(in input) (Value, error) { return in.locals[slot], nil }}
}

func (c *compiler) variable(path hcl.Traversal) term {
	for slot, variable := range slices.Backward(c.locals) {
		if variable.name == path.RootName() {
			return c.traverse(localTerm(slot), path[1:])
		}
	}
	name, rest := path.RootName(), path[1:]
	if len(rest) > 0 {
		if attr, ok := rest[0].(hcl.TraverseAttr); ok {
			name, rest = name+"."+attr.Name, rest[1:]
		}
	}
	return c.traverse(c.fact(name, path.SourceRange()), rest)
}

func (c *compiler) fact(name string, at hcl.Range) term {
	known := map[string]Type{}
	for _, fact := range commonFacts {
		if fact.Name == name {
			return term{typ: fact.Type, eval: fact.Read, choices: c.choices(name)}
		}
		known[fact.Name] = fact.Type
	}
	var lacking []string
	for _, endpoint := range c.endpoints {
		has := false
		for _, vocabulary := range endpoint.Vocabularies {
			for _, fact := range vocabulary.Facts {
				known[fact.Name] = fact.Type
				has = has || fact.Name == name
			}
		}
		if !has {
			lacking = append(lacking, endpoint.Name)
		}
	}
	typ, ok := known[name]
	switch {
	case !ok:
		return c.fail(at, "unknown fact %s; %s", name, Suggest(name, slices.Collect(maps.Keys(known))))
	case lacking != nil:
		return c.fail(at, "%s is not a fact of endpoint %s; give that endpoint a rule of its own", name, strings.Join(lacking, ", "))
	}
	return term{typ: typ, eval: func(in input) (Value, error) {
		if in.effect.Facts == nil {
			return Value{}, fmt.Errorf("%s is not known for this action", name)
		}
		v, err := in.effect.Facts.Fact(name)
		if err == nil && typ != TypeDynamic && v.kind != typ {
			err = fmt.Errorf("%s is %s, not %s", name, v.kind.withArticle(), typ.withArticle())
		}
		return v, err
	}}
}

// choices lists the values that a common fact can have on these endpoints.
func (c *compiler) choices(fact string) (values []string) {
	for _, endpoint := range c.endpoints {
		switch fact {
		case "effect.endpoint":
			values = append(values, endpoint.Name)
		case "effect.verb":
			for _, vocabulary := range endpoint.Vocabularies {
				for _, spec := range vocabulary.Verbs {
					values = append(values, string(spec.Verb))
				}
			}
		}
	}
	return values
}
