package credentials

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// minRedactedLength spares ordinary words. Text as short as this that an agent
// wrote says nothing about a secret, while a gap in its place would.
const minRedactedLength = 6

// A Keeper reads secrets, caches them, and remembers every value that it has
// seen so that none is ever logged. The zero Keeper is ready to use.
type Keeper struct {
	cache sync.Map // source name to *cachedSecret

	mu   sync.Mutex
	seen atomic.Pointer[[]string] // longest first
}

type cachedSecret struct {
	mu      sync.Mutex
	secret  Secret
	expires time.Time
}

// Read returns the source's secret, without the line ending that editors add.
func (k *Keeper) Read(ctx context.Context, source Source) (Secret, error) {
	name := source.String()
	slot, ok := k.cache.Load(name)
	if !ok {
		slot, _ = k.cache.LoadOrStore(name, new(cachedSecret))
	}
	cached := slot.(*cachedSecret)
	cached.mu.Lock()
	defer cached.mu.Unlock()
	if time.Now().Before(cached.expires) {
		return cached.secret, nil
	}
	value, keep, err := source.Fetch(ctx)
	if err != nil {
		return Secret{}, fmt.Errorf("reading %s: %w", name, err)
	}
	if value = strings.TrimRight(value, "\r\n"); value == "" {
		return Secret{}, fmt.Errorf("reading %s: it is empty", name)
	}
	cached.secret, cached.expires = k.Remember(value), time.Now().Add(keep)
	return cached.secret, nil
}

// Remember wraps a value and adds it to those that [Keeper.Redact] hides.
func (k *Keeper) Remember(value string) Secret {
	k.mu.Lock()
	defer k.mu.Unlock()
	if seen := k.values(); len(value) >= minRedactedLength && !slices.Contains(seen, value) {
		seen = append(slices.Clone(seen), value)
		slices.SortFunc(seen, func(a, b string) int { return len(b) - len(a) })
		k.seen.Store(&seen)
	}
	return NewSecret(value)
}

func (k *Keeper) values() []string {
	if seen := k.seen.Load(); seen != nil {
		return *seen
	}
	return nil
}

// Reveals reports whether text contains a secret.
func (k *Keeper) Reveals(text string) bool {
	return slices.ContainsFunc(k.values(), func(value string) bool { return strings.Contains(text, value) })
}

// Redact hides every secret in text.
func (k *Keeper) Redact(text string) string {
	for _, value := range k.values() {
		text = strings.ReplaceAll(text, value, Redacted)
	}
	return text
}
