package sql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// Limits that keep one script's work and memory bounded, whatever the catalog.
const (
	maxSteps   = 10_000_000
	maxEffects = 200_000
	maxOverlay = 500_000
)

// A resolver works through one script.
type resolver struct {
	context Context
	scope   *Scope
	view    catalog.View
	inBlock bool

	plan         Plan
	effects      map[effectKey]int // where each is in plan.Effects
	expanded     map[expansion]bool
	candidates   map[callKey]*candidates
	steps        int
	edits        []edit
	reshaped     []catalog.Entry // by a cascade that is still being followed
	askedSession bool

	text       string // of the statements being walked; empty where it cannot be rewritten
	prepared   *Prepared
	statements map[string]*Prepared // as this script has left them; nil if deallocated
	forgotAll  bool
	executed   map[string]bool
	step       Step

	circumstances
	query *query
}

// circumstances are those of the part of a statement that is being walked.
type circumstances struct {
	mode
	facts  facts
	record *[]catalog.Use // where the uses of a definition go
}

// A mode changes what a use amounts to.
type mode struct {
	defining bool // the agent's own definition, so nothing is implied
	planning bool // EXPLAIN: a write only reads
}

// An edit replaces part of the text.
type edit struct {
	start, stop int
	text        string
}

type effectKey struct {
	verb    policy.Verb
	name    catalog.Name
	guarded bool
	facts   facts
}

func newResolver(c Context) *resolver {
	return &resolver{
		context: c, scope: c.Scope, inBlock: c.InBlock, view: catalog.View{Catalog: c.Catalog, Overlay: c.Scope.overlay},
		effects: map[effectKey]int{}, expanded: map[expansion]bool{}, candidates: map[callKey]*candidates{},
	}
}

func (r *resolver) run(script *Script, prepared *Prepared) *Plan {
	r.text, r.prepared = script.text, prepared
	for i, s := range script.statements {
		if r.plan.Unpins {
			r.refuse(forbidden("RESET ALL and DISCARD ALL must come last in a message on this endpoint", "Send what follows separately."))
		}
		r.step = Step{}
		r.analyze(s.tree, func() { r.statement(s) })
		if r.step != (Step{}) {
			if r.plan.Steps == nil {
				r.plan.Steps = make([]Step, len(script.statements))
			}
			r.plan.Steps[i] = r.step
		}
	}
	r.plan.Rewrite = applyEdits(script.text, r.edits)
	plan := r.finish()
	if len(script.statements) == 1 && returnsRows(script.statements[0].tree) {
		plan.Bound = plan.After
	}
	return plan
}

// returnsRows reports whether FETCH can run a portal for the statement. Such
// statements only ever widen the scope, so that it is safe to assume they ran.
func returnsRows(n *syntax.Node) bool {
	kind := n.Kind()
	return isQuery(kind) && intoClause(n) == nil || kind == "ExecuteStmt" || kind == "ExplainStmt"
}

func (r *resolver) finish() *Plan {
	plan := r.plan
	plan.After, plan.Bound = r.scope, r.context.Scope
	slices.SortStableFunc(plan.Effects, func(a, b policy.Effect) int {
		switch {
		case a.Implied == b.Implied:
			return 0
		case a.Implied:
			return 1
		}
		return -1
	})
	return &plan
}

func applyEdits(text string, edits []edit) string {
	if len(edits) == 0 {
		return ""
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var edited strings.Builder
	copied := 0
	for _, e := range slices.Compact(edits) {
		edited.WriteString(text[copied:e.start])
		edited.WriteString(e.text)
		copied = e.stop
	}
	return edited.String() + text[copied:]
}

// refuse keeps the first reason why the script may not run.
func (r *resolver) refuse(err *Error) {
	if r.plan.Problem == nil {
		r.plan.Problem = err
	}
}

// spend counts work, and reports whether to go on.
func (r *resolver) spend(steps int) bool {
	r.steps += steps
	if r.plan.Problem == nil && (r.steps > maxSteps || len(r.plan.Effects) > maxEffects) {
		r.refuse(&Error{Code: "54000", Message: "the statement reaches too many objects to be judged", Hint: "Send it in smaller parts."})
	}
	return r.plan.Problem == nil
}

// change gives the resolver a scope of its own, for the caller to alter.
func (r *resolver) change() *Scope {
	changed := *r.scope
	changed.settled = false
	r.scope = &changed
	if len(r.candidates) > 0 {
		r.candidates = map[callKey]*candidates{}
	}
	return r.scope
}

// learn adds to the overlay what a statement does to the catalog.
func (r *resolver) learn(entries ...catalog.Entry) {
	r.plan.ChangesCatalog = true
	scope := r.change()
	if len(entries) == 0 || !r.spend(len(entries)) {
		return
	}
	if scope.overlay.Len() > maxOverlay {
		r.refuse(&Error{Code: "54000", Message: "the transaction changes too many definitions", Hint: "Commit the changes in smaller parts."})
		return
	}
	scope.overlay = scope.overlay.With(entries...)
	r.view.Overlay = scope.overlay
	if len(r.expanded) > 0 {
		r.expanded = map[expansion]bool{}
	}
}

// anything is the name of every object in every schema.
var anything = catalog.Name{}

// emit adds an effect on a name, in which an empty part stands for any.
func (r *resolver) emit(verb policy.Verb, name catalog.Name, implied bool) {
	if name.Schema != "" && name.Schema == r.scope.settings.TempSchema {
		name.Schema = tempSchema
	}
	r.add(effectKey{verb: verb, name: name}, dotted, implied)
}

// emitGuarded adds an effect that only a rule naming the schema covers.
func (r *resolver) emitGuarded(verb policy.Verb, name catalog.Name) {
	r.add(effectKey{verb: verb, name: name, guarded: true}, dotted, false)
}

// emitWord adds an effect on a channel, setting or kind; if empty, on any.
func (r *resolver) emitWord(verb policy.Verb, word string) {
	r.add(effectKey{verb: verb, name: catalog.Name{Name: word}}, policy.Word, false)
}

// emitObject adds an effect on each name that the object has had.
func (r *resolver) emitObject(verb policy.Verb, id catalog.ID, implied bool) {
	names := r.view.Names(id)
	if len(names) == 0 {
		r.emit(verb, anything, implied)
	}
	for _, name := range names {
		r.emit(verb, name, implied)
	}
}

func (r *resolver) add(key effectKey, targets *policy.Syntax, implied bool) {
	key.facts = r.facts
	if !r.spend(1) {
		return
	}
	if i, ok := r.effects[key]; ok {
		r.plan.Effects[i].Implied = r.plan.Effects[i].Implied && implied
		return
	}
	target := policy.Target{Syntax: targets, Segments: []policy.Segment{
		{Name: key.name.Schema, Any: key.name.Schema == "", Guarded: key.guarded},
		{Name: key.name.Name, Any: key.name.Name == ""},
	}, Open: true}
	if targets == policy.Word {
		target.Segments, target.Open = target.Segments[1:], false
	}
	r.effects[key] = len(r.plan.Effects)
	r.plan.Effects = append(r.plan.Effects, policy.Effect{Verb: key.verb, Target: target, Implied: implied, Facts: key.facts})
}

// emitTarget adds an effect on a target of either syntax.
func (r *resolver) emitTarget(verb policy.Verb, target policy.Target) {
	first, last := target.Segments[0], target.Segments[len(target.Segments)-1]
	if target.Syntax == policy.Word {
		r.emitWord(verb, last.Name)
		return
	}
	r.add(effectKey{verb: verb, name: catalog.Name{Schema: first.Name, Name: last.Name}, guarded: first.Guarded}, dotted, false)
}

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

func atoi(text string) int {
	n, _ := strconv.Atoi(text) // the tree leaves out a field that is 0
	return n
}
