package pgcatalog

import (
	"encoding/json"
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

// A source is a query, and what each of its rows says. Every table that one
// reads is in the fingerprint too. 16384 is the first OID of users' objects.
//
// Unless it names a group, a row goes to the shard of the OID in its first column,
// and {x} in the query stands for a test of whether x is in a shard that is wanted.
// All that the row says must be in that shard's fingerprint, or be borrowed.
type source struct {
	group   group
	query   string
	borrows bool // the names of columns, from the relation in a row's second column
	entries func(row) []catalog.Entry
}

func sourcesWith(withLayouts bool) []source {
	if withLayouts {
		return append(slices.Clip(sources), layouts)
	}
	return slices.Clone(sources)
}

func entries(list ...catalog.Entry) []catalog.Entry { return list }

// names reads a JSON array of names, or nil for NULL.
func (r row) names(i int) (names []string) {
	if json.Unmarshal(r[i], &names) != nil {
		return nil
	}
	return names
}

// columnNames is SQL for the names of a table's columns, or NULL if one of them
// is generated, and so can change without being named.
func columnNames(table, numbers string) string {
	return `(select json_agg(attname) from pg_attribute where attrelid = ` + table + ` and attnum = any (` + numbers + `)
		having bool_and(attgenerated = ''))`
}

// side stands for a test of whether an OID is a user's, in the queries that read
// PostgreSQL's own objects too.
const side = "{side}"

// fence makes the server look a subquery's rows up for each row outside it, when
// only some shards are read. By itself it would go through the whole table.
const fence = "{fence}"

const users = ">= 16384"

var sources = []source{
	{
		group: common,
		query: `select oid, '', nspname, has_schema_privilege('public', oid, 'usage'), pg_get_userbyid(nspowner),
			has_schema_privilege(nspowner, oid, 'usage'), current_user, has_schema_privilege(oid, 'usage')
		from pg_namespace`,
		entries: func(r row) []catalog.Entry {
			schema := catalog.Schema{Name: r.text(2), Public: r.flag(3)}
			for _, user := range []int{4, 6} {
				if r.flag(user + 1) {
					schema.Users = append(schema.Users, r.text(user))
				}
			}
			return entries(r.naming(catalog.Schemas), &schema)
		},
	},
	{
		query: `select c.oid, nspname, relname, relkind, relispartition, c.xmin, reltype, indrelid
		from pg_class c join pg_namespace n on n.oid = relnamespace left join pg_index on indexrelid = c.oid
		where nspname !~ '^pg_toast' and {c.oid} and c.oid ` + side,
		entries: func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Relations), &catalog.Relation{
				ID: r.id(catalog.Relations, 0), Kind: r.char(3), Partition: r.flag(4), Version: r.number(5),
				RowType: r.id(catalog.Types, 6), Table: r.id(catalog.Relations, 7),
			})
		},
	},
	{
		query: `select attrelid, attname, atttypid from pg_attribute join pg_class c on c.oid = attrelid
		where attnum > 0 and not attisdropped and relkind not in ('i', 'I', 't') and {c.oid} and {attrelid} and c.oid ` + side + ` and attrelid ` + side,
		entries: func(r row) []catalog.Entry {
			return entries(catalog.Column{Relation: r.id(catalog.Relations, 0), Name: r.text(1), Type: r.id(catalog.Types, 2)})
		},
	},
	{
		query: `select p.oid, nspname, proname, proargtypes, pronargdefaults, provariadic <> 0,
			concat_ws(' ', prorettype, array_to_string(proallargtypes, ' ')),
			provolatile, lanname in ('c', 'internal'), deptype = 'i' and lanname = 'internal', extname
		from pg_proc p join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang
		left join pg_depend d on classid = 'pg_proc'::regclass and objid = p.oid and deptype in ('e', 'i')
		left join pg_extension e on deptype = 'e' and e.oid = refobjid
		where {p.oid} and p.oid ` + side,
		entries: func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Functions), &catalog.Routine{
				ID: r.id(catalog.Functions, 0), Args: r.types(3), Defaults: int(r.number(4)), Variadic: r.flag(5),
				Results: r.types(6), Volatility: r.char(7), Compiled: r.flag(8), Generated: r.flag(9), Extension: r.text(10),
			})
		},
	},
	{
		query: `select o.oid, nspname, oprname, concat_ws(' ', nullif(oprleft, 0), nullif(oprright, 0)), oprresult, oprcode::oid
		from pg_operator o join pg_namespace n on n.oid = oprnamespace where {o.oid} and o.oid ` + side,
		entries: func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Operators), &catalog.Routine{
				ID: r.id(catalog.Operators, 0), Args: r.types(3), Results: r.types(4), Function: r.id(catalog.Functions, 5),
			})
		},
	},
	{
		// pg_range has no rngmultitypid before version 14.
		query: `select t.oid, nspname, typname, case when typtype = 'b' and typelem <> 0 and typlen < 0 then 'a' else typtype::text end,
			coalesce(nullif(typbasetype, 0), case when typlen < 0 then nullif(typelem, 0) end, r.rngsubtype, m.rngtypid), typrelid
		from pg_type t join pg_namespace n on n.oid = typnamespace
		left join pg_range r on r.rngtypid = t.oid
		left join pg_range m on (to_jsonb(m) ->> 'rngmultitypid')::oid = t.oid
		where {t.oid} and t.oid ` + side,
		entries: func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Types), &catalog.Type{
				ID: r.id(catalog.Types, 0), Kind: r.char(3), Inner: r.id(catalog.Types, 4), Relation: r.id(catalog.Relations, 5),
			})
		},
	},
	{
		group: common,
		query: `select castsource, casttarget, castfunc, castcontext from pg_cast where oid ` + side,
		entries: func(r row) []catalog.Entry {
			return entries(catalog.Cast{
				From: r.id(catalog.Types, 0), To: r.id(catalog.Types, 1), Function: r.id(catalog.Functions, 2), Context: r.char(3),
			})
		},
	},
	{
		query: `select inhrelid, inhparent from pg_inherits where {inhrelid} order by 1, 2`,
		entries: func(r row) []catalog.Entry {
			return entries(catalog.Link{Parent: r.id(catalog.Relations, 1), Child: r.id(catalog.Relations, 0)})
		},
	},
	{
		// A partition's copy of a key says nothing that its parent's does not.
		query: `select conrelid, confrelid, ` + columnNames("conrelid", "conkey") + `, ` + columnNames("confrelid", "confkey") + `,
			confdeltype, confupdtype
		from pg_constraint where contype = 'f' and conparentid = 0 and {conrelid} order by conrelid, oid`,
		borrows: true,
		entries: func(r row) []catalog.Entry {
			return entries(&catalog.ForeignKey{
				Table: r.id(catalog.Relations, 0), References: r.id(catalog.Relations, 1),
				Columns: r.names(2), Keys: r.names(3), OnDelete: r.char(4), OnUpdate: r.char(5),
			})
		},
	},
	{
		// The trees themselves: pg_get_viewdef would wait for locks.
		query: `select ev_class, ev_type, ev_action, ev_qual from pg_rewrite where ev_class >= 16384 and {ev_class} order by oid`,
		entries: func(r row) []catalog.Entry {
			owner, event := r.id(catalog.Relations, 0), catalog.EventOf(r.text(1))
			rule := entries(&catalog.Definition{Owner: owner, Event: event, Tree: r.text(2)})
			if condition := r.text(3); condition != "<>" {
				rule = append(rule, &catalog.Definition{Owner: owner, Event: event, Tree: condition})
			}
			return rule
		},
	},
	{
		query: `select adrelid, adbin from pg_attrdef where {adrelid} and adbin::text like '%funcid%'
		union all select attrelid, typdefaultbin from pg_type t join pg_attribute on atttypid = t.oid
		where t.oid >= 16384 and attrelid >= 16384 and {attrelid} and typdefaultbin::text like '%funcid%' and not atthasdef order by 1, 2`,
		entries: func(r row) []catalog.Entry {
			return entries(&catalog.Definition{Owner: r.id(catalog.Relations, 0), Event: catalog.Default, Tree: r.text(1)})
		},
	},
	{
		query: `select objid, refobjid from pg_depend join pg_class c on c.oid = objid
		where classid = 'pg_class'::regclass and refclassid = classid and deptype = 'i' and relkind = 'S' and {objid} and {c.oid} order by 1`,
		entries: func(r row) []catalog.Entry {
			identity := catalog.Use{Verb: catalog.Insert, Object: r.id(catalog.Relations, 0)}
			return entries(&catalog.Definition{Owner: r.id(catalog.Relations, 1), Event: catalog.Default, Known: []catalog.Use{identity}})
		},
	},
	{
		query: `select objid, refobjid, attname from pg_depend join pg_class c on c.oid = objid
		join pg_attribute on attrelid = refobjid and attnum = refobjsubid
		where classid = 'pg_class'::regclass and refclassid = classid and deptype in ('a', 'i') and relkind = 'S' and {objid} and {c.oid} order by 1`,
		borrows: true,
		entries: func(r row) []catalog.Entry {
			owned := catalog.Use{Object: r.id(catalog.Relations, 0), Columns: []string{r.text(2)}}
			return entries(&catalog.Definition{Owner: r.id(catalog.Relations, 1), Event: catalog.Owns, Known: []catalog.Use{owned}})
		},
	},
	{
		query: `select oid, typdefaultbin from pg_type where oid >= 16384 and {oid} and typdefaultbin::text like '%funcid%' order by oid`,
		entries: func(r row) []catalog.Entry {
			return entries(&catalog.Definition{Owner: r.id(catalog.Types, 0), Event: catalog.Default, Tree: r.text(1)})
		},
	},
	{
		query: `select contypid, conbin from pg_constraint where contypid >= 16384 and {contypid} and conbin is not null order by oid`,
		entries: func(r row) []catalog.Entry {
			return entries(&catalog.Definition{Owner: r.id(catalog.Types, 0), Event: catalog.Check, Tree: r.text(1)})
		},
	},
	bodies,
	dependencies,
	otherDependencies,
	{
		group:   common,
		query:   `select 1 where current_setting('server_encoding') <> 'UTF8'`,
		entries: func(row) []catalog.Entry { return entries(catalog.Transcoded{}) },
	},
	{
		group:   common,
		query:   `select 1 from pg_subscription limit 1`,
		entries: func(row) []catalog.Entry { return entries(catalog.Subscribed{}) },
	},
}
