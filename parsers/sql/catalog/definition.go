package catalog

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// What a definition can do, and the first four, when it runs.
const (
	Select policy.Verb = "select"
	Insert policy.Verb = "insert"
	Update policy.Verb = "update"
	Delete policy.Verb = "delete"
	Lock   policy.Verb = "lock"
	Notify policy.Verb = "notify"
	Call   policy.Verb = "call"
	Admin  policy.Verb = "admin"
)

// Events that are not statements.
const (
	Default policy.Verb = "default" // a column is given no value
	Check   policy.Verb = "check"   // a value is made for a domain
	Owns    policy.Verb = "owns"    // never: it names a column's own sequence
)

// A Definition is SQL that the server keeps, and runs when Event happens to Owner.
type Definition struct {
	Owner ID
	Event policy.Verb

	// Tree is a pg_node_tree, read on first use. Without one, Known is all.
	Tree  string
	Known []Use

	once sync.Once
}

// A Use is one thing that a definition does, before its consequences.
type Use struct {
	Verb   policy.Verb
	Object ID            // a relation, function or operator; for Check, a domain
	Target policy.Target // if there is no Object

	Only    bool     // leaves the table's children out
	Columns []string // those that an update sets; nil for any
	Base    bool     // in the outermost FROM, where a write to the view goes
	Operand ID       // the relation that is a call's constant first argument
	Result  ID       // the type that a call returns, if that is a user's
}

// Uses returns what the definition does.
func (d *Definition) Uses() []Use {
	d.once.Do(func() {
		if d.Tree == "" {
			return
		}
		root, err := syntax.ParseStored(d.Tree)
		if err != nil {
			d.Known = append(d.Known, unknownUse)
			return
		}
		d.read(root)
	})
	return d.Known
}

var unknownUse = Use{Verb: Admin, Target: policy.Word.Target("unreadable_definition")}

// EventOf returns the verb for a CmdType as catalogs store it, or "".
func EventOf(commandType string) policy.Verb {
	switch commandType {
	case "1":
		return Select
	case "2":
		return Update
	case "3":
		return Insert
	case "4":
		return Delete
	}
	return ""
}

func (d *Definition) read(root *syntax.Node) {
	called := map[[3]ID]bool{}
	call := func(verb policy.Verb, id, operand, result ID) {
		if key := [3]ID{id, operand, result}; id != 0 && !called[key] {
			called[key] = true
			d.Known = append(d.Known, Use{Verb: verb, Object: id, Operand: operand, Result: result})
		}
	}
	for n := range root.All {
		if n.Kind() == "QUERY" {
			d.readQuery(n, n == root.Item(0))
		}
		for field := range n.Each {
			switch field.Field {
			case "funcid", "opfuncid", "aggfnoid", "winfnoid", "tsmhandler":
				result := cmp.Or(userType(n.Get("funcresulttype")), userType(n.Get("opresulttype")))
				call(Call, Functions.ID(oid(field)), relationConstant(n.Get("args").Item(0)), result)
			case "opno", "eqop", "sortop":
				call(Call, Operators.ID(oid(field)), 0, 0)
			case "opnos":
				for operator := range field.Each {
					call(Call, Operators.ID(oid(operator)), 0, 0)
				}
			case "funccoltypes", "coltypes":
				if n.Kind() != "RANGETBLENTRY" { // which only repeats the types of a WITH query
					for column := range field.Each {
						call(Check, userType(column), 0, 0)
					}
				}
			}
		}
		switch n.Kind() {
		case "COERCETODOMAIN", "COERCEVIAIO":
			call(Check, userType(n.Get("resulttype")), 0, 0)
		case "JSONRETURNING":
			call(Check, userType(n.Get("typid")), 0, 0)
		}
	}
}

func userType(n *syntax.Node) ID {
	if id := Types.ID(oid(n)); !id.Builtin() {
		return id
	}
	return 0
}

func (d *Definition) readQuery(query *syntax.Node, outermost bool) {
	verb := EventOf(query.Str("commandType"))
	switch utility := query.Get("utilityStmt"); {
	case strings.HasPrefix(utility.Kind(), "NOTIFY"):
		d.Known = append(d.Known, Use{Verb: Notify, Target: policy.Word.Target(unescape(utility.Str("conditionname")))})
	case verb == "" && query.Get("rtable").Len() > 0 && oid(query.Get("resultRelation")) != 0:
		d.Known = append(d.Known, unknownUse) // MERGE, which no server allows here yet
	}
	for i := range query.Get("rtable").Len() {
		entry := query.Get("rtable").Item(i)
		use := Use{Verb: Select, Object: Relations.ID(oid(entry.Get("relid"))), Only: !entry.Flag("inh"), Base: outermost}
		if use.Object == 0 {
			continue
		}
		switch {
		case int(oid(query.Get("resultRelation"))) == i+1 && verb != "":
			d.Known = append(d.Known, Use{Verb: verb, Object: use.Object, Only: use.Only && verb != Insert})
			if action := query.Get("onConflict").Str("action"); action == "2" {
				d.Known = append(d.Known, Use{Verb: Update, Object: use.Object})
			} else if action == "" && verb == Insert {
				continue
			}
		case entry.Str("rellockmode") == "2":
			d.Known = append(d.Known, Use{Verb: Lock, Object: use.Object, Only: use.Only})
		case use.Object == d.Owner && !entry.Flag("inFromCl"):
			continue // OLD and NEW
		}
		d.Known = append(d.Known, use)
	}
}

func oid(n *syntax.Node) uint32 {
	number, _ := strconv.ParseUint(n.Text(), 10, 32) // anything else is no object
	return uint32(number)
}

const regclassOID = 2205

// relationConstant returns the relation that a regclass constant names, or 0.
func relationConstant(n *syntax.Node) ID {
	if n.Kind() != "CONST" || oid(n.Get("consttype")) != regclassOID || n.Get("constvalue").Len() < 4 {
		return 0
	}
	var datum []byte
	for item := range n.Get("constvalue").Each {
		signed, _ := strconv.Atoi(item.Text())
		datum = append(datum, byte(signed&0xff))
	}
	if low := binary.LittleEndian.Uint32(datum); low != 0 {
		return Relations.ID(low)
	}
	return Relations.ID(binary.BigEndian.Uint32(datum[len(datum)-4:]))
}

func unescape(name string) string {
	var plain strings.Builder
	for i := 0; i < len(name); i++ {
		if name[i] == '\\' && i+1 < len(name) {
			i++
		}
		plain.WriteByte(name[i])
	}
	return plain.String()
}
