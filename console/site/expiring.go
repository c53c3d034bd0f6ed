package site

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"time"
)

// An expiring keeps values under secret keys for a while. Only someone who has
// proved who they are can add to one, which is what bounds it.
type expiring[T any] struct {
	mu      sync.Mutex
	entries map[[sha256.Size]byte]entry[T] // hashed, so that a lookup's time says nothing of a key
}

type entry[T any] struct {
	value T
	until time.Time
}

// add keeps value under a new key.
func (e *expiring[T]) add(value T, life time.Duration) (key string) {
	key = rand.Text()
	e.put(key, value, life)
	return key
}

// put reports whether the key was new.
func (e *expiring[T]) put(key string, value T, life time.Duration) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	now, hash := time.Now(), sha256.Sum256([]byte(key))
	if e.entries == nil {
		e.entries = map[[sha256.Size]byte]entry[T]{}
	}
	maps.DeleteFunc(e.entries, func(_ [sha256.Size]byte, old entry[T]) bool { return !now.Before(old.until) })
	_, known := e.entries[hash]
	e.entries[hash] = entry[T]{value, now.Add(life)}
	return !known
}

func (e *expiring[T]) get(key string) (T, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	found := e.entries[sha256.Sum256([]byte(key))]
	return found.value, time.Now().Before(found.until)
}

// take is a get that works once.
func (e *expiring[T]) take(key string) (T, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	hash := sha256.Sum256([]byte(key))
	found := e.entries[hash]
	delete(e.entries, hash)
	return found.value, time.Now().Before(found.until)
}

func (e *expiring[T]) drop(matches func(T) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.entries, func(_ [sha256.Size]byte, old entry[T]) bool { return matches(old.value) })
}
