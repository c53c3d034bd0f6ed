package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// A Kind says which fields of a [Record] are in use.
type Kind string

// The kinds of record.
const (
	KindDecision Kind = "decision"
	KindOutcome  Kind = "outcome"
	KindEvent    Kind = "event"
	KindHeader   Kind = "header" // begins each file; readers leave it out
)

// A Record is one line of the log.
type Record struct {
	ID   ID        `json:"id"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`

	// A decision.
	Verdict        string   `json:"verdict,omitempty"`
	Agent          string   `json:"agent,omitempty"`
	Endpoint       string   `json:"endpoint,omitempty"`
	Protocol       string   `json:"protocol,omitempty"`
	Client         string   `json:"client,omitempty"`
	TokenID        string   `json:"token,omitempty"`
	Text           string   `json:"text,omitempty"`
	TextCut        *Cut     `json:"text_cut,omitempty"`
	Params         []string `json:"params,omitempty"`
	ParamsCut      *Cut     `json:"params_cut,omitempty"`
	Effects        []Effect `json:"effects,omitempty"`
	EffectsOmitted int      `json:"effects_omitted,omitempty"`
	Effect         *Effect  `json:"effect,omitempty"` // the one that decided
	Rule           string   `json:"rule,omitempty"`
	RuleType       string   `json:"rule_type,omitempty"` // where it differs from Verdict
	Reason         string   `json:"reason,omitempty"`
	HoldID         string   `json:"hold,omitempty"`
	AnsweredBy     string   `json:"answered_by,omitempty"`
	Note           string   `json:"note,omitempty"`
	Trace          string   `json:"trace,omitempty"` // the traceparent that the agent sent

	// An outcome.
	Of     ID     `json:"of,omitempty"` // its decision
	Micros int64  `json:"micros,omitempty"`
	Rows   int64  `json:"rows,omitempty"`
	Status string `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`

	Changed    int64 `json:"changed,omitempty"`
	RolledBack int64 `json:"rolled_back,omitempty"`

	// An event.
	Event   string `json:"event,omitempty"`
	Subject string `json:"subject,omitempty"`
	Detail  string `json:"detail,omitempty"`

	// A header.
	Version  int    `json:"version,omitempty"`
	Previous string `json:"previous,omitempty"` // the hash before this record's
	Follows  *Link  `json:"follows,omitempty"`
	Signed   bool   `json:"signed,omitempty"` // the chain has a checkpoint

	Hash string `json:"hash"`

	// JSON is the line as stored, without its newline. Unlike what
	// encoding/json would make of the record, it is safe on a terminal.
	JSON string `json:"-"`
}

// An Effect is a [policy.Effect] as recorded.
type Effect struct {
	Verb    string `json:"verb"`
	Target  string `json:"target,omitempty"`
	Implied bool   `json:"implied,omitempty"`
}

func (e Effect) String() string { return strings.TrimSuffix(e.Verb+" "+e.Target, " ") }

// A Cut describes the whole of something that was recorded only in part.
type Cut struct {
	SHA256 string `json:"sha256"` // in hex; of parameters, each after its length and a colon
	Bytes  int64  `json:"bytes,omitempty"`
	Count  int    `json:"count,omitempty"` // of parameters
}

// A Link names the newest record in the folder when a chain began.
type Link struct {
	File string `json:"file"`
	ID   ID     `json:"id"`
	Hash string `json:"hash"`
}

// lenient leaves it to the hash to notice an edit that is still JSON.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Parse reads one line of the log.
func Parse(line []byte) (Record, error) {
	var r Record
	if err := r.decode(line); err != nil {
		return Record{}, err
	}
	r.JSON = strings.TrimSpace(string(line))
	return r, nil
}

func (r *Record) decode(line []byte) error {
	*r = Record{}
	err := json.Unmarshal(line, r, lenient)
	switch {
	case r.Version > formatVersion:
		return fmt.Errorf("the file has format version %d; read it with a newer wirelatch", r.Version)
	case bytes.HasPrefix(line, []byte("\ufeff")):
		return errors.New("an editor has added a byte order mark")
	case err != nil:
		return fmt.Errorf("not an audit record: %s", plaintext.Line(prefix(err.Error(), maxNameBytes)))
	case r.ID == "" || r.Kind == "" || r.Hash == "":
		return errors.New("not an audit record: it lacks an id, a kind or a hash")
	}
	return nil
}

// Instant reports whether a decision is all there is to its action. A command
// that the exec gate lets start at once gets no outcome.
func (r Record) Instant() bool { return r.Protocol == "exec" && r.HoldID == "" }

// PlainEffect words the effect that decided, if any, for a person.
func (r Record) PlainEffect() string {
	if r.Effect == nil {
		return ""
	}
	return plaintext.Effect(r.Protocol, r.Effect.String())
}

// String returns the record as one line for a person, safe on a terminal. An
// outcome is shown under its decision's id. Values are quoted where they could
// pass for another field.
func (r Record) String() string {
	const shownBytes = 300
	words := []string{r.Time.UTC().Format("2006-01-02T15:04:05.000Z"), string(cmp.Or(r.Of, r.ID))}
	add := func(label, value string) {
		if value == "" {
			return
		}
		if len(value) > shownBytes {
			value = prefix(value, shownBytes) + "…"
		}
		if strings.ContainsAny(value, ` "=\`) {
			value = `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(value) + `"`
		}
		words = append(words, label+value)
	}
	switch r.Kind {
	case KindDecision:
		words = append(words, fmt.Sprintf("%-5s", r.Verdict))
		add("", r.Agent)
		add("", r.Endpoint)
		add("effect=", r.PlainEffect())
		add("rule=", r.Rule)
		add("hold=", r.HoldID)
		add("by=", r.AnsweredBy)
		add("note=", r.Note)
		add("reason=", r.Reason)
		add("text=", r.Text)
	case KindOutcome:
		words = append(words, "done ", (time.Duration(r.Micros) * time.Microsecond).String())
		if r.Rows != 0 {
			add("rows=", fmt.Sprint(r.Rows))
		}
		if r.Changed != 0 {
			add("changed=", fmt.Sprint(r.Changed))
		}
		add("status=", r.Status)
		add("error=", r.Error)
	default:
		add("", string(r.Kind))
		add("", r.Event)
		add("subject=", r.Subject)
		add("detail=", r.Detail)
	}
	return plaintext.Line(strings.Join(words, " "))
}
