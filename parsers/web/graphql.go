package web

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	verbQuery    policy.Verb = "query"
	verbMutation policy.Verb = "mutation"

	maxGraphQLTokens = 20_000
	maxRootSelected  = 2_000 // fields and fragments, in a whole request
	bytesPerToken    = 150
)

// readGraphQL adds an effect for each root field. It reports whether the
// request is one of GraphQL's own.
func readGraphQL(f *facts, reading *Reading) (bool, error) {
	if f.upgrades() { // what is sent over a WebSocket is not seen
		reading.add(policy.Effect{Verb: verbQuery, Target: everyName(), Facts: unseen{f}}, policy.Effect{Verb: verbMutation, Target: everyName(), Facts: unseen{f}})
		return false, nil
	}
	batch, err := graphqlRequests(f.request)
	if err != nil || batch == nil {
		return false, err
	}
	walk := rootWalk{base: f, reading: reading}
	for _, request := range batch {
		if err := walk.document(request); err != nil {
			return false, err
		}
	}
	return f.Method == "GET" || f.Method == "POST", nil
}

// A rootWalk finds the root fields of one HTTP request.
type rootWalk struct {
	base     *facts
	reading  *Reading
	selected int

	fragments map[string]*ast.FragmentDefinition
}

func (w *rootWalk) document(request graphqlRequest) error {
	if err := w.base.body.Reserve(len(request.query) + min(len(request.query), maxGraphQLTokens)*bytesPerToken); err != nil {
		return err
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Name: "query", Input: request.query}, maxGraphQLTokens)
	if err != nil {
		return fmt.Errorf("the GraphQL cannot be read: %.300s", err.Error())
	}
	if len(document.Operations) == 0 {
		return errors.New("the GraphQL document has no operation")
	}
	w.fragments = make(map[string]*ast.FragmentDefinition, len(document.Fragments))
	for _, fragment := range document.Fragments {
		if w.fragments[fragment.Name] != nil {
			return fmt.Errorf("the fragment %.80s is defined twice", fragment.Name)
		}
		w.fragments[fragment.Name] = fragment
	}
	isChosen := func(operation *ast.OperationDefinition) bool { return operation.Name == request.operation }
	choosing := request.operation != "" && slices.ContainsFunc(document.Operations, isChosen)
	variables := lazyVariables(w.base.body, request.variables)
	for _, operation := range document.Operations {
		if choosing && !sameName(operation.Name, request.operation) {
			continue
		}
		scope := rootField{operation: operation, values: lazyValues(operation, variables)}
		if err := w.selections(operation.SelectionSet, scope, map[string]bool{}); err != nil {
			return err
		}
	}
	return nil
}

// selections ignores @skip and @include: a field that might run counts.
func (w *rootWalk) selections(set ast.SelectionSet, scope rootField, spread map[string]bool) error {
	for _, selection := range set {
		if w.selected++; w.selected > maxRootSelected {
			return fmt.Errorf("the request has more than %d root fields and fragments; send fewer at once", maxRootSelected)
		}
		var inner ast.SelectionSet
		switch selection := selection.(type) {
		case *ast.Field:
			if err := checkNames(selection.Name); err != nil {
				return err
			}
			w.field(selection, scope)
		case *ast.InlineFragment:
			inner = selection.SelectionSet
		case *ast.FragmentSpread:
			fragment := w.fragments[selection.Name]
			if fragment == nil {
				return fmt.Errorf("the fragment %.80s is not defined", selection.Name)
			}
			if !spread[selection.Name] {
				spread[selection.Name], inner = true, fragment.SelectionSet
			}
		}
		if err := w.selections(inner, scope, spread); err != nil {
			return err
		}
	}
	return nil
}

func (w *rootWalk) field(field *ast.Field, scope rootField) {
	scope.field = field
	facts := *w.base
	facts.graphql = &scope
	effect := policy.Effect{Verb: verbQuery, Target: policy.Word.Target(field.Name), Facts: &facts}
	switch {
	case field.Name == "__typename": // clients add it unasked
		effect.Implied = true
	case scope.operation.Operation == ast.Mutation:
		effect.Verb = verbMutation
	}
	w.reading.add(effect)
}
