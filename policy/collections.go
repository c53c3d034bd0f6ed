package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func (c *compiler) tuple(e *hclsyntax.TupleConsExpr) term {
	terms := make([]term, len(e.Exprs))
	for i, expr := range e.Exprs {
		terms[i] = c.compile(expr)
	}
	list := term{typ: TypeList, eval: func(in input) (_ Value, err error) {
		items := make([]Value, len(terms))
		for i, t := range terms {
			if items[i], err = t.eval(in); err != nil {
				return Value{}, err
			}
		}
		return List(items...), nil
	}}
	if slices.ContainsFunc(terms, func(t term) bool { return t.constant == nil }) {
		return list
	}
	v, _ := list.eval(input{}) // constants cannot fail
	return constantTerm(v)
}

func (c *compiler) traverse(t term, steps hcl.Traversal) term {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			t = c.index(t, constantTerm(String(step.Name)), step.SrcRange)
		case hcl.TraverseIndex:
			t = c.index(t, c.literal(step.Key, step.SrcRange), step.SrcRange)
		default:
			t = c.fail(step.SourceRange(), "write [*] to reach every element")
		}
	}
	return t
}

func (c *compiler) index(collection, key term, at hcl.Range) term {
	switch typ := collection.typ; {
	case typ != TypeDynamic && typ != TypeList && typ != TypeObject:
		return c.fail(at, "%s has no fields or elements", typ.withArticle())
	case key.typ == TypeDynamic:
	case key.typ == TypeString && typ != TypeList, key.typ == TypeNumber && typ != TypeObject:
	default:
		return c.fail(at, "a list is indexed by a number, and an object by a string")
	}
	return apply2(TypeDynamic, collection, key, Value.element)
}

// element reads a field or item. One that is missing is null, and so is
// everything below it.
func (v Value) element(key Value) (_ Value, err error) {
	switch {
	case v.isNull():
		return Value{}, nil
	case v.kind == TypeObject && key.kind == TypeString:
		if v.fields.check != nil {
			key.text, err = v.fields.check(key.text)
		}
		return v.fields.values[key.text], err
	case v.kind == TypeList && key.kind == TypeNumber:
		if key.number != math.Trunc(key.number) {
			return Value{}, errors.New("a list's index must be a whole number")
		}
		if key.number < 0 || key.number >= float64(len(v.items)) {
			return Value{}, nil
		}
		return v.items[int(key.number)], nil
	}
	return Value{}, fmt.Errorf("%s cannot be indexed by %s", v.kind.withArticle(), key.kind.withArticle())
}

// entries lists a collection's keys and values, an object's in key order.
func (v Value) entries() (keys, values []Value, err error) {
	switch v.kind {
	case TypeDynamic, TypeList:
		for i := range v.items {
			keys = append(keys, Number(float64(i)))
		}
		return keys, v.items, nil
	case TypeObject:
		for _, key := range slices.Sorted(maps.Keys(v.fields.values)) {
			keys, values = append(keys, String(key)), append(values, v.fields.values[key])
		}
		return keys, values, nil
	}
	return nil, nil, fmt.Errorf("%s has no elements", v.kind.withArticle())
}

func (c *compiler) forExpr(e *hclsyntax.ForExpr) term {
	if e.KeyExpr != nil {
		return c.fail(e.Range(), "write [for ...], which makes a list")
	}
	return c.each(c.among(e.CollExpr, TypeList, TypeObject), local{name: e.KeyVar}, local{name: e.ValVar}, e.ValExpr, e.CondExpr)
}

func (c *compiler) splat(e *hclsyntax.SplatExpr) term {
	return c.each(c.typed(e.Source, TypeList), local{}, local{element: e.Item}, e.Each, nil)
}

// each lists the body's value for every element that passes the filter.
func (c *compiler) each(collection term, key, value local, body, filter hclsyntax.Expression) term {
	slot := len(c.locals)
	c.locals = append(c.locals, key, value)
	result, keep := c.compile(body), constantTerm(Bool(true))
	if filter != nil {
		keep = c.typed(filter, TypeBool)
	}
	c.locals = c.locals[:slot]

	return term{typ: TypeList, eval: func(in input) (Value, error) {
		v, err := collection.eval(in)
		if err != nil {
			return Value{}, err
		}
		keys, values, err := v.entries()
		if err != nil {
			return Value{}, err
		}
		var items []Value
		for i := range values {
			in.locals = append(in.locals[:slot], keys[i], values[i])
			if v, err = keep.eval(in); err == nil && v.isTrue() {
				v, err = result.eval(in)
				items = append(items, v)
			}
			if err != nil {
				return Value{}, err
			}
		}
		return List(items...), nil
	}}
}
