package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// columnCommands are those of ALTER TABLE that reach only the columns they name.
// Each is true if it can show something of the column, or free it from its sources.
var columnCommands = map[string]bool{
	"AT_AddColumn": false, "AT_AddConstraint": false, "AT_ColumnDefault": false, "AT_DropColumn": false,
	"AT_DropNotNull": false, "AT_SetStatistics": false, "AT_AlterColumnType": false, "AT_SetExpression": false,
	"AT_SetNotNull": true, "AT_DropExpression": true,
}

// definedColumns returns the columns that a definition on one table has to do
// with, or nil if it may be any.
func (r *resolver) definedColumns(n *syntax.Node) reach {
	if r.context.Columns == nil {
		return nil
	}
	named := reach{}
	switch {
	case n.Kind() == "RenameStmt" && n.Str("renameType") == "OBJECT_COLUMN":
		return r.reachOf([]string{n.Str("subname"), n.Str("newname")})
	case n.Kind() == "AlterTableStmt":
		for command := range n.Get("cmds").Each {
			subtype := command.Str("subtype")
			if _, narrow := columnCommands[subtype]; !narrow || subtype == "AT_AddConstraint" && command.Get("def").Get("indexname") != nil {
				return nil
			}
		}
	case n.Kind() != "IndexStmt":
		return nil
	}
	tables := r.relations(n.Get("relation"))
	for part := range n.All {
		switch kind := part.Kind(); kind {
		case "AlterTableCmd", "IndexElem", "ColumnDef":
			if name := part.Str("name") + part.Str("colname"); name != "" {
				named.use(name)
			}
		case "Constraint":
			for _, list := range []string{"keys", "including", "fk_attrs"} {
				for name := range part.Get(list).Each {
					named.use(name.Text())
				}
			}
		case "ColumnRef":
			named.use(r.columnOrRow(part.Get("fields"), tables))
		}
	}
	return named
}

// columnOrRow returns the column that a definition refers to, or "" if it may mean the whole row.
func (r *resolver) columnOrRow(parts *syntax.Node, tables []ref) string {
	name := parts.Item(-1).Text()
	if r.view.Transcoded() && dependsOnEncoding(name) || slices.ContainsFunc(tables, func(table ref) bool {
		columns, exact := r.view.Columns(table.id)
		r.spend(len(columns) / 8)
		has := exact && slices.ContainsFunc(columns, func(column catalog.Column) bool { return column.Name == name })
		return !has && (parts.Len() > 1 || name == table.name.Name)
	}) {
		return ""
	}
	return name
}

// referencedColumns returns those that a new foreign key points to.
func (r *resolver) referencedColumns(table ref, constraint *syntax.Node) reach {
	if listed := constraint.Get("pk_attrs"); listed != nil {
		return r.reachOf(listed.Texts())
	}
	return r.reachOf(r.keyColumns(table, ""))
}

// actOnDefined is a direct effect on the columns that the definition has to do with.
func (r *resolver) actOnDefined(verb policy.Verb, table ref) {
	switch {
	case r.query.defined == nil || table.id.Builtin():
		r.actOn(verb, table, false)
	case table.id == 0:
		r.emitColumns(verb, table, r.query.defined, false)
	default:
		r.emitReach(verb, table.id, r.query.defined, false)
	}
}
