package sql

import (
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// kindOf is a statement's name in sql.kind and admin targets: CreateRoleStmt is create_role.
func kindOf(n *syntax.Node) string {
	if kind, ok := kindNames[n.Kind()]; ok {
		return kind
	}
	switch n.Kind() {
	case "VacuumStmt":
		if !n.Flag("is_vacuumcmd") {
			return "analyze"
		}
	case "DefineStmt":
		return "create_" + objectKind(n.Str("kind"))
	}
	var kind []byte
	for i, c := range []byte(strings.TrimSuffix(n.Kind(), "Stmt")) {
		if i > 0 && c < 'a' {
			kind = append(kind, '_')
		}
		kind = append(kind, c|0x20)
	}
	return string(kind)
}

func objectKind(objectType string) string {
	return strings.ToLower(strings.TrimPrefix(objectType, "OBJECT_"))
}

// kindNames has the commonest kinds, and those that the parser names oddly.
var kindNames = map[string]string{
	"SelectStmt": "select", "InsertStmt": "insert", "UpdateStmt": "update", "DeleteStmt": "delete",
	"CreateStmt": "create_table", "ViewStmt": "create_view", "IndexStmt": "create_index", "RuleStmt": "create_rule",
	"CreateSeqStmt": "create_sequence", "AlterSeqStmt": "alter_sequence", "CreateTrigStmt": "create_trigger",
	"CompositeTypeStmt": "create_type", "CreateEnumStmt": "create_type", "CreateRangeStmt": "create_type",
	"AlterEnumStmt": "alter_type", "AlterObjectSchemaStmt": "rename", "RefreshMatViewStmt": "refresh",
	"VariableSetStmt": "set", "CheckPointStmt": "checkpoint", "CreatedbStmt": "create_database", "DropdbStmt": "drop_database",
	"CreateEventTrigStmt": "create_event_trigger", "AlterEventTrigStmt": "alter_event_trigger", "CreatePLangStmt": "create_language",
	"CreateTableSpaceStmt": "create_tablespace", "DropTableSpaceStmt": "drop_tablespace", "SecLabelStmt": "security_label",
	"AlterTSDictionaryStmt": "alter_tsdictionary", "AlterTSConfigurationStmt": "alter_tsconfiguration",
}
