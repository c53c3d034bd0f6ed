// Package catalog holds a database's definitions, as far as they decide what a
// statement does. A [Catalog] is a snapshot, and an [Overlay] adds what a
// transaction has done since. Neither is ever changed.
package catalog

// A Class is a kind of object that has names of its own.
type Class uint8

const (
	Relations Class = iota + 1
	Functions
	Operators
	Types
	Schemas
)

// An ID is a class and an OID. The zero ID is no object.
type ID uint64

// firstUserOID is where the objects that initdb made end.
const firstUserOID = 16384

// ID returns the ID of the class's object with that OID.
func (c Class) ID(oid uint32) ID {
	if oid == 0 {
		return 0
	}
	return ID(c)<<56 | ID(oid)
}

// Class returns the object's class.
func (id ID) Class() Class { return Class(id >> 56) }

// Builtin reports whether the object comes with PostgreSQL.
func (id ID) Builtin() bool { return id != 0 && id<<8>>8 < firstUserOID }

// A Name is qualified by its schema, unless it is a schema's own.
type Name struct{ Schema, Name string }

// An Entry is one thing that a catalog knows.
type Entry interface{ addTo(*index) }

// A Naming says what a name stands for. The latest one for a name counts most.
type Naming struct {
	ID
	Name
	State State

	// Epoch counts the times that the transaction may have been rolled back
	// before this naming. One from an earlier epoch may have been undone.
	Epoch int
}

// A State is how sure a [Naming] is.
type State uint8

const (
	Committed State = iota // read from the server
	Created                // the name stands for this object alone
	Ensured                // it stands for this object or an earlier one
	Doubtful               // it may stand for this object, or for nothing
)

// A Schema says who may use it; a search skips it for everyone else.
type Schema struct {
	Name   string
	Public bool
	Users  []string // some of the roles that may
}

// A Relation is a table, view, index, sequence or composite type.
type Relation struct {
	ID
	Kind      byte // as in pg_class.relkind
	Partition bool
	Version   uint32 // changes when it is renamed or moved
	RowType   ID
	Table     ID // an index's
}

// Values of [Relation.Kind].
const (
	PlainTable       = 'r'
	PartitionedTable = 'p'
	PlainView        = 'v'
	MaterializedView = 'm'
	Index            = 'i'
	Sequence         = 'S'
)

// A Column belongs to a relation.
type Column struct {
	Relation ID
	Name     string
	Type     ID
}

// Reshaped marks a relation whose columns may no longer be as listed.
type Reshaped struct{ ID }

// A Routine is a function, procedure, aggregate or operator.
type Routine struct {
	ID
	Args     []ID // the types that it takes
	Defaults int  // how many of the last may be left out
	Variadic bool
	AnyArgs  bool // its arguments are not known
	Results  []ID

	Function ID // behind an operator

	Volatility byte   // as in pg_proc.provolatile
	Compiled   bool   // written in C
	Generated  bool   // made by the server along with a type
	Extension  string // the one that it belongs to
}

// Accepts reports whether a call may have that many arguments.
func (r *Routine) Accepts(args int) bool {
	return r.AnyArgs || args >= len(r.Args)-r.Defaults && (args <= len(r.Args) || r.Variadic)
}

// A Mover is a function that may change its caller's search path or role.
type Mover struct{ ID }

// A Type is made of its inner type, or of its relation's columns.
type Type struct {
	ID
	Kind     byte // as in pg_type.typtype, or [Array]
	Inner    ID
	Relation ID
}

// Values of [Type.Kind].
const (
	Array      = 'a'
	Composite  = 'c'
	Domain     = 'd'
	Multirange = 'm'
	Pseudo     = 'p'
)

// A Cast converts between types, with a function unless that is zero.
type Cast struct {
	From, To, Function ID
	Context            byte // as in pg_cast.castcontext
}

// Values of [Cast.Context].
const (
	Implicit   = 'i'
	Assignment = 'a'
)

// A Link joins a table to its partition or inheritance child.
type Link struct{ Parent, Child ID }

// A ForeignKey is Table (Columns) REFERENCES References (Keys). Where a list of
// columns is nil, any may be meant.
type ForeignKey struct {
	Table, References  ID
	Columns, Keys      []string
	OnDelete, OnUpdate byte // as in pg_constraint.confdeltype
}

// A Dependency is what DROP ... CASCADE follows.
type Dependency struct {
	Object ID     // zero if it is of no class known here
	Part   bool   // only a column, constraint, trigger or the like of Object depends
	Loses  string // that part, if it is a column
	On     ID
	Column string // of On, if only that
}

// Transcoded marks a database whose encoding is not UTF-8.
type Transcoded struct{}

// Subscribed marks a server with a subscription, which may hold a password.
type Subscribed struct{}
