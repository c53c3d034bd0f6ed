package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// A Part is one statement of a script, as far as counting its rows goes.
type Part struct {
	Start, Stop int // in the text

	Changes bool // it may change rows
	Returns bool // it may return rows
	Defines bool // it changes definitions itself
	CopyIn  bool
	Header  bool // a COPY's first line is not a row

	// Whole has the quoted names of the tables that it may empty or drop, which
	// the server does without counting their rows. Some may not exist.
	Whole []string

	Cursor CursorUse

	tree *syntax.Node
}

// A CursorUse is what a statement does with a cursor; if zero, nothing.
type CursorUse struct {
	Name                      string // empty for all
	Declares, Fetches, Closes bool
	Held                      bool // it outlives its transaction
}

func cursorUse(n *syntax.Node) CursorUse {
	const withHold = 0x20
	name := n.Str("portalname")
	switch n.Kind() {
	case "DeclareCursorStmt":
		return CursorUse{Name: name, Declares: true, Held: atoi(n.Str("options"))&withHold != 0}
	case "FetchStmt":
		return CursorUse{Name: name, Fetches: true}
	case "ClosePortalStmt":
		return CursorUse{Name: name, Closes: true}
	case "DiscardStmt":
		return CursorUse{Closes: n.Str("target") == "DISCARD_ALL"}
	}
	return CursorUse{}
}

// UsesCursors reports whether any statement opens, reads or closes a cursor.
func (s *Script) UsesCursors() bool {
	return slices.ContainsFunc(s.statements, func(s statement) bool { return cursorUse(s.tree) != CursorUse{} })
}

// Parts describes each statement of text, from which the script was parsed.
func (s *Script) Parts(text string, plan *Plan) []Part {
	calls := slices.ContainsFunc(plan.Effects, func(e policy.Effect) bool { return e.Verb == verbCall })
	parts, lexer := make([]Part, len(s.statements)), syntax.Lexer{Text: text}
	whole := map[string][]string{} // by kind, which is all that effects say of their statement
	for i, stmt := range s.statements {
		n := stmt.tree
		p := Part{Start: stmt.start, Stop: stmt.stop, Cursor: cursorUse(n), tree: n}
		if s.text == "" { // its offsets are another text's, but no statement has a semicolon inside
			p.Start, p.Stop = nextStatement(&lexer)
		}
		switch kind := n.Kind(); {
		case isQuery(kind), kind == "ExecuteStmt", kind == "ExplainStmt", kind == "CreateTableAsStmt", kind == "CopyStmt":
			p.Changes = calls || n.Flag("is_from") || runsWrite(n)
			p.Defines = n.Contains("CreateTableAsStmt") || intoClause(n) != nil
			p.CopyIn, p.Header = n.Flag("is_from") && n.Get("filename") == nil, kind == "CopyStmt" && hasHeader(n)
			p.Returns = kind != "CreateTableAsStmt" && !n.Flag("is_from") && (kind != "ExplainStmt" || p.Changes)
		case kind == "CallStmt":
			p.Changes, p.Returns = true, true
		case kind == "TruncateStmt", kind == "DropStmt":
			if _, known := whole[kind]; !known {
				whole[kind] = wholeTables(plan, kindOf(n))
			}
			p.Whole = whole[kind]
			p.Changes, p.Defines = p.Whole != nil && !n.Flag("concurrent"), true
		case kind == "AlterTableStmt", kind == "RefreshMatViewStmt":
			p.Changes, p.Defines = calls, true
		}
		parts[i] = p
	}
	return parts
}

func nextStatement(lexer *syntax.Lexer) (start, stop int) {
	token := lexer.Next()
	for lexer.Is(token, ";") {
		token = lexer.Next()
	}
	for start = token.Start; token.Kind != syntax.End && !lexer.Is(token, ";"); {
		token = lexer.Next()
	}
	return start, token.Start
}

func runsWrite(root *syntax.Node) bool {
	for n := range root.All {
		if kind := n.Kind(); kind == "ExecuteStmt" || isQuery(kind) && kind != "SelectStmt" {
			return true
		}
	}
	return false
}

func hasHeader(copyStmt *syntax.Node) bool {
	for option := range copyStmt.Get("options").Each {
		if value := option.Get("arg"); option.Str("defname") == "header" {
			return value == nil || onOrOff(value.Text()) == "on"
		}
	}
	return false
}

func wholeTables(plan *Plan, kind string) (names []string) {
	for _, e := range plan.Effects {
		if e.Verb == verbDelete && kindOfEffect(e) == kind {
			names = append(names, quoteQualified(nameOfEffect(e)))
		}
	}
	return names
}

func changesRows(e policy.Effect) bool {
	return e.Verb == verbInsert || e.Verb == verbUpdate || e.Verb == verbDelete || e.Verb == verbTruncate
}

func kindOfEffect(e policy.Effect) string {
	f, _ := e.Facts.(facts)
	return f.kind
}

// nameOfEffect is for an effect on schema.name, where an empty part stands for any.
func nameOfEffect(e policy.Effect) catalog.Name {
	return catalog.Name{Schema: e.Target.Segments[0].Name, Name: e.Target.Segments[1].Name}
}

func quoteIdentifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteQualified(name catalog.Name) string {
	return quoteIdentifier(name.Schema) + "." + quoteIdentifier(name.Name)
}
