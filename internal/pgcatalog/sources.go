package pgcatalog

import (
	"encoding/json"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

// A source is a query, and what each of its rows says. Every table that one
// reads is in the fingerprint too. 16384 is the first OID of users' objects.
type source struct {
	query   string
	entries func(row) []catalog.Entry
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

var sources = []source{
	{
		`select oid, '', nspname, has_schema_privilege('public', oid, 'usage'), pg_get_userbyid(nspowner),
			has_schema_privilege(nspowner, oid, 'usage'), current_user, has_schema_privilege(oid, 'usage')
		from pg_namespace`,
		func(r row) []catalog.Entry {
			schema := catalog.Schema{Name: r.text(2), Public: r.flag(3)}
			for _, user := range []int{4, 6} {
				if r.flag(user + 1) {
					schema.Users = append(schema.Users, r.text(user))
				}
			}
			return entries(r.naming(catalog.Schemas), schema)
		},
	},
	{
		`select c.oid, nspname, relname, relkind, relispartition, c.xmin, reltype, indrelid
		from pg_class c join pg_namespace n on n.oid = relnamespace left join pg_index on indexrelid = c.oid
		where nspname !~ '^pg_toast' and c.oid ` + side,
		func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Relations), &catalog.Relation{
				ID: r.id(catalog.Relations, 0), Kind: r.char(3), Partition: r.flag(4), Version: r.number(5),
				RowType: r.id(catalog.Types, 6), Table: r.id(catalog.Relations, 7),
			})
		},
	},
	{
		`select attrelid, attname, atttypid from pg_attribute join pg_class c on c.oid = attrelid
		where attnum > 0 and not attisdropped and relkind not in ('i', 'I', 't') and c.oid ` + side + ` and attrelid ` + side,
		func(r row) []catalog.Entry {
			return entries(catalog.Column{Relation: r.id(catalog.Relations, 0), Name: r.text(1), Type: r.id(catalog.Types, 2)})
		},
	},
	{
		`select p.oid, nspname, proname, proargtypes, pronargdefaults, provariadic <> 0,
			concat_ws(' ', prorettype, array_to_string(proallargtypes, ' ')),
			provolatile, lanname in ('c', 'internal'), deptype = 'i' and lanname = 'internal', extname
		from pg_proc p join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang
		left join pg_depend d on classid = 'pg_proc'::regclass and objid = p.oid and deptype in ('e', 'i')
		left join pg_extension e on deptype = 'e' and e.oid = refobjid
		where p.oid ` + side,
		func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Functions), &catalog.Routine{
				ID: r.id(catalog.Functions, 0), Args: r.types(3), Defaults: int(r.number(4)), Variadic: r.flag(5),
				Results: r.types(6), Volatility: r.char(7), Compiled: r.flag(8), Generated: r.flag(9), Extension: r.text(10),
			})
		},
	},
	{
		`select o.oid, nspname, oprname, concat_ws(' ', nullif(oprleft, 0), nullif(oprright, 0)), oprresult, oprcode::oid
		from pg_operator o join pg_namespace n on n.oid = oprnamespace where o.oid ` + side,
		func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Operators), &catalog.Routine{
				ID: r.id(catalog.Operators, 0), Args: r.types(3), Results: r.types(4), Function: r.id(catalog.Functions, 5),
			})
		},
	},
	{
		// pg_range has no rngmultitypid before version 14.
		`select t.oid, nspname, typname, case when typtype = 'b' and typelem <> 0 and typlen < 0 then 'a' else typtype::text end,
			coalesce(nullif(typbasetype, 0), case when typlen < 0 then nullif(typelem, 0) end, r.rngsubtype, m.rngtypid), typrelid
		from pg_type t join pg_namespace n on n.oid = typnamespace
		left join pg_range r on r.rngtypid = t.oid
		left join pg_range m on (to_jsonb(m) ->> 'rngmultitypid')::oid = t.oid
		where t.oid ` + side,
		func(r row) []catalog.Entry {
			return entries(r.naming(catalog.Types), &catalog.Type{
				ID: r.id(catalog.Types, 0), Kind: r.char(3), Inner: r.id(catalog.Types, 4), Relation: r.id(catalog.Relations, 5),
			})
		},
	},
	{
		`select castsource, casttarget, castfunc, castcontext from pg_cast where oid ` + side,
		func(r row) []catalog.Entry {
			return entries(catalog.Cast{
				From: r.id(catalog.Types, 0), To: r.id(catalog.Types, 1), Function: r.id(catalog.Functions, 2), Context: r.char(3),
			})
		},
	},
	{
		`select inhparent, inhrelid from pg_inherits order by 1, 2`,
		func(r row) []catalog.Entry {
			return entries(catalog.Link{Parent: r.id(catalog.Relations, 0), Child: r.id(catalog.Relations, 1)})
		},
	},
	{
		// A partition's copy of a key says nothing that its parent's does not.
		`select conrelid, confrelid, ` + columnNames("conrelid", "conkey") + `, ` + columnNames("confrelid", "confkey") + `,
			confdeltype, confupdtype
		from pg_constraint where contype = 'f' and conparentid = 0 order by oid`,
		func(r row) []catalog.Entry {
			return entries(&catalog.ForeignKey{
				Table: r.id(catalog.Relations, 0), References: r.id(catalog.Relations, 1),
				Columns: r.names(2), Keys: r.names(3), OnDelete: r.char(4), OnUpdate: r.char(5),
			})
		},
	},
	{
		// The trees themselves: pg_get_viewdef would wait for locks.
		`select ev_class, ev_type, ev_action, ev_qual from pg_rewrite where ev_class >= 16384 order by oid`,
		func(r row) []catalog.Entry {
			owner, event := r.id(catalog.Relations, 0), catalog.EventOf(r.text(1))
			rule := entries(&catalog.Definition{Owner: owner, Event: event, Tree: r.text(2)})
			if condition := r.text(3); condition != "<>" {
				rule = append(rule, &catalog.Definition{Owner: owner, Event: event, Tree: condition})
			}
			return rule
		},
	},
	{
		`select adrelid, adbin from pg_attrdef where adbin::text like '%funcid%'
		union all select attrelid, typdefaultbin from pg_type t join pg_attribute on atttypid = t.oid
		where t.oid >= 16384 and attrelid >= 16384 and typdefaultbin::text like '%funcid%' and not atthasdef order by 1, 2`,
		func(r row) []catalog.Entry {
			return entries(&catalog.Definition{Owner: r.id(catalog.Relations, 0), Event: catalog.Default, Tree: r.text(1)})
		},
	},
	{
		`select refobjid, objid from pg_depend join pg_class c on c.oid = objid
		where classid = 'pg_class'::regclass and refclassid = classid and deptype = 'i' and relkind = 'S' order by 2`,
		func(r row) []catalog.Entry {
			identity := catalog.Use{Verb: catalog.Insert, Object: r.id(catalog.Relations, 1)}
			return entries(&catalog.Definition{Owner: r.id(catalog.Relations, 0), Event: catalog.Default, Known: []catalog.Use{identity}})
		},
	},
	{
		`select refobjid, objid, attname from pg_depend join pg_class c on c.oid = objid
		join pg_attribute on attrelid = refobjid and attnum = refobjsubid
		where classid = 'pg_class'::regclass and refclassid = classid and deptype in ('a', 'i') and relkind = 'S' order by 2`,
		func(r row) []catalog.Entry {
			owned := catalog.Use{Object: r.id(catalog.Relations, 1), Columns: []string{r.text(2)}}
			return entries(&catalog.Definition{Owner: r.id(catalog.Relations, 0), Event: catalog.Owns, Known: []catalog.Use{owned}})
		},
	},
	{
		`select oid, typdefaultbin from pg_type where oid >= 16384 and typdefaultbin::text like '%funcid%' order by oid`,
		func(r row) []catalog.Entry {
			return entries(&catalog.Definition{Owner: r.id(catalog.Types, 0), Event: catalog.Default, Tree: r.text(1)})
		},
	},
	{
		`select contypid, conbin from pg_constraint where contypid >= 16384 and conbin is not null order by oid`,
		func(r row) []catalog.Entry {
			return entries(&catalog.Definition{Owner: r.id(catalog.Types, 0), Event: catalog.Check, Tree: r.text(1)})
		},
	},
	bodies,
	{
		dependencies,
		func(r row) []catalog.Entry {
			return entries(catalog.Dependency{
				Object: r.id(classes[r.text(0)], 1), Part: r.flag(2), On: r.id(classes[r.text(3)], 4), Column: r.text(5), Loses: r.text(6),
			})
		},
	},
	{
		`select 1 where current_setting('server_encoding') <> 'UTF8'`,
		func(row) []catalog.Entry { return entries(catalog.Transcoded{}) },
	},
	{
		`select 1 from pg_subscription limit 1`,
		func(row) []catalog.Entry { return entries(catalog.Subscribed{}) },
	},
}

var classes = map[string]catalog.Class{"pg_class": catalog.Relations, "pg_proc": catalog.Functions, "pg_type": catalog.Types}

// dependencies puts each rule, constraint, default, trigger, policy, index and
// statistics object down to its table or domain, and each row or array type to
// what it is made from.
const dependencies = `
with part (classid, objid, class, oid, whole) as (
	select tableoid, oid, 'pg_class', ev_class, ev_type = '1' from pg_rewrite
	union all select tableoid, oid, 'pg_class', conrelid, false from pg_constraint where conrelid <> 0
	union all select tableoid, oid, 'pg_type', contypid, false from pg_constraint where contypid <> 0
	union all select tableoid, oid, 'pg_class', adrelid, false from pg_attrdef
	union all select tableoid, oid, 'pg_class', tgrelid, false from pg_trigger
	union all select tableoid, oid, 'pg_class', polrelid, false from pg_policy
	union all select tableoid, oid, 'pg_class', stxrelid, false from pg_statistic_ext
	union all select 'pg_class'::regclass, indexrelid, 'pg_class', indrelid, false from pg_index
)
select distinct coalesce(p.class, d.classid::regclass::text),
	coalesce(p.oid, case when d.classid in ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_type'::regclass) then d.objid end),
	coalesce(not p.whole, d.objsubid <> 0),
	case when e.typrelid <> 0 then 'pg_class' else d.refclassid::regclass::text end,
	coalesce(nullif(e.typrelid, 0), e.oid, d.refobjid),
	case when d.refobjsubid <> 0 and d.refclassid = 'pg_class'::regclass then
		(select attname from pg_attribute where attrelid = d.refobjid and attnum = d.refobjsubid) end,
	case when d.objsubid <> 0 and d.classid = 'pg_class'::regclass then
		(select attname from pg_attribute where attrelid = d.objid and attnum = d.objsubid) end
from pg_depend d
left join part p on p.classid = d.classid and p.objid = d.objid
left join pg_type t on d.refclassid = 'pg_type'::regclass and t.oid = d.refobjid
left join pg_type e on e.oid = coalesce(nullif(t.typelem, 0), t.oid)
where d.deptype = 'n' and d.refobjid >= 16384
	and d.refclassid in ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_type'::regclass)
order by 2, 5`
