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
	known        lookups
	steps        int
	edits        []edit
	reshaped     []catalog.Entry // by a cascade that is still being followed
	askedSession bool
	hiding       map[columnKey]bool

	text       string // of the statements being walked; empty where it cannot be rewritten
	prepared   *Prepared
	statements map[string]*Prepared // as this script has left them; nil if deallocated
	forgotAll  bool
	executed   map[string]bool
	step       Step

	circumstances
	query, spare *query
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

func (r *resolver) run(script *Script, prepared *Prepared) *Plan {
	r.text, r.prepared = script.text, prepared
	for i, s := range script.statements {
		if r.plan.Unpins {
			r.refuse(forbidden("RESET ALL and DISCARD ALL must come last in a message on this endpoint", "Send what follows separately."))
		}
		if !r.spend(1) {
			break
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
		if plan.Bound = plan.After; plan.ChangesCatalog {
			plan.Bound = plan.After.AfterError()
		}
	}
	return plan
}

// returnsRows reports whether FETCH can run a portal for the statement. Such
// statements only ever widen the search path, so it is safe to assume they ran.
func returnsRows(n *syntax.Node) bool {
	kind := n.Kind()
	return isQuery(kind) && intoClause(n) == nil || kind == "ExecuteStmt" || kind == "ExplainStmt"
}

func (r *resolver) finish() *Plan {
	plan := r.plan
	plan.After, plan.Bound = r.scope, r.context.Scope
	plan.Effects = append([]policy.Effect(nil), plan.Effects...) // the resolver's list is used again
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
	if len(r.known.candidates) > 0 {
		r.known.candidates = map[callKey]*candidates{}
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

func atoi(text string) int {
	n, _ := strconv.Atoi(text) // the tree leaves out a field that is 0
	return n
}
