package sql

import (
	"errors"
	"fmt"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	verbSelect               = catalog.Select
	verbListen   policy.Verb = "listen"
	verbInsert               = catalog.Insert
	verbUpdate               = catalog.Update
	verbDelete               = catalog.Delete
	verbLock                 = catalog.Lock
	verbNotify               = catalog.Notify
	verbTruncate policy.Verb = "truncate"
	verbCreate   policy.Verb = "create"
	verbAlter    policy.Verb = "alter"
	verbDrop     policy.Verb = "drop"
	verbGrant    policy.Verb = "grant"
	verbCall                 = catalog.Call
	verbSet      policy.Verb = "set"
	verbAdmin                = catalog.Admin
)

// Vocabulary is what rules can say about a PostgreSQL endpoint.
var Vocabulary = &policy.Vocabulary{
	Name: "postgres",
	Verbs: []policy.VerbSpec{
		{Verb: verbSelect, Class: policy.Read, Syntax: dotted, Doc: "read a table, view or sequence", Rows: policy.ReturnsRows},
		{Verb: verbListen, Class: policy.Read, Syntax: policy.Word, Doc: "listen on a channel"},
		{Verb: verbInsert, Class: policy.Write, Syntax: dotted, Doc: "add rows, or draw from a sequence", Rows: policy.ChangesRows},
		{Verb: verbUpdate, Class: policy.Write, Syntax: dotted, Doc: "change rows, or set a sequence", Rows: policy.ChangesRows},
		{Verb: verbDelete, Class: policy.Write, Syntax: dotted, Doc: "remove rows", Rows: policy.ChangesRows},
		{Verb: verbLock, Class: policy.Write, Syntax: dotted, Doc: "lock a table or its rows"},
		{Verb: verbNotify, Class: policy.Write, Syntax: policy.Word, Doc: "notify a channel"},
		{Verb: verbTruncate, Syntax: dotted, Doc: "empty a table", Rows: policy.MayChangeRows},
		{Verb: verbCreate, Syntax: dotted, Doc: "create an object"},
		{Verb: verbAlter, Syntax: dotted, Doc: "change an object's definition"},
		{Verb: verbDrop, Syntax: dotted, Doc: "drop an object"},
		{Verb: verbGrant, Syntax: dotted, Doc: "grant or revoke privileges on an object"},
		{
			Verb: verbCall, Syntax: dotted, Doc: "run a function or procedure that is not known to be harmless",
			Rows: policy.MayChangeRows | policy.ReturnsRows,
		},
		{Verb: verbSet, Syntax: policy.Word, Doc: "change a setting"},
		{Verb: verbAdmin, Syntax: policy.Word, Doc: "any other kind of statement", Rows: policy.MayChangeRows},
	},
	Facts: factTable.Specs(),
}

// facts describe the statement that has an effect. None depends on a constant's value.
type facts struct {
	kind     string
	hasWhere bool
	hasLimit bool
}

var factTable = policy.FactTable[facts]{
	{
		Name: "sql.has_where", Type: policy.TypeBool,
		Doc:  "the statement has a WHERE that mentions a column; true for INSERT, false for TRUNCATE and DROP",
		Read: func(f facts) (policy.Value, error) { return policy.Bool(f.hasWhere), nil },
	},
	{
		Name: "sql.has_limit", Type: policy.TypeBool,
		Doc:  "the SELECT has a LIMIT or FETCH FIRST",
		Read: func(f facts) (policy.Value, error) { return policy.Bool(f.hasLimit), nil },
	},
	{
		Name: "sql.kind", Type: policy.TypeString,
		Doc:  `the kind of statement, such as "select", "merge", "copy" or "alter_table"`,
		Read: func(f facts) (policy.Value, error) { return policy.String(f.kind), nil },
	},
}

func (f facts) Fact(name string) (policy.Value, error) { return factTable.Read(f, name) }

// dotted is the syntax schema.name[.column].
var dotted = &policy.Syntax{Parse: parseDotted, Format: formatDotted, Complete: completeDotted, Loose: true}

func parseDotted(pattern string) ([]policy.Glob, error) {
	var globs []policy.Glob
	for rest, more := pattern, true; more; {
		glob, after, err := parsePart(rest)
		if err != nil {
			return nil, err
		}
		globs = append(globs, glob)
		if rest, more = strings.CutPrefix(after, "."); !more && rest != "" {
			return nil, errors.New(`quotes go round a whole name, as in public."Order Items"`)
		}
	}
	switch {
	case pattern == "*":
		return nil, errors.New(`a target needs a schema and a name; write "public.*" for one schema or "*.*" for all`)
	case len(globs) == 1:
		return nil, fmt.Errorf("a target needs its schema; write %q", "public."+pattern)
	case len(globs) > 4, len(globs) == 4 && !strings.HasSuffix(pattern, "."+maskedPart):
		return nil, errors.New("a target is schema.name or schema.name.column; put a name that has a dot in double quotes")
	case !strings.HasSuffix(pattern, ".**"):
		globs = append(globs, policy.Deep)
	}
	return globs, nil
}

func parsePart(text string) (glob policy.Glob, rest string, err error) {
	if strings.HasPrefix(text, `"`) {
		name, rest, ok := cutQuoted(text)
		if !ok || name == "" {
			return glob, "", errors.New(`a quoted name is empty or not closed; write it as in public."Order Items"`)
		}
		return policy.Literal(name), rest, nil
	}
	end := strings.IndexAny(text, `."`)
	if end < 0 {
		end = len(text)
	}
	part := text[:end]
	if strings.ContainsAny(part, "/, \t") {
		return glob, "", fmt.Errorf("write one schema.name for each target, and double quotes round a name such as %q", part)
	}
	if glob, err = policy.ParseGlob(part); err == nil && part != strings.ToLower(part) {
		glob = glob.IgnoringCase()
	}
	return glob, text[end:], err
}

// cutQuoted reads the "name" at the start of text.
func cutQuoted(text string) (name, rest string, ok bool) {
	for i := 1; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if !strings.HasPrefix(text[i+1:], `"`) {
			return strings.ReplaceAll(text[1:i], `""`, `"`), text[i+1:], true
		}
		i++
	}
	return "", "", false
}

func formatDotted(target policy.Target) string {
	parts := make([]string, 0, 3) // stays on the stack: every audit record comes here
	for _, segment := range target.Segments {
		name := "*"
		if !segment.Any {
			name = quoteName(segment.Name)
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, ".")
}

func quoteName(name string) string {
	special := func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' && c != '$' }
	if name == noColumn || name != "" && !strings.ContainsFunc(name, special) {
		return name
	}
	return quoteIdentifier(name)
}
