package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

const snapshotFormat = "wirelatch catalog 1"

// A Snapshot is a catalog that can be saved, with the session that read it.
type Snapshot struct {
	SearchPath, User string
	Entries          []Entry
}

// Encode writes an entry on each line, sorted so that a change to the schema is
// a small change to the file. Of a definition it keeps only what that uses, so
// no constant in a view or default is saved.
func (s *Snapshot) Encode() ([]byte, error) {
	records := [][]any{{snapshotFormat, s.SearchPath, s.User}}
	for _, entry := range s.Entries {
		record := recordOf(entry)
		if record == nil {
			return nil, fmt.Errorf("a snapshot cannot hold a %T", entry)
		}
		records = append(records, slices.Concat([]any{record.kind}, record.fields))
	}
	lines := make([]string, len(records))
	for i, record := range records {
		line, err := json.Marshal(record)
		if err != nil {
			return nil, err
		}
		lines[i] = string(line) + "\n"
	}
	slices.Sort(lines[1:])
	return []byte(strings.Join(lines, "")), nil
}

// DecodeSnapshot reads what [Snapshot.Encode] wrote. Its errors quote nothing,
// since the file may be a link to something else.
func DecodeSnapshot(text []byte) (*Snapshot, error) {
	var (
		s      Snapshot
		format string
	)
	first, rest, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\n"))
	if json.Unmarshal(first, &[]any{&format, &s.SearchPath, &s.User}) != nil || format != snapshotFormat {
		return nil, errors.New("it is not a snapshot that this version can read")
	}
	number := 1
	for line := range bytes.Lines(rest) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		entry, ok := decodeEntry(line)
		if !ok {
			return nil, fmt.Errorf("line %d is damaged", number)
		}
		s.Entries = append(s.Entries, entry)
	}
	return &s, nil
}

func decodeEntry(line []byte) (Entry, bool) {
	var kind string
	if json.Unmarshal(line, &[]any{&kind}) != nil || blanks[kind] == nil {
		return nil, false
	}
	record := recordOf(blanks[kind]())
	fields := slices.Concat([]any{&kind}, record.fields)
	if json.Unmarshal(line, &fields) != nil || len(fields) != len(record.fields)+1 {
		return nil, false
	}
	return record.entry(), true
}

// A record points into a copy of an entry, for writing and reading alike.
type record struct {
	kind   string
	fields []any
	entry  func() Entry
}

var blanks = map[string]func() Entry{
	"name":       func() Entry { return Naming{} },
	"schema":     func() Entry { return &Schema{} },
	"relation":   func() Entry { return &Relation{} },
	"column":     func() Entry { return Column{} },
	"layout":     func() Entry { return &Layout{} },
	"routine":    func() Entry { return &Routine{} },
	"mover":      func() Entry { return Mover{} },
	"type":       func() Entry { return &Type{} },
	"cast":       func() Entry { return Cast{} },
	"link":       func() Entry { return Link{} },
	"key":        func() Entry { return &ForeignKey{} },
	"definition": func() Entry { return &Definition{} },
	"dependency": func() Entry { return Dependency{} },
	"transcoded": func() Entry { return Transcoded{} },
	"subscribed": func() Entry { return Subscribed{} },
}

func newRecord[E Entry](kind string, entry *E, fields ...any) *record {
	return &record{kind, fields, func() Entry { return *entry }}
}

func recordOf(entry Entry) *record {
	switch e := entry.(type) {
	case Naming:
		return newRecord("name", &e, &e.ID, &e.Schema, &e.Name.Name)
	case *Schema:
		return newRecord("schema", &e, &e.Name, &e.Public, &e.Users)
	case *Relation:
		return newRecord("relation", &e, &e.ID, &e.Kind, &e.Partition, &e.RowType, &e.Table)
	case Column:
		return newRecord("column", &e, &e.Relation, &e.Name, &e.Type)
	case *Layout:
		e = &Layout{ID: e.ID, Attributes: e.Attributes, Keys: e.Keys, Known: e.Flows()}
		return newRecord("layout", &e, &e.ID, &e.Attributes, &e.Keys, &e.Known)
	case *Routine:
		return newRecord("routine", &e, &e.ID, &e.Args, &e.Defaults, &e.Variadic, &e.AnyArgs, &e.Results, &e.Function, &e.Volatility, &e.Compiled, &e.Generated, &e.Extension)
	case Mover:
		return newRecord("mover", &e, &e.ID)
	case *Type:
		return newRecord("type", &e, &e.ID, &e.Kind, &e.Inner, &e.Relation)
	case Cast:
		return newRecord("cast", &e, &e.From, &e.To, &e.Function, &e.Context)
	case Link:
		return newRecord("link", &e, &e.Parent, &e.Child)
	case *ForeignKey:
		return newRecord("key", &e, &e.Table, &e.References, &e.Columns, &e.Keys, &e.OnDelete, &e.OnUpdate)
	case *Definition:
		e = &Definition{Owner: e.Owner, Event: e.Event, Known: e.Uses()}
		return newRecord("definition", &e, &e.Owner, &e.Event, &e.Known)
	case Dependency:
		return newRecord("dependency", &e, &e.Object, &e.Part, &e.Loses, &e.On, &e.Column)
	case Transcoded:
		return newRecord("transcoded", &e)
	case Subscribed:
		return newRecord("subscribed", &e)
	}
	return nil
}

// MarshalJSON writes a use that came from the server, whose target is a word if it has one.
func (u Use) MarshalJSON() ([]byte, error) {
	return json.Marshal([]any{u.Verb, u.Object, u.Target.Join(""), u.Only, u.Columns, u.Base, u.Operand, u.Result})
}

// UnmarshalJSON reads what [Use.MarshalJSON] wrote.
func (u *Use) UnmarshalJSON(text []byte) error {
	var word string
	err := json.Unmarshal(text, &[]any{&u.Verb, &u.Object, &word, &u.Only, &u.Columns, &u.Base, &u.Operand, &u.Result})
	if u.Object == 0 {
		u.Target = policy.Word.Target(word)
	}
	return err
}

// classLetters stand for each [Class] in a snapshot.
const classLetters = "-rfots"

// MarshalText writes the class's letter and the OID, as in r16384.
func (id ID) MarshalText() ([]byte, error) {
	if id == 0 {
		return nil, nil
	}
	return strconv.AppendUint([]byte{classLetters[id.Class()]}, uint64(id<<8>>8), 10), nil
}

// UnmarshalText reads what [ID.MarshalText] wrote.
func (id *ID) UnmarshalText(text []byte) error {
	if *id = 0; len(text) == 0 {
		return nil
	}
	class := strings.IndexByte(classLetters, text[0])
	oid, err := strconv.ParseUint(string(text[1:]), 10, 32)
	if class < 0 || err != nil {
		return errors.New("not an object's id")
	}
	*id = Class(class).ID(uint32(oid)) //nolint:gosec // it is an index of classLetters
	return nil
}
