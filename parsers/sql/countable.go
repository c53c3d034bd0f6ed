package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

func (p *Plan) namings(c *Catalog, e policy.Effect) []catalog.Naming {
	view := catalog.View{Catalog: c, Overlay: p.After.overlay}
	return view.Namings(catalog.Relations, nameOfEffect(e))
}

// isOfKind reports whether the effect may be on a relation of one of these kinds.
func (p *Plan) isOfKind(c *Catalog, e policy.Effect, kinds ...byte) bool {
	view := catalog.View{Catalog: c, Overlay: p.After.overlay}
	return slices.ContainsFunc(p.namings(c, e), func(n catalog.Naming) bool {
		return slices.Contains(kinds, view.Relation(n.ID).Kind)
	})
}

// Uncountable says why the server's counters would not show all the rows that
// the script changes, or would show them too late. It is nil if they would.
func (s *Script) Uncountable(plan *Plan, c *Catalog) error {
	const foreignTable = 'f'
	because := func(reason string) error {
		return forbidden("wirelatch must count the rows that this changes, and cannot: "+reason,
			"Nothing was sent. Use plain INSERT, UPDATE, DELETE, MERGE or COPY, or ask the operator for a rule without a row limit.")
	}
	calls := false
	for _, e := range plan.Effects {
		switch word := e.Target.Segments[0].Name; {
		case e.Verb == verbCall:
			calls = true
		case e.Verb == verbSet && word == "track_counts":
			return because("it sets track_counts")
		case e.Verb == verbAdmin && (word == "write_catalog" || word == "dynamic_sql" || word == "copy_program" || word == "drop_owned"):
			return because("it needs admin " + word)
		case !changesRows(e):
		case word == "" || nameOfEffect(e).Name == "":
			return because("it does not name its tables")
		case plan.isOfKind(c, e, foreignTable):
			return because(e.Target.String() + " is a foreign table")
		case e.Verb != verbInsert && (kindOfEffect(e) == "rename" || kindOfEffect(e) == "alter_table") && !plan.isOfKind(c, e, catalog.Sequence):
			return because("it rewrites " + e.Target.String() + ", or gives its rows a name that the limit may not cover")
		}
	}
	for _, stmt := range s.statements {
		switch n := stmt.tree; {
		case n.Kind() == "DoStmt", n.Kind() == "CallStmt":
			return because("a procedure or DO block can commit by itself")
		case n.Kind() == "DeclareCursorStmt" && calls:
			return because("a cursor runs its functions later")
		case n.Kind() == "CreateFunctionStmt" && (calls || runsWrite(n)):
			return because("a function runs its statements later")
		case (plan.ChangesCatalog || n.Kind() == "RefreshMatViewStmt") && plan.CallsUserCode():
			return because("a definition can run its functions later, or hide what they empty")
		}
	}
	return nil
}

// OnlyChangesRows reports whether rolling the script back undoes all that it
// writes, and a count of rows says how much that is.
func (s *Script) OnlyChangesRows(plan *Plan, c *Catalog) bool {
	other := func(stmt statement) bool {
		kind := stmt.tree.Kind()
		return !isQuery(kind) && !slices.Contains([]string{"CopyStmt", "ExecuteStmt", "ExplainStmt", "TransactionStmt", "VariableSetStmt"}, kind)
	}
	setsSequence := func(e policy.Effect) bool { return e.Verb == verbUpdate && plan.isOfKind(c, e, catalog.Sequence) }
	return !plan.Missing && !plan.ChangesCatalog && !slices.ContainsFunc(s.statements, other) && !slices.ContainsFunc(plan.Effects, setsSequence)
}

// ReadsOnlyDefinitions reports whether all that the plan returns comes from the
// catalogs that need no rule, which drivers read for themselves.
func (p *Plan) ReadsOnlyDefinitions() bool {
	return !slices.ContainsFunc(p.Effects, func(e policy.Effect) bool {
		schema := e.Target.Segments[0].Name
		return !e.Implied || (schema != systemSchema && schema != "information_schema")
	})
}

// OnlyReads reports whether select is the plan's only verb.
func (p *Plan) OnlyReads() bool {
	return !slices.ContainsFunc(p.Effects, func(e policy.Effect) bool { return e.Verb != verbSelect })
}

// CallsUserCode reports whether the plan calls a function that is not PostgreSQL's own.
func (p *Plan) CallsUserCode() bool {
	return slices.ContainsFunc(p.Effects, func(e policy.Effect) bool { return e.Verb == verbCall && e.Target.Segments[0].Name != systemSchema })
}

// Written returns the OIDs of the tables whose rows the plan changes, cascades and partitions included.
func (p *Plan) Written(c *Catalog) (oids []uint32) {
	for _, e := range p.Effects {
		if changesRows(e) {
			for _, naming := range p.namings(c, e) {
				oids = append(oids, uint32(naming.ID)) //nolint:gosec // the low half is the OID
			}
		}
	}
	return oids
}

// Working counts the statements that do more than steer the session or its transaction.
func (s *Script) Working() (count int) {
	for i := range s.statements {
		if kind := s.statements[i].tree.Kind(); kind != "TransactionStmt" && kind != "VariableSetStmt" {
			count++
		}
	}
	return count
}
