package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// A Lock is a mode in which a table is locked. A greater one blocks more.
type Lock int

// The modes that changing a definition takes. Zero is none that is known.
const (
	shareUpdateExclusive Lock = iota + 1
	share
	shareRowExclusive
	exclusive
	accessExclusive
)

func (l Lock) String() string {
	return [...]string{"", "SHARE UPDATE EXCLUSIVE", "SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"}[l]
}

// Blocks says in words what has to wait for the lock.
func (l Lock) Blocks() string {
	switch l {
	case shareUpdateExclusive:
		return "neither reads nor writes"
	case accessExclusive:
		return "reads and writes"
	}
	return "writes"
}

// Redefines returns the quoted names of the existing tables that the script
// alters, empties or drops, and the strongest lock that it takes.
func (s *Script) Redefines(plan *Plan, c *Catalog) (tables []string, strongest Lock) {
	const most = 20
	for _, e := range plan.Effects {
		if (e.Verb == verbAlter || e.Verb == verbDrop || e.Verb == verbTruncate) && !e.Implied && len(tables) < most &&
			plan.isOfKind(c, e, catalog.PlainTable, catalog.PartitionedTable, catalog.MaterializedView) {
			if name := quoteQualified(nameOfEffect(e)); !slices.Contains(tables, name) {
				tables = append(tables, name)
			}
		}
	}
	for _, stmt := range s.statements {
		strongest = max(strongest, lockOf(stmt.tree))
	}
	return tables, strongest
}

func lockOf(n *syntax.Node) (lock Lock) {
	switch kind := n.Kind(); {
	case kind == "RefreshMatViewStmt" && n.Flag("concurrent"):
		return exclusive
	case n.Flag("concurrent"), kind == "CommentStmt", kind == "CreateStatsStmt", kind == "RenameStmt" && n.Str("renameType") == "OBJECT_INDEX":
		return shareUpdateExclusive
	case kind == "IndexStmt":
		return share
	case kind == "CreateTrigStmt":
		return shareRowExclusive
	case kind == "AlterTableStmt":
		for command := range n.Get("cmds").Each {
			lock = max(lock, lockOfAlteration(command))
		}
	case n.Get("partbound") != nil, slices.Contains([]string{
		"TruncateStmt", "DropStmt", "RenameStmt", "AlterObjectSchemaStmt", "RuleStmt", "CreatePolicyStmt", "AlterPolicyStmt", "RefreshMatViewStmt",
	}, kind):
		return accessExclusive
	}
	return lock
}

func lockOfAlteration(command *syntax.Node) Lock {
	kind := strings.TrimPrefix(command.Str("subtype"), "AT_")
	switch {
	case slices.Contains([]string{"SetStatistics", "SetOptions", "ResetOptions", "ClusterOn", "DropCluster", "ValidateConstraint"}, kind):
		return shareUpdateExclusive
	case kind == "SetRelOptions" || kind == "ResetRelOptions":
		for option := range command.Get("def").Each {
			if name := option.Str("defname"); name != "fillfactor" && name != "parallel_workers" && !strings.Contains(name, "vacuum") {
				return accessExclusive
			}
		}
		return shareUpdateExclusive
	case strings.Contains(kind, "Trig"), kind == "AddConstraint" && command.Get("def").Str("contype") == "CONSTR_FOREIGN":
		return shareRowExclusive
	}
	return accessExclusive
}
