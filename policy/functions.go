package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A function can be called from a condition. It takes one or two arguments.
type function struct {
	params []param
	result Type
	run    func(a, b Value) (Value, error)
}

// A param lists the types that an argument may have. None means any.
type param []Type

var functions = map[string]function{
	"startswith":  stringTest(strings.HasPrefix),
	"endswith":    stringTest(strings.HasSuffix),
	"strcontains": stringTest(strings.Contains),
	"matches":     stringTest(nil), // completed once its pattern is known
	"lower":       stringChange(strings.ToLower),
	"upper":       stringChange(strings.ToUpper),
	"contains":    {[]param{{TypeList}, nil}, TypeBool, contains},
	"anytrue":     {[]param{{TypeList}}, TypeBool, func(list, _ Value) (Value, error) { return contains(list, Bool(true)) }},
	"alltrue":     {[]param{{TypeList}}, TypeBool, allTrue},
	"length":      {[]param{{TypeString, TypeList, TypeObject}}, TypeNumber, length},
	"keys":        {[]param{{TypeObject, TypeList}}, TypeList, keys},
	"findstrings": {[]param{nil, {TypeString}}, TypeList, findStrings},
	"tonumber":    {[]param{{TypeString, TypeNumber}}, TypeNumber, toNumber},
	"coalesce":    {[]param{nil, nil}, TypeDynamic, coalesce},
	"join":        {[]param{{TypeString}, {TypeList}}, TypeString, join},
}

func (c *compiler) call(e *hclsyntax.FunctionCallExpr) term {
	f, ok := functions[e.Name]
	switch {
	case !ok:
		return c.fail(e.NameRange, "unknown function %s; %s", e.Name, Suggest(e.Name, slices.Collect(maps.Keys(functions))))
	case len(e.Args) != len(f.params) || e.ExpandFinal:
		return c.fail(e.Range(), "%s takes %d argument(s)", e.Name, len(f.params))
	}
	first, second := c.argument(e.Args[0], f.params[0]), constantTerm(Value{})
	if len(e.Args) == 2 {
		second = c.argument(e.Args[1], f.params[1])
	}
	if e.Name == "contains" && first.constant != nil {
		for _, item := range first.constant.items {
			c.checkComparable(second, constantTerm(item), e.Range())
		}
	}
	if e.Name == "matches" {
		if second.constant == nil {
			return c.fail(e.Args[1].Range(), "the regular expression must be a literal string")
		}
		expression, err := regexp.Compile(second.constant.text)
		if err != nil {
			return c.fail(e.Args[1].Range(), "%v; the syntax is RE2's, with each backslash doubled", err)
		}
		f = stringTest(func(s, _ string) bool { return expression.MatchString(s) })
	}
	return apply2(f.result, first, second, f.run)
}

func (c *compiler) argument(expr hclsyntax.Expression, types param) term {
	switch len(types) {
	case 0:
		return c.compile(expr)
	case 1:
		return c.typed(expr, types[0])
	default:
		return c.among(expr, types...)
	}
}

func stringTest(test func(s, part string) bool) function {
	return function{[]param{{TypeString}, {TypeString}}, TypeBool, func(a, b Value) (Value, error) {
		return Bool(test(a.text, b.text)), nil
	}}
}

func stringChange(change func(string) string) function {
	return function{[]param{{TypeString}}, TypeString, func(a, _ Value) (Value, error) {
		return String(change(a.text)), nil
	}}
}

func contains(list, want Value) (Value, error) {
	for _, item := range list.items {
		if same, err := sameValue(item, want); same || err != nil {
			return Bool(same), err
		}
	}
	return Bool(false), nil
}

func allTrue(list, _ Value) (Value, error) {
	for _, item := range list.items {
		if same, err := sameValue(item, Bool(true)); !same {
			return Bool(false), err
		}
	}
	return Bool(true), nil
}

func length(v, _ Value) (Value, error) {
	switch v.kind {
	case TypeString:
		return Number(float64(utf8.RuneCountInString(v.text))), nil
	case TypeObject:
		return Number(float64(len(v.fields.values))), nil
	case TypeList, TypeDynamic:
		return Number(float64(len(v.items))), nil
	}
	return Value{}, fmt.Errorf("%s has no length", v.kind.withArticle())
}

func keys(v, _ Value) (Value, error) {
	keys, _, err := v.entries()
	return List(keys...), err
}

var decimal = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?$`)

// toNumber takes plain decimals only: servers disagree on 010, 0x10 and 1e3.
func toNumber(v, _ Value) (Value, error) {
	if v.kind == TypeNumber {
		return v, nil
	}
	if !decimal.MatchString(v.text) {
		return Value{}, fmt.Errorf("tonumber was given %s, which is not a plain decimal", v.kind.withArticle())
	}
	n, err := strconv.ParseFloat(v.text, 64)
	return Number(n), err
}

func coalesce(v, fallback Value) (Value, error) {
	if v.isNull() {
		return fallback, nil
	}
	return v, nil
}

func join(separator, list Value) (Value, error) {
	texts := make([]string, len(list.items))
	for i, item := range list.items {
		if item.kind != TypeString {
			return Value{}, fmt.Errorf("join was given %s among its strings", item.kind.withArticle())
		}
		texts[i] = item.text
	}
	return String(strings.Join(texts, separator.text)), nil
}
