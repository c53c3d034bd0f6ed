package pgcatalog

import (
	"encoding/json"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

// layouts is read only for rules on columns. A generated column's sources come
// from its tree, since versions differ in how pg_depend has them.
var layouts = source{
	query: `select c.oid,
		(select json_agg(json_build_object('number', a.attnum, 'name', a.attname, 'from', case when a.attgenerated <> '' then
			(select json_agg(s.attname order by s.attnum) from pg_attrdef d join pg_attribute s on s.attrelid = d.adrelid
			where d.adrelid = c.oid and d.adnum = a.attnum and d.adbin::text like '%:varattno ' || s.attnum || ' %') end) order by a.attnum)
		from pg_attribute a where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped),
		(select json_object_agg(name, (select json_agg(attname order by attnum) from pg_attribute where attrelid = c.oid and attnum = any (conkey)))
		from pg_constraint, unnest(case contype when 'p' then array[conname, ''] else array[conname] end) name
		where conrelid = c.oid and contype in ('p', 'u')),
		(select ev_action from pg_rewrite where ev_class = c.oid and ev_type = '1')
	from pg_class c where c.oid >= 16384 and {c.oid} and relkind in ('r', 'p', 'v', 'm', 'f')`,
	entries: func(r row) []catalog.Entry {
		layout := &catalog.Layout{ID: r.id(catalog.Relations, 0), Query: r.text(3)}
		if json.Unmarshal(r[1], &layout.Attributes) != nil || r[2] != nil && json.Unmarshal(r[2], &layout.Keys) != nil {
			return nil // it has no columns
		}
		return entries(layout)
	},
}
