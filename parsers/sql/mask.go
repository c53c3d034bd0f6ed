package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// blanks stand in for masked values, by the OID of the type. Any other type gets NULL.
var blanks = map[uint32]string{
	19: "***", 25: "***", 1042: "***", 1043: "***", // name, text, character, varchar
	20: "0", 21: "0", 23: "0", 700: "0", 701: "0", 790: "0", 1700: "0", 1186: "0", // numbers, interval
	1082: "epoch", 1114: "epoch", 1184: "epoch", 1083: "allballs", 1266: "allballs", // dates, times
	16: "false", 17: "", 114: "{}", 3802: "{}", 650: "0.0.0.0", 869: "0.0.0.0", // boolean, bytea, JSON, addresses
	2950: "00000000-0000-0000-0000-000000000000",
	22:   "", 30: "", // vectors, which only look like arrays
}

// replacement has the type of the column, so the server sends it in any format
// that the client asks for. The planner drops the reference, and nothing is read.
func (t *tracer) replacement(c cell, reference string) string {
	id := t.columnType(c.refs[0].id, c.column)
	if _, exact := t.view.Columns(c.refs[0].id); !exact || len(c.refs) > 1 {
		id = 0
	}
	for t.view.Type(id).Kind == catalog.Domain && t.spend(1) {
		id = t.view.Type(id).Inner
	}
	blank, known := blanks[uint32(id)] // the low half is the OID
	switch {
	case known && id.Builtin():
		blank = "'" + blank + "'"
	case t.view.Type(id).Kind == catalog.Array:
		blank = "'{}'"
	default:
		blank = "NULL"
	}
	return " CASE WHEN false THEN " + reference + " ELSE " + blank + " END "
}

func (t *tracer) hidesField(f field) bool {
	return f.raw && slices.ContainsFunc(f.cells[0].refs, func(relation ref) bool { return t.hides(relation, f.cells[0].column) })
}

// canEdit reports whether the statement's own text is at hand, and asks for it if not.
func (t *tracer) canEdit() bool {
	t.plan.needsText = t.plan.needsText || t.text == ""
	return t.text != ""
}

func (t *tracer) replace(start, stop int, text string) {
	t.edits, t.plan.Masks = append(t.edits, edit{start, stop, text}), true
	t.plan.editedUpTo = max(t.plan.editedUpTo, stop)
	t.spend(len(text) / 4)
}

// selectOne deals with a column that is an output as it stands. It returns the
// masked columns that the output stands for.
func (t *tracer) selectOne(target *syntax.Node, found []field) []cell {
	if t.replacing && len(found) == 1 {
		f := found[0]
		if !f.raw {
			return f.cells
		}
		if t.hidesField(f) && t.canEdit() {
			if start, stop, ok := t.extent(target); ok {
				text := t.replacement(f.cells[0], t.text[start:stop])
				if target.Get("name") == nil {
					text += "AS " + quoteIdentifier(f.name) + " "
				}
				t.replace(start, stop, text)
				f.cells[0].reach.add(f.cells[0].column, true)
				return f.cells
			}
		}
	}
	useFields(found)
	return nil
}

// selectAll deals with a * among the outputs, which is spelled out if it has a masked column.
func (t *tracer) selectAll(target, statement *syntax.Node, in *level, result *rowset) {
	parts := target.Get("val").Get("fields")
	sets := t.starred(parts, in)
	replacing := t.replacing && (parts.Len() == 1 || len(sets) == 1)
	if replacing && slices.ContainsFunc(sets, t.hidesAny) {
		replacing = t.canEdit() && t.spellOut(target, statement, sets)
	}
	result.vague = result.vague || parts.Len() > 1 && len(sets) != 1
	for _, s := range sets {
		if result.vague = result.vague || s.vague; !t.spend(len(s.fields)) {
			return
		}
		for _, m := range s.open {
			// With no catalog nothing runs, and this is what would happen with one.
			m.reach.add("", replacing && t.context.Offline && slices.ContainsFunc(m.refs, func(r ref) bool { return t.hides(r, "") }))
		}
		for _, f := range s.fields {
			output := field{name: f.name, cells: f.cells}
			switch {
			case replacing && t.hidesField(f):
				f.cells[0].reach.add(f.cells[0].column, true)
			case f.raw || !replacing:
				f.use()
				output.cells = nil
			}
			if parts.Len() > 1 && len(sets) > 1 {
				output.name = ""
			}
			result.fields = append(result.fields, output)
		}
	}
}

func (t *tracer) hidesAny(s *rowset) bool {
	return t.spend(len(s.fields)) && slices.ContainsFunc(s.fields, t.hidesField)
}

// spellOut replaces a * by its columns, and reports whether it could.
func (t *tracer) spellOut(target, statement *syntax.Node, sets []*rowset) bool {
	columns, ok := t.spelling(sets)
	list := " " + strings.Join(columns, ", ") + " "
	start, stop, found := t.extent(target)
	if target.Offset() < 0 {
		start, stop, found = t.tableKeyword(statement.Get("fromClause").Item(0).Offset())
		list = " SELECT" + list + "FROM "
	}
	if ok && found {
		t.replace(start, stop, list)
	}
	return ok && found
}

func (t *tracer) spelling(sets []*rowset) (columns []string, ok bool) {
	for _, s := range sets {
		switch {
		case s.sides != nil:
			sides, ok := t.spelling(s.sides)
			if !ok {
				return nil, false
			}
			columns = append(columns, sides...)
		case s.name != "" && !t.hidesAny(s):
			columns = append(columns, quoteIdentifier(s.name)+".*")
		case s.vague || slices.ContainsFunc(s.fields, func(f field) bool { return f.sql == "" || t.shifting() && t.takesRow(f.name) }):
			return nil, false
		default:
			for _, f := range s.fields {
				if t.hidesField(f) {
					f.sql = t.replacement(f.cells[0], f.sql) + "AS " + quoteIdentifier(f.name)
				}
				columns = append(columns, f.sql)
			}
		}
	}
	return columns, true
}

// extent finds a target's column reference in the text. It fails for one in
// brackets, or spelled in an unusual way.
func (t *tracer) extent(target *syntax.Node) (start, stop int, ok bool) {
	value := target.Get("val")
	if start = value.Offset(); start < 0 || start != target.Offset() {
		return 0, 0, false
	}
	lexer := syntax.Lexer{Text: t.text, At: start}
	for i, name := range value.Get("fields").Texts() {
		if i > 0 && !lexer.Is(lexer.Next(), ".") {
			return 0, 0, false
		}
		token := lexer.Next()
		written := t.text[token.Start:token.Stop]
		if name == "" && written != "*" || name != "" && written != quoteIdentifier(name) && (token.Kind != syntax.Word || lowerASCII(written) != name) {
			return 0, 0, false
		}
		stop = token.Stop
	}
	return start, stop, !lexer.Is(lexer.Next(), "&") // as in U&"u"
}

// tableKeyword finds the first word of TABLE name.
func (t *tracer) tableKeyword(name int) (start, stop int, found bool) {
	lexer := syntax.Lexer{Text: t.text[:name]}
	for token := lexer.Next(); token.Kind != syntax.End && t.spend(1); token = lexer.Next() {
		if lexer.Is(token, "table") {
			start, stop, found = token.Start, token.Stop, true
		}
	}
	return start, stop, found
}

// Sent notes the plan under which the server was given the statement.
func (p *Prepared) Sent(plan *Plan) { p.masked = plan.maskedText() }

func (p *Plan) maskedText() string {
	if p.Masks {
		return p.Rewrite
	}
	return ""
}

// errMasksChanged is worded and coded as the server's own, on which drivers prepare again.
func errMasksChanged() *Error {
	return &Error{
		Code: "0A000", Message: "cached plan must not change result type",
		Hint: "The statement's masked columns differ from when it was prepared. Prepare it again.",
	}
}

// exact returns the script of just this text, whose constants and offsets it keeps.
func (s *Script) exact(text string) (*Script, error) {
	p, key := s.parser, "\x00\x00"+text // which is no text and no shape
	p.mu.RLock()
	script := p.new[key]
	p.mu.RUnlock()
	if script != nil {
		return script, nil
	}
	if p.takeTurn(text) {
		defer p.endTurn()
	}
	script, err := parse(key[2:])
	if err == nil {
		script.parser = p
		p.keep(key, script)
	}
	return script, err
}
