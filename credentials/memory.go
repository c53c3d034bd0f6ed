package credentials

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/credentials/scrub"
)

const (
	// valuesPerSource is how many rotations a value is remembered for.
	valuesPerSource = 8

	// looseValues bounds those that came from no source.
	looseValues = 64
)

// A memory is the recent values of secrets. Reading it takes no lock.
type memory struct {
	placeholder string // [Redacted] if empty

	mu      sync.Mutex
	current atomic.Pointer[recollection]
}

// A recollection never changes.
type recollection struct {
	byOrigin map[string][]string // oldest first
	set      func() *scrub.Set
}

var noSecrets = scrub.New(Redacted)

func (m *memory) has(origin, value string) bool {
	current := m.current.Load()
	return current != nil && slices.Contains(current.byOrigin[origin], value)
}

func (m *memory) add(origin, value string) {
	if m.has(origin, value) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.has(origin, value) {
		return
	}
	byOrigin := map[string][]string{}
	if current := m.current.Load(); current != nil {
		byOrigin = maps.Clone(current.byOrigin)
	}
	limit := valuesPerSource
	if origin == "" {
		limit = looseValues
	}
	values := append(slices.Clone(byOrigin[origin]), value)
	byOrigin[origin] = values[max(0, len(values)-limit):]
	m.current.Store(&recollection{byOrigin, sync.OnceValue(func() *scrub.Set {
		return scrub.New(cmp.Or(m.placeholder, Redacted), slices.Concat(slices.Collect(maps.Values(byOrigin))...)...)
	})})
}

func (m *memory) set() *scrub.Set {
	if current := m.current.Load(); current != nil {
		return current.set()
	}
	return noSecrets
}

func (m *memory) origins() []string {
	if current := m.current.Load(); current != nil {
		return slices.Collect(maps.Keys(current.byOrigin))
	}
	return nil
}
