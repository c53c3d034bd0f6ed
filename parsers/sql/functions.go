package sql

import (
	"fmt"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// A conduct is what calling a function amounts to.
type conduct uint8

const (
	needsRule conduct = iota
	harmless
	drawsSequence
	setsSequence
	setsSetting
	notifies
	readsActivity // shows other sessions' query text
	readsAnyTable
	runsAnySQL
	makesAnyType // and so runs any domain's check
)

func conducts(lists map[conduct]string) map[string]conduct {
	table := map[string]conduct{}
	for conduct, names := range lists {
		for name := range strings.FieldsSeq(names) {
			table[name] = conduct
		}
	}
	return table
}

// builtinConduct has the exceptions to the rule that a built-in function is
// harmless unless it is volatile.
var builtinConduct = conducts(map[conduct]string{
	harmless: `
		random random_normal setseed array_sample array_shuffle gen_random_uuid uuidv4 uuidv7 bernoulli system
		clock_timestamp timeofday current_query pg_sleep pg_sleep_for pg_sleep_until
		currval lastval pg_sequence_last_value pg_get_sequence_data
		pg_advisory_unlock pg_advisory_unlock_shared pg_advisory_unlock_all
		pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size pg_tablespace_size
		pg_partition_tree pg_partition_ancestors pg_collation_actual_version pg_database_collation_actual_version
		pg_lock_status pg_blocking_pids pg_safe_snapshot_blocking_pids pg_prepared_xact pg_get_multixact_members
		pg_export_snapshot pg_xact_status txid_status pg_xact_commit_timestamp pg_xact_commit_timestamp_origin pg_last_committed_xact
		pg_is_in_recovery pg_is_wal_replay_paused pg_get_wal_replay_pause_state pg_get_wal_resource_managers
		pg_current_wal_lsn pg_current_wal_insert_lsn pg_current_wal_flush_lsn
		pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp
		pg_control_checkpoint pg_control_init pg_control_recovery pg_control_system
		pg_jit_available pg_notification_queue_usage pg_get_wait_events
		pg_stat_clear_snapshot pg_stat_force_next_flush pg_stat_have_stats
		pg_stat_get_io pg_stat_get_backend_io pg_stat_get_backend_wal pg_stat_get_recovery_prefetch
		pg_stat_get_xact_blocks_fetched pg_stat_get_xact_blocks_hit pg_stat_get_xact_numscans
		pg_stat_get_xact_function_calls pg_stat_get_xact_function_self_time pg_stat_get_xact_function_total_time
		pg_stat_get_xact_tuples_deleted pg_stat_get_xact_tuples_fetched pg_stat_get_xact_tuples_hot_updated
		pg_stat_get_xact_tuples_inserted pg_stat_get_xact_tuples_newpage_updated
		pg_stat_get_xact_tuples_returned pg_stat_get_xact_tuples_updated`,
	needsRule: `txid_current pg_current_xact_id pg_stat_get_wal_receiver
		fmgr_c_validator fmgr_sql_validator fmgr_internal_validator`,
	drawsSequence: `nextval`,
	setsSequence:  `setval`,
	setsSetting:   `set_config`,
	notifies:      `pg_notify`,
	readsActivity: `pg_stat_get_activity pg_stat_get_backend_activity`,
	readsAnyTable: `table_to_xml table_to_xml_and_xmlschema schema_to_xml schema_to_xml_and_xmlschema
		database_to_xml database_to_xml_and_xmlschema
		pg_logical_slot_get_changes pg_logical_slot_get_binary_changes pg_logical_slot_peek_changes pg_logical_slot_peek_binary_changes`,
	runsAnySQL:   `query_to_xml query_to_xmlschema query_to_xml_and_xmlschema cursor_to_xml ts_stat ts_rewrite`,
	makesAnyType: `domain_in record_in array_in range_in multirange_in pg_input_is_valid pg_input_error_info`,
})

// extensionConduct has the exceptions among extensions' functions.
var extensionConduct = conducts(map[conduct]string{
	harmless: `uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 gen_random_uuid gen_random_bytes gen_salt
		pgp_sym_encrypt pgp_sym_encrypt_bytea pgp_pub_encrypt pgp_pub_encrypt_bytea normal_rand system_rows system_time`,
	readsAnyTable: `get_raw_page bt_page_items dblink_build_sql_insert dblink_build_sql_update`,
	runsAnySQL:    `crosstab crosstab2 crosstab3 crosstab4 connectby xpath_table dblink dblink_exec dblink_open dblink_send_query`,
})

// readsArguments reports whether a call's effects may depend on its constants.
func readsArguments(function string) bool {
	conduct := builtinConduct[function]
	return conduct >= drawsSequence && conduct <= notifies
}

func changesScope(function string) bool {
	return builtinConduct[function] == setsSetting || builtinConduct[function] == runsAnySQL || extensionConduct[function] == runsAnySQL
}

// conductOf classifies a function, or an operator by its function.
func (r *resolver) conductOf(id catalog.ID) conduct {
	routine, names := r.view.Routine(id), r.view.Names(id)
	switch {
	case id.Class() == catalog.Operators && id.Builtin():
		return harmless
	case routine.Function != 0:
		return r.conductOf(routine.Function)
	case len(names) == 0:
		return needsRule
	}
	name, calm := names[0].Name, routine.Volatility == 'i' || routine.Volatility == 's'
	if id.Builtin() {
		// ts_rewrite runs SQL only in its form with two arguments.
		if conduct, listed := builtinConduct[name]; listed && (name != "ts_rewrite" || !calm) {
			return conduct
		}
	} else if conduct, listed := extensionConduct[name]; listed && routine.Extension != "" && routine.Compiled {
		return conduct
	}
	trusted := id.Builtin() || routine.Generated || routine.Extension != "" && (routine.Compiled || routine.Volatility == 'i')
	if trusted && calm {
		return harmless
	}
	return needsRule
}

// invoke adds the effects of calling a function or operator. The call is nil
// unless the statement spells it out.
func (r *resolver) invoke(id catalog.ID, call *syntax.Node) {
	conduct := r.conductOf(id)
	if function := r.view.Routine(id).Function; function != 0 {
		id = function
	}
	args := call.Get("args")
	switch conduct {
	case harmless:
		return
	case drawsSequence, setsSequence:
		r.useSequence(conduct, r.sequenceNamed(args.Item(0)))
		return
	case setsSetting:
		r.setConfig(call)
		return
	case notifies:
		channel, _ := stringConstant(args.Item(0), "text")
		r.notify(channel)
		return
	}
	r.remember(catalog.Use{Verb: verbCall, Object: id})
	switch conduct {
	case makesAnyType:
		for _, domain := range r.view.CheckedDomains() {
			r.checkDomains(domain)
		}
	case readsActivity:
		r.emitGuarded(verbSelect, catalog.Name{Schema: systemSchema, Name: "pg_stat_activity"})
	case runsAnySQL:
		r.emitWord(verbAdmin, "dynamic_sql")
		r.mayUsePath(paths{unknown: true})
		fallthrough
	case readsAnyTable:
		r.emit(verbSelect, anything, false)
		r.emitGuarded(verbSelect, catalog.Name{Schema: systemSchema})
		fallthrough
	default:
		r.emitObject(verbCall, id, false)
		r.mayMove(id)
	}
}

// mayMove forgets the search path and role if running the function may change them.
func (r *resolver) mayMove(function catalog.ID) {
	if r.view.Moves(function) {
		r.mayUsePath(paths{unknown: true})
		r.mayBecome("")
	}
}

// callStored is invoke for a call in a definition.
func (r *resolver) callStored(use catalog.Use) {
	if conduct := r.conductOf(use.Object); use.Operand != 0 && (conduct == drawsSequence || conduct == setsSequence) {
		r.useSequence(conduct, []ref{{id: use.Operand}})
		return
	}
	if r.populates(use.Object) {
		r.checkDomains(use.Result)
	}
	r.invoke(use.Object, nil)
}

// stringConstant reads 'text' or 'text'::typeName, and returns its node too.
func stringConstant(n *syntax.Node, typeName string) (string, *syntax.Node) {
	n = withoutCast(n, typeName)
	if !n.IsString() || n.Text() == syntax.Unknown {
		return "", nil
	}
	return n.Text(), n
}

func withoutCast(n *syntax.Node, typeName string) *syntax.Node {
	if cast := n.Get("typeName"); n.Kind() == "TypeCast" && cast.Get("typmods") == nil && cast.Get("arrayBounds") == nil {
		if name := nameOf(cast.Get("names")); name.Name == typeName && (name.Schema == "" || name.Schema == systemSchema) {
			return n.Get("arg")
		}
	}
	return n
}

// notify adds the effect on a channel; if that is empty, on any.
func (r *resolver) notify(channel string) {
	defer func(outer facts) { r.facts = outer }(r.facts)
	r.facts.hasWhere = true // like an insert, it has no rows to choose among
	r.remember(catalog.Use{Verb: verbNotify, Target: policy.Word.Target(channel)})
	r.emitWord(verbNotify, channel)
}

// FunctionCall returns the plan of a fast-path call, and the function's name.
// It is always a direct call, with arguments that may be anything.
func FunctionCall(oid uint32, c Context) (plan *Plan, name string) {
	r, id := newResolver(c), catalog.Functions.ID(oid)
	names := r.view.Names(id)
	r.analyze(nil, func() {
		r.facts.kind = "function_call"
		r.emitObject(verbCall, id, false)
		r.invoke(id, nil)
		for _, arg := range r.view.Routine(id).Args {
			r.checkDomains(arg)
		}
	})
	if len(names) == 0 {
		r.plan.Missing = true
		r.refuse(&Error{Code: "42883", Message: fmt.Sprintf("function with OID %d does not exist", oid)})
		return r.finish(), fmt.Sprint(oid)
	}
	return r.finish(), quoteName(names[0].Schema) + "." + quoteName(names[0].Name)
}
