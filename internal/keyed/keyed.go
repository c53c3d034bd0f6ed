// Package keyed keeps one value for each of a few keys, such as agents' names.
package keyed

import "sync"

// A Map makes each value at its first use, and never drops one. The zero Map is
// ready, and safe for concurrent use.
type Map[K comparable, V any] struct{ values sync.Map }

// Get returns the key's value, which starts as the zero V.
func (m *Map[K, V]) Get(key K) *V { return m.GetOr(key, func() *V { return new(V) }) }

// GetOr is Get for a value that create makes. Of several made at once, one is kept.
func (m *Map[K, V]) GetOr(key K, create func() *V) *V {
	value, ok := m.values.Load(key)
	if !ok {
		value, _ = m.values.LoadOrStore(key, create())
	}
	return value.(*V)
}

// All yields the keys and their values, in no order.
func (m *Map[K, V]) All(yield func(K, *V) bool) {
	m.values.Range(func(key, value any) bool { return yield(key.(K), value.(*V)) })
}
