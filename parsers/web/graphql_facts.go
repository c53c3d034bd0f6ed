package web

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/wirelatch/wirelatch/policy"
)

// A rootField is one field at the top of an operation.
type rootField struct {
	field     *ast.Field
	operation *ast.OperationDefinition
	values    func() (graphqlValues, error)
}

func graphqlPart(f *facts) *rootField { return f.graphql }

var graphqlFacts = policy.FactTable[*facts]{
	textFact("graphql.field", "The root field's name, whatever its alias.", graphqlPart, func(r *rootField) string { return r.field.Name }),
	textFact("graphql.operation", "The operation's name, which the agent chooses.", graphqlPart, func(r *rootField) string { return r.operation.Name }),
	valueFact("graphql.arguments", "The root field's arguments, with variables filled in.", graphqlPart, (*rootField).arguments),
}

// unseen are the facts of messages that will be sent over an upgraded connection.
type unseen struct{ http *facts }

func (u unseen) Fact(name string) (policy.Value, error) {
	if !strings.HasPrefix(name, "http.") {
		return policy.Value{}, fmt.Errorf("%s is not known in advance of a WebSocket's messages", name)
	}
	return u.http.Fact(name)
}

func lazyVariables(body Body, data jsontext.Value) func() (map[string]policy.Value, error) {
	return sync.OnceValues(func() (map[string]policy.Value, error) {
		if data == nil {
			return nil, nil
		}
		if err := reserveParsed(body, data); err != nil {
			return nil, err
		}
		reader := newJSONReader(data)
		if opening, err := reader.ReadToken(); err != nil || opening.Kind() != '{' {
			return nil, errors.New("the GraphQL variables must be a JSON object")
		}
		fields, err := reader.fields()
		if err == nil {
			err = reader.end()
		}
		if err != nil {
			return nil, errJSON(err)
		}
		return fields, nil
	})
}

func (r *rootField) arguments() (policy.Value, error) {
	members := make(ast.ChildValueList, len(r.field.Arguments))
	for i, argument := range r.field.Arguments {
		members[i] = &ast.ChildValue{Name: argument.Name, Value: argument.Value}
	}
	if len(members) == 0 {
		return policy.Object(nil), nil
	}
	values, err := r.values()
	if err != nil {
		return policy.Value{}, err
	}
	return values.object(members)
}

func lazyValues(operation *ast.OperationDefinition, variables func() (map[string]policy.Value, error)) func() (graphqlValues, error) {
	return sync.OnceValues(func() (values graphqlValues, err error) {
		if values.given, err = variables(); err != nil {
			return values, err
		}
		values.defaults = map[string]policy.Value{}
		for _, definition := range operation.VariableDefinitions {
			if _, twice := values.defaults[definition.Variable]; twice {
				return values, errRepeated("$" + definition.Variable)
			}
			if values.defaults[definition.Variable], err = values.of(definition.DefaultValue); err != nil {
				return values, err
			}
		}
		return values, nil
	})
}

// graphqlValues turns the literals of one operation into values for rules.
type graphqlValues struct {
	given, defaults map[string]policy.Value
}

func (g graphqlValues) of(v *ast.Value) (_ policy.Value, err error) {
	if v == nil {
		return policy.Value{}, nil
	}
	switch v.Kind {
	case ast.Variable:
		if value, ok := g.given[v.Raw]; ok {
			return value, nil
		}
		return g.defaults[v.Raw], nil
	case ast.IntValue, ast.FloatValue:
		return number(v.Raw)
	case ast.BooleanValue:
		return policy.Bool(v.Raw == "true"), nil
	case ast.NullValue:
		return policy.Value{}, nil
	case ast.ObjectValue:
		return g.object(v.Children)
	case ast.ListValue:
		items := make([]policy.Value, len(v.Children))
		for i, child := range v.Children {
			if items[i], err = g.of(child.Value); err != nil {
				return policy.Value{}, err
			}
		}
		return policy.List(items...), nil
	default:
		return policy.String(v.Raw), nil
	}
}

func (g graphqlValues) object(members ast.ChildValueList) (_ policy.Value, err error) {
	fields := make(map[string]policy.Value, len(members))
	for _, member := range members {
		if _, twice := fields[member.Name]; twice {
			return policy.Value{}, errRepeated(member.Name)
		}
		if fields[member.Name], err = g.of(member.Value); err != nil {
			return policy.Value{}, err
		}
	}
	return looseObject(fields, nil), nil
}
