// Package sql works out what PostgreSQL statements would do.
//
// [Parser.Parse] reads text, and [Script.Resolve] looks its names up as the
// server would. Where a name may mean several things, the plan has the effects
// of all of them; a statement that is not understood has the effect admin.
// The package does no I/O.
package sql

import (
	"time"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// MaxStatementBytes is the longest text that is parsed.
const MaxStatementBytes = syntax.MaxBytes

// An Error is a refusal with its SQLSTATE: what [Parser.Parse] returns and
// [Plan.Problem] holds.
type Error = syntax.Error

// A Catalog is an immutable snapshot of a database's definitions.
type Catalog = catalog.Catalog

// Builtin returns the catalog of an empty database, for use with no server.
func Builtin() *Catalog { return catalog.Builtin() }

// Settings are the state of a session between transactions.
type Settings struct {
	SearchPath     string // as SHOW prints it
	User           string // current_user
	TempSchema     string // such as pg_temp_3, or empty
	ClientEncoding string
	ReadOnly       bool // the session must stay read-only
	Limits         Limits

	// ResetPath is the search path that RESET returns to, and LoginUser the role
	// that the session logged in as, if it has not started as another. Where they
	// are empty, any schema may be meant after a reset.
	ResetPath, LoginUser string

	// ResetUnpins is set where the limits and ReadOnly were put in force by SET
	// rather than at startup, as behind PgBouncer, so that RESET would lift them.
	ResetUnpins bool
}

// Limits are timeouts that an agent can only lower. Zero means none.
type Limits struct {
	Statement, Lock, IdleInTransaction time.Duration
}

// A Context is what a script is resolved against.
type Context struct {
	Catalog *Catalog
	Scope   *Scope
	InBlock bool // surely inside BEGIN

	// Prepared returns the session's statement of that name, or nil. It may be
	// nil itself, and is called only for EXECUTE.
	Prepared func(name string) *Prepared

	// Param returns the text bound to $number, or "". It may be nil itself.
	// Unbound says that the statement will be resolved again once it has values.
	Param   func(number int) string
	Unbound bool

	// Columns is nil unless the policy names columns. Text is then the script's
	// own, in which masks replace values.
	Columns *ColumnRules
	Text    string

	// Offline says that nothing will run, and that the catalog may lack every table.
	Offline bool
}

// A Plan is what a script would do. Plans are shared: never change one.
type Plan struct {
	// Effects has no duplicates, and the direct ones first.
	Effects []policy.Effect

	// Problem is why the script may not run whatever the rules say.
	Problem error

	// Missing reports a name that the catalog lacks. The effects are safe to
	// judge, but a fresh catalog may give others.
	Missing bool

	// After is the scope once the script has run. It is the context's own if
	// nothing can change.
	After *Scope

	// Bound is the scope once the script has a portal, which FETCH can run
	// with no Execute message.
	Bound *Scope

	ChangesCatalog bool

	// Unpins reports that the last statement resets every setting, and that
	// [Settings.ResetUnpins] is set. The caller must set them again at once.
	Unpins bool

	// Rewrite, if not empty, is to be sent in place of the text.
	Rewrite string

	// Masks reports that Rewrite replaces masked values. The effects hold only for that text.
	Masks bool

	needsText     bool // the script stands for many texts, and a mask has to edit one
	readsPosition bool // it depends on the number in ORDER BY 1 or the like
	editedUpTo    int  // where the last mask ends in the text

	// Steps is nil unless a statement changes the prepared names. Then it has
	// one for each statement that is not empty, in order.
	Steps []Step

	// Executes has the redacted text of the prepared statements that it runs.
	Executes []string
}

// A Step is what one statement does to the prepared names; if zero, nothing.
type Step struct {
	Prepare       *Prepared
	Name          string // prepared, or deallocated if Prepare is nil
	DeallocateAll bool
}

// A Prepared is a statement prepared by PREPARE or by a Parse message.
type Prepared struct {
	Script    *Script
	Text      string
	ParamOIDs []uint32

	// Since is optional. The server's cached plan keeps pointing to a table
	// that a newer one has shadowed, so every table of a name along the search
	// path is judged. Since narrows that to the first, if it has not changed.
	// Set it to the catalog in force at Parse, unless DDL is uncommitted, and
	// clear it whenever the session runs a plan that changes the catalog.
	Since *Catalog

	masked     string       // what the server was given in its place, see [Prepared.Sent]
	paramTypes *syntax.Node // as PREPARE declared them
}

func forbidden(message, hint string) *Error {
	return &Error{Code: "42501", Message: message, Hint: hint}
}
