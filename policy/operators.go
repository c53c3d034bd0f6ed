package policy

import (
	"errors"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func apply1(typ Type, operand term, f func(Value) (Value, error)) term {
	return term{typ: typ, eval: func(in input) (Value, error) {
		v, err := operand.eval(in)
		if err != nil {
			return Value{}, err
		}
		return f(v)
	}}
}

func apply2(typ Type, left, right term, f func(a, b Value) (Value, error)) term {
	return term{typ: typ, eval: func(in input) (Value, error) {
		a, err := left.eval(in)
		if err != nil {
			return Value{}, err
		}
		b, err := right.eval(in)
		if err != nil {
			return Value{}, err
		}
		return f(a, b)
	}}
}

func (c *compiler) unary(e *hclsyntax.UnaryOpExpr) term {
	if e.Op == hclsyntax.OpLogicalNot {
		return apply1(TypeBool, c.typed(e.Val, TypeBool), func(v Value) (Value, error) { return Bool(!v.isTrue()), nil })
	}
	operand := c.typed(e.Val, TypeNumber)
	if operand.constant != nil {
		return constantTerm(Number(-operand.constant.number))
	}
	return apply1(TypeNumber, operand, func(v Value) (Value, error) { return Number(-v.number), nil })
}

var numberOperators = map[*hclsyntax.Operation]func(a, b float64) Value{
	hclsyntax.OpLessThan:           func(a, b float64) Value { return Bool(a < b) },
	hclsyntax.OpLessThanOrEqual:    func(a, b float64) Value { return Bool(a <= b) },
	hclsyntax.OpGreaterThan:        func(a, b float64) Value { return Bool(a > b) },
	hclsyntax.OpGreaterThanOrEqual: func(a, b float64) Value { return Bool(a >= b) },
	hclsyntax.OpAdd:                func(a, b float64) Value { return Number(a + b) },
	hclsyntax.OpSubtract:           func(a, b float64) Value { return Number(a - b) },
	hclsyntax.OpMultiply:           func(a, b float64) Value { return Number(a * b) },
}

func (c *compiler) binary(e *hclsyntax.BinaryOpExpr) term {
	switch e.Op {
	case hclsyntax.OpLogicalAnd:
		return choose(c.typed(e.LHS, TypeBool), c.typed(e.RHS, TypeBool), constantTerm(Bool(false)))
	case hclsyntax.OpLogicalOr:
		return choose(c.typed(e.LHS, TypeBool), constantTerm(Bool(true)), c.typed(e.RHS, TypeBool))
	case hclsyntax.OpEqual, hclsyntax.OpNotEqual:
		return c.equality(e)
	}
	operator, ok := numberOperators[e.Op]
	if !ok {
		return c.fail(e.Range(), "a condition cannot divide; multiply the other side instead")
	}
	return apply2(operator(0, 0).kind, c.typed(e.LHS, TypeNumber), c.typed(e.RHS, TypeNumber), func(a, b Value) (Value, error) {
		v := operator(a.number, b.number)
		if math.IsNaN(v.number) {
			return Value{}, errors.New("a number is too large")
		}
		return v, nil
	})
}

func (c *compiler) equality(e *hclsyntax.BinaryOpExpr) term {
	left, right := c.compile(e.LHS), c.compile(e.RHS)
	c.checkComparable(left, right, e.Range())
	want := e.Op == hclsyntax.OpEqual
	return apply2(TypeBool, left, right, func(a, b Value) (Value, error) {
		equal, err := sameValue(a, b)
		return Bool(equal == want), err
	})
}

// checkComparable reports two terms that could never be equal.
func (c *compiler) checkComparable(a, b term, at hcl.Range) {
	if a.constant != nil {
		a, b = b, a
	}
	switch {
	case a.typ == TypeDynamic || b.typ == TypeDynamic:
	case a.typ != b.typ:
		c.fail(at, "%s never equals %s; check the quotes", a.typ.withArticle(), b.typ.withArticle())
	case a.choices != nil && b.constant != nil && !slices.Contains(a.choices, b.constant.text):
		c.fail(at, "this is never %q; %s", b.constant.text, Suggest(b.constant.text, a.choices))
	}
}

// sameValue refuses to compare across types: a server may well read "true" as
// true, or ["prod"] as "prod", so "not equal" would let the agent round a deny.
func sameValue(a, b Value) (bool, error) {
	if a.kind != b.kind && !a.isNull() && !b.isNull() {
		return false, errors.New(a.kind.withArticle() + " was compared with " + b.kind.withArticle())
	}
	if a.kind != TypeList || b.kind != TypeList || len(a.items) != len(b.items) {
		return a.Equal(b), nil
	}
	for i := range a.items {
		if same, err := sameValue(a.items[i], b.items[i]); !same {
			return false, err
		}
	}
	return true, nil
}

func (c *compiler) conditional(e *hclsyntax.ConditionalExpr) term {
	test, then, otherwise := c.typed(e.Condition, TypeBool), c.compile(e.TrueResult), c.compile(e.FalseResult)
	if then.typ != otherwise.typ && then.typ != TypeDynamic && otherwise.typ != TypeDynamic {
		return c.fail(e.Range(), "one branch is %s and the other %s; give both the same type", then.typ.withArticle(), otherwise.typ.withArticle())
	}
	return choose(test, then, otherwise)
}

// choose evaluates only the branch that test selects.
func choose(test, then, otherwise term) term {
	typ := then.typ
	if otherwise.typ != typ {
		typ = TypeDynamic
	}
	return term{typ: typ, eval: func(in input) (Value, error) {
		v, err := test.eval(in)
		switch {
		case err != nil:
			return Value{}, err
		case v.isTrue():
			return then.eval(in)
		default:
			return otherwise.eval(in)
		}
	}}
}
