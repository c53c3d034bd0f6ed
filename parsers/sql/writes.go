package sql

import (
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// write adds the effects of INSERT, UPDATE, DELETE or MERGE.
func (r *resolver) write(n *syntax.Node, in *ctes) {
	defer func(outer facts) { r.facts = outer }(r.facts)
	q, relation := r.query, n.Get("relation")
	in = r.with(n.Get("withClause"), in)
	refs := r.relations(relation)
	q.addRelations(relation.Str("relname"), relation.Get("alias"), refs)
	filtered := r.mentionsColumn(n.Get("whereClause")) || r.mentionsColumn(n.Get("joinCondition"))
	r.facts = facts{kind: kindOf(n), hasWhere: filtered || n.Kind() == "InsertStmt"}
	only := !relation.Flag("inh")

	// The write comes first among the effects, as the one that people look for.
	switch n.Kind() {
	case "InsertStmt":
		r.assign(refs, access{verb: verbInsert}, n.Get("cols"))
		if conflict := n.Get("onConflictClause"); conflict != nil {
			q.addRelations("excluded", nil, refs)
			if conflict.Str("action") == "ONCONFLICT_UPDATE" {
				r.assign(refs, access{verb: verbUpdate}, conflict.Get("targetList"))
			}
		}
	case "UpdateStmt":
		if !r.updateSettings(n, refs) {
			r.assign(refs, access{verb: verbUpdate, only: only}, n.Get("targetList"))
		}
	case "DeleteStmt":
		r.use(refs, access{verb: verbDelete, only: only})
	case "MergeStmt":
		r.merge(n, refs, only)
	}

	reads := n.Kind() == "MergeStmt" || n.Get("onConflictClause") != nil || filtered
	for field := range n.Each {
		before := q.references
		switch field.Field {
		case "relation", "withClause":
		case "sourceRelation":
			r.from(field, in, selection{nested: true})
		case "fromClause", "usingClause":
			for item := range field.Each {
				r.from(item, in, selection{nested: true})
			}
		case "returningList":
			q.addRelations("old", nil, refs)
			q.addRelations("new", nil, refs)
			if r.walk(field, in); q.references > before {
				r.use(refs, access{verb: verbSelect, only: only, reach: q.reaches[field]})
			}
		default:
			r.walk(field, in)
			reads = reads || field.Field == "targetList" && q.references > before
		}
	}
	if reads || len(q.reaches[relation]) > 0 {
		r.use(refs, access{verb: verbSelect, implied: !r.exposes(n), only: only, reach: q.reaches[relation]})
	}
}

// assign adds a write of the columns in targets, or of all if that is nil.
func (r *resolver) assign(refs []ref, a access, targets *syntax.Node) {
	for target := range targets.Each {
		value := target.Get("val")
		if a.verb == verbUpdate {
			a.columns = append(a.columns, target.Str("name"))
		}
		for item := range value.Get("source").Get("args").Each {
			a.defaults = a.defaults || item.Kind() == "SetToDefault"
		}
		a.defaults = a.defaults || value.Kind() == "SetToDefault"
	}
	for _, ref := range refs {
		r.query.written = append(r.query.written, written{ref.id, targets})
	}
	a.reach = r.assigned(targets)
	r.use(refs, a)
}

func (r *resolver) merge(n *syntax.Node, refs []ref, only bool) {
	joined, writes := r.facts.hasWhere, false
	for clause := range n.Get("mergeWhenClauses").Each {
		// NOT MATCHED BY SOURCE reaches exactly the rows that the join leaves out.
		r.facts.hasWhere = r.mentionsColumn(clause.Get("condition")) ||
			joined && clause.Str("matchKind") != "MERGE_WHEN_NOT_MATCHED_BY_SOURCE"
		switch clause.Str("commandType") {
		case "CMD_NOTHING":
			continue
		case "CMD_INSERT":
			r.facts.hasWhere = true
			r.assign(refs, access{verb: verbInsert}, clause.Get("targetList"))
		case "CMD_UPDATE":
			r.assign(refs, access{verb: verbUpdate, only: only}, clause.Get("targetList"))
		default:
			r.use(refs, access{verb: verbDelete, only: only})
		}
		writes = true
	}
	r.facts.hasWhere = joined
	if !writes {
		r.use(refs, access{verb: verbLock, only: only})
	}
}
