package sql

import (
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

// guardedCatalogs show data or secrets: in the given column, or if "" in any.
var guardedCatalogs = map[string]string{
	"pg_authid": "", "pg_shadow": "", "pg_largeobject": "",
	"pg_statistic": "", "pg_statistic_ext_data": "", "pg_stats": "", "pg_stats_ext": "", "pg_stats_ext_exprs": "",
	"pg_hba_file_rules": "", "pg_ident_file_mappings": "", "pg_file_settings": "",
	"pg_user_mapping": "", "user_mapping_options": "", "_pg_user_mappings": "", "pg_user_mappings": "umoptions",
	"pg_stat_activity": "query", "pg_subscription": "subconninfo", "pg_stat_wal_receiver": "conninfo",
}

// accessSystem is access for PostgreSQL's own tables and views, which are not looked into.
func (r *resolver) accessSystem(id catalog.ID, a access) {
	for _, name := range r.view.Names(id) {
		column, guarded := guardedCatalogs[name.Name]
		if r.context.Columns != nil && guarded && column == "" && strings.HasPrefix(name.Name, "pg_stat") {
			r.emit(verbSelect, anything, true) // samples of any column
		}
		switch {
		case a.verb != verbSelect && name.Name == "pg_settings":
			r.refuse(errUnknownSetting())
		case a.verb == verbLock:
			r.emitGuarded(a.verb, name)
		case a.verb != verbSelect:
			r.emitGuarded(a.verb, name)
			r.emitWord(verbAdmin, "write_catalog")
			r.learn()
		case !guarded, name.Name == "pg_subscription" && !r.view.Subscribed():
			r.emit(verbSelect, name, true)
		case column == "" || a.indirect:
			r.emitGuarded(verbSelect, name)
		default:
			r.last(func() {
				if r.spend(len(r.query.sources)); r.query.mayRead(id, column) {
					r.emitGuarded(verbSelect, name)
				} else {
					r.emit(verbSelect, name, true)
				}
			})
		}
	}
}

// completeDotted treats a written effect on a system schema as the resolver would.
func completeDotted(effect *policy.Effect) {
	effect.Target.Open = true
	if len(effect.Target.Segments) < 2 || effect.Verb == verbCall {
		return
	}
	schema, name := &effect.Target.Segments[0], effect.Target.Segments[1]
	system := !schema.Any && (schema.Name == systemSchema || schema.Name == "information_schema")
	_, showsData := guardedCatalogs[name.Name]
	effect.Implied = system && effect.Verb == verbSelect && !showsData && !name.Any
	schema.Guarded = system && !effect.Implied || !schema.Any && strings.HasPrefix(schema.Name, "pg_toast")
}
