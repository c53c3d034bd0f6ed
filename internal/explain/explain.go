// Package explain judges an action without running it, through the same parsers
// and rules as live traffic. It reads no secret and opens no connection.
package explain

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

const forms = `write SQL, "METHOD /path" or "METHOD https://host/path"`

// A Question is an action as a person writes it.
type Question struct {
	// Agent and Endpoint may be empty where only one would fit.
	Agent, Endpoint string

	// Action is SQL, or a method and a URL or path.
	Action string

	Headers []string // each as "Name: value"
	Body    string
}

// Explain returns the verdict on a question. An action that the gateway would
// refuse as unreadable is a denial; an error means that the question is unclear.
func Explain(cfg *config.Config, q Question) (_ *Explanation, err error) {
	if q.Action = strings.TrimSpace(strings.TrimPrefix(q.Action, "\ufeff")); q.Action == "" {
		return nil, errors.New(forms)
	}
	if q.Agent, err = choose("agent", q.Agent, slices.Sorted(maps.Keys(cfg.Agents))); err != nil {
		return nil, err
	}
	if q.Endpoint != "" {
		if _, err := choose("endpoint", q.Endpoint, slices.Collect(maps.Keys(cfg.Endpoints))); err != nil {
			return nil, err
		}
	}
	read, caveat := readSQL, withoutCatalog
	if requestLine.MatchString(q.Action) && !sqlComment.MatchString(q.Action) {
		read, caveat = readRequest, ""
	}
	action, err := read(cfg, q)
	if err != nil {
		return nil, err
	}
	return newExplanation(cfg.Policy, &action, caveat), nil
}

// endpointFor returns the question's endpoint, which must be one that takes
// this form of action.
func endpointFor(cfg *config.Config, q Question, form string, takes func(*config.Endpoint) bool) (*config.Endpoint, error) {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(cfg.Endpoints)), func(name string) bool { return !takes(cfg.Endpoints[name]) })
	switch {
	case q.Endpoint != "" && !slices.Contains(names, q.Endpoint):
		return nil, fmt.Errorf("the action reads as %s, which endpoint %q does not take; %s", form, q.Endpoint, forms)
	case len(names) == 0:
		return nil, fmt.Errorf("the action reads as %s, which no endpoint takes; %s", form, forms)
	}
	name, err := choose("endpoint", q.Endpoint, names)
	return cfg.Endpoints[name], err
}

// choose checks the value of a flag, or supplies the only one that it could have.
func choose(flag, given string, names []string) (string, error) {
	switch {
	case given == "" && len(names) == 1:
		return names[0], nil
	case given == "":
		return "", fmt.Errorf("say which %s with --%s; %s", flag, flag, policy.Suggest("", names))
	case !slices.Contains(names, given):
		return "", fmt.Errorf("unknown %s %q; %s", flag, given, policy.Suggest(given, names))
	}
	return given, nil
}
