package pgcatalog

import "github.com/wirelatch/wirelatch/parsers/sql/catalog"

// dependencies puts each rule, constraint, default, trigger, policy, index and
// statistics object down to its table or domain, and each row or array type to
// what it is made from.
var dependencies = source{
	query: `with part (classid, objid, class, oid, whole) as (
		select tableoid, oid, 'pg_class', ev_class, ev_type = '1' from pg_rewrite where {ev_class}
		union all select tableoid, oid, 'pg_class', conrelid, false from pg_constraint where conrelid <> 0 and {conrelid}
		union all select tableoid, oid, 'pg_type', contypid, false from pg_constraint where contypid > 0 and {contypid}
		union all select tableoid, oid, 'pg_class', adrelid, false from pg_attrdef where {adrelid}
		union all select tableoid, oid, 'pg_class', tgrelid, false from pg_trigger where {tgrelid}
		union all select tableoid, oid, 'pg_class', polrelid, false from pg_policy where {polrelid}
		union all select tableoid, oid, 'pg_class', stxrelid, false from pg_statistic_ext where {stxrelid}
		union all select 'pg_class'::regclass, indexrelid, 'pg_class', indrelid, false from pg_index where {indrelid}
		union all select tableoid, oid, 'pg_class', oid, null from pg_class where relkind not in ('i', 'I') and {oid}
		union all select tableoid, oid, 'pg_proc', oid, null from pg_proc where {oid}
		union all select tableoid, oid, 'pg_type', oid, null from pg_type where {oid}
	)
	select distinct p.oid, ` + dependedOn + `, p.class, coalesce(not p.whole, d.objsubid <> 0),
		case when d.objsubid <> 0 and d.classid = 'pg_class'::regclass then
			(select attname from pg_attribute where attrelid = d.objid and attnum = d.objsubid) end
	from part p cross join lateral (select * from pg_depend where classid = p.classid and objid = p.objid ` + fence + `) d ` + onUsersObject + ` order by 1, 4`,
	borrows: true,
	entries: dependency,
}

// otherDependencies are those of casts, operators and every other class. They
// are few, which the planner cannot tell.
var otherDependencies = source{
	group: common,
	query: `set local enable_seqscan = off; select distinct null::oid, ` + dependedOn + `, '', d.objsubid <> 0, ''
	from (select * from pg_depend where classid = any (array(
		select oid from pg_class where oid < 16384 and relkind = 'r' and relname not in
		('pg_rewrite', 'pg_constraint', 'pg_attrdef', 'pg_trigger', 'pg_policy', 'pg_statistic_ext', 'pg_class', 'pg_proc', 'pg_type')
	)) offset 0) d ` + onUsersObject + ` order by 4; set local enable_seqscan to default`,
	entries: dependency,
}

const (
	dependedOn = `case when d.refobjsubid <> 0 then d.refobjid end,
		case when e.typrelid <> 0 then 'pg_class' else d.refclassid::regclass::text end,
		coalesce(nullif(e.typrelid, 0), e.oid, d.refobjid),
		case when d.refobjsubid <> 0 and d.refclassid = 'pg_class'::regclass then
			(select attname from pg_attribute where attrelid = d.refobjid and attnum = d.refobjsubid) end`

	onUsersObject = `left join lateral (select oid, typelem from pg_type where d.refclassid = 'pg_type'::regclass and oid = d.refobjid ` + fence + `) t on true
	left join lateral (select oid, typrelid from pg_type where oid = coalesce(nullif(t.typelem, 0), t.oid) ` + fence + `) e on true
	where d.deptype = 'n' and d.refobjid >= 16384
		and d.refclassid in ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_type'::regclass)`
)

var classes = map[string]catalog.Class{"pg_class": catalog.Relations, "pg_proc": catalog.Functions, "pg_type": catalog.Types}

func dependency(r row) []catalog.Entry {
	return entries(catalog.Dependency{
		Object: r.id(classes[r.text(5)], 0), Part: r.flag(6), Loses: r.text(7), On: r.id(classes[r.text(2)], 3), Column: r.text(4),
	})
}
