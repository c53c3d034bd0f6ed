package sql

import (
	"slices"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

const (
	maxReusedSteps   = 10_000 // more leaves maps that are slow to empty
	maxReusedLookups = 4096
)

// resolvers saves each new statement from growing its maps anew, and from
// searching for the names that the last ones did.
var resolvers sync.Pool

// lookups are what names mean in one catalog under one settled scope.
type lookups struct {
	catalog uint64
	scope   *Scope

	found      map[className][]ref
	candidates map[callKey]*candidates // and under the present scope, once that has changed
}

type className struct {
	class catalog.Class
	name  catalog.Name
}

// detached lets a name be kept without the tree that it is part of.
func detached(name catalog.Name) catalog.Name {
	return catalog.Name{Schema: strings.Clone(name.Schema), Name: strings.Clone(name.Name)}
}

func newResolver(c Context) *resolver {
	r, ok := resolvers.Get().(*resolver)
	if !ok {
		r = &resolver{effects: map[effectKey]int{}, expanded: map[expansion]bool{}}
	}
	if r.known.catalog != c.Catalog.Serial() || r.known.scope != c.Scope {
		r.known = lookups{c.Catalog.Serial(), c.Scope, map[className][]ref{}, map[callKey]*candidates{}}
	}
	r.context, r.scope, r.inBlock = c, c.Scope, c.InBlock
	r.view = catalog.View{Catalog: c.Catalog, Overlay: c.Scope.overlay, Copied: &r.steps}
	return r
}

// release may follow [resolver.finish]. A refusal cuts lookups short, so none outlives one.
func (r *resolver) release() {
	if r.steps > maxReusedSteps || r.plan.Problem != nil {
		return
	}
	if !r.scope.settled || len(r.known.found)+len(r.known.candidates) > maxReusedLookups {
		r.known = lookups{}
	}
	clear(r.effects)
	clear(r.expanded)
	*r = resolver{
		known: r.known, effects: r.effects, expanded: r.expanded,
		plan: Plan{Effects: emptied(r.plan.Effects)}, spare: r.spare,
	}
	resolvers.Put(r)
}

// find returns every known object that a name may mean. The list must not be changed.
func (r *resolver) find(class catalog.Class, name catalog.Name) []ref {
	if !r.scope.settled || r.prepared != nil && r.prepared.Since != r.context.Catalog && !overloaded(class) {
		return r.search(class, name)
	}
	refs, known := r.known.found[className{class, name}]
	if known && !r.spend(len(refs)) {
		return nil // as a search does, once the script is refused
	} else if known {
		return refs
	}
	refs = slices.Clip(r.search(class, name))
	r.known.found[className{class, detached(name)}] = refs
	return refs
}

func (r *resolver) newQuery() *query {
	q := r.spare
	if r.spare = nil; q == nil {
		q = &query{sources: map[string][]source{}, columns: map[string]bool{}, stars: map[string]bool{}, attributes: map[catalog.Name]bool{}}
	}
	return q
}

// dropQuery keeps a finished query's room for the next.
func (r *resolver) dropQuery(q *query) {
	if r.steps > maxReusedSteps {
		return
	}
	clear(q.sources)
	clear(q.columns)
	clear(q.stars)
	clear(q.attributes)
	*q = query{sources: q.sources, columns: q.columns, stars: q.stars, attributes: q.attributes, pending: emptied(q.pending)}
	r.spare = q
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
