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
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

const forms = `write SQL, "$ COMMAND", "read ENDPOINT/path", "METHOD /path" or "METHOD https://host/path"`

// A Reader reads actions offline. It is not safe for concurrent use.
type Reader struct {
	// ReadFile finds snapshots. It returns [fs.ErrNotExist] where there is none.
	ReadFile func(path string) ([]byte, error)

	config    *config.Config
	parser    *sql.Parser
	databases map[string]*database // by endpoint
}

// NewReader returns a Reader for the configuration's endpoints.
func NewReader(cfg *config.Config) *Reader {
	return &Reader{ReadFile: readSnapshot, config: cfg, parser: sql.NewParser(), databases: map[string]*database{}}
}

// A Reading is an action, ready for [policy.Set.Decide].
type Reading struct {
	Action policy.Action

	// Snapshot is the file that SQL was resolved against. Without one, Caveat says so.
	Snapshot, Caveat string

	unparsed bool // the text is no SQL at all
	facts    *givenFacts
}

// Read returns a question's action. One that the gateway would refuse as
// unreadable has a Problem; an error means that the question is unclear.
func (r *Reader) Read(q config.Question) (reading *Reading, err error) {
	if q.Agent, err = choose("agent", q.Agent, slices.Sorted(maps.Keys(r.config.Agents))); err != nil {
		return nil, err
	}
	if q.Endpoint != "" {
		if _, err := choose("endpoint", q.Endpoint, slices.Collect(maps.Keys(r.config.Endpoints))); err != nil {
			return nil, err
		}
	}
	if err := r.config.CheckProfiles(q.Profiles); err != nil {
		return nil, err
	}
	switch {
	case q.SQL != "":
		reading, err = r.readSQL(q)
	case q.Request != "":
		reading = &Reading{}
		reading.Action, err = readRequest(r.config, q)
	case q.Command != "":
		reading, err = r.readCommand(q)
	case q.Verb != "":
		reading, err = r.readEffect(q)
	default:
		err = errors.New(forms)
	}
	if err != nil {
		return nil, err
	}
	reading.Action.Agent, reading.Action.Profiles = q.Agent, q.Profiles
	return reading, nil
}

// Explain completes a question with an action that is SQL, a command, or a method and a
// URL or path, and returns the verdict on it.
func Explain(cfg *config.Config, q config.Question, action string) (*Explanation, error) {
	action = strings.TrimSpace(strings.TrimPrefix(action, "\ufeff"))
	isFileCall, err := asFileCall(cfg, &q, action)
	if err != nil {
		return nil, err
	}
	switch command, isCommand := asCommand(cfg, q, action); {
	case isFileCall:
	case isCommand:
		q.Command = command
	case requestLine().MatchString(action) && !sqlComment().MatchString(action):
		q.Request = action
	default:
		q.SQL = action
	}
	reading, err := NewReader(cfg).Read(q)
	if err != nil {
		return nil, err
	}
	return newExplanation(cfg, reading), nil
}

// endpointFor returns the question's endpoint, which must be one that takes
// this form of action.
func endpointFor(cfg *config.Config, q config.Question, form string, takes func(*config.Endpoint) bool) (*config.Endpoint, error) {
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

// An ambiguity is a question that leaves out its agent or endpoint where several would fit.
type ambiguity struct{ what, choices string }

func (a ambiguity) Error() string {
	return fmt.Sprintf("say which %s with --%[1]s; %s", a.what, a.choices)
}

// choose checks a name, or supplies the only one that it could be.
func choose(what, given string, names []string) (string, error) {
	switch {
	case given == "" && len(names) == 1:
		return names[0], nil
	case given == "":
		return "", ambiguity{what, policy.Suggest("", names)}
	case !slices.Contains(names, given):
		return "", fmt.Errorf("unknown %s %q; %s", what, given, policy.Suggest(given, names))
	}
	return given, nil
}
