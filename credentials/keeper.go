package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/credentials/scrub"
)

const (
	// fetchTimeout bounds one reading of a source or one call for a token.
	fetchTimeout = 30 * time.Second

	// retryAfter is how long a failure stands, so that an agent's requests
	// cannot become a flood of commands or logins.
	retryAfter = time.Second

	// doubtAfter is how old a value must be for [Keeper.Doubt] to end it.
	doubtAfter = 10 * time.Second
)

// A Keeper reads secrets, caches them, and remembers their recent values so that
// none is ever logged. The zero Keeper is ready to use.
type Keeper struct {
	// Renew, if set before the first use, keeps refresh tokens in place of the state folder.
	Renew Renewer

	parent *Keeper // of one that [Keeper.For] made
	seen   memory
	echoes atomic.Pointer[echoes]

	cache    sync.Map // name to *slot
	children sync.Map // credential name to *Keeper
	locks    sync.Map // name to *sync.Mutex
}

// A slot holds the latest reading of one secret.
type slot struct {
	latest atomic.Pointer[reading]
}

// A reading's results are set once done is closed.
type reading struct {
	inputs  []string // the secrets that it was derived from
	done    chan struct{}
	begun   time.Time
	doubted atomic.Bool

	value   string
	err     error
	expires time.Time
}

type fetchFunc func(ctx context.Context) (value string, keep time.Duration, err error)

// For returns a Keeper that shares k's cache, and whose [Keeper.Secrets] are
// only those read through it, each standing for the credential's placeholder.
func (k *Keeper) For(credential string) *Keeper {
	child, ok := k.children.Load(credential)
	if !ok {
		child, _ = k.children.LoadOrStore(credential, &Keeper{parent: k, seen: memory{placeholder: Placeholder(credential)}})
	}
	return child.(*Keeper)
}

func (k *Keeper) root() *Keeper {
	if k.parent != nil {
		return k.parent.root()
	}
	return k
}

// Read returns the source's secret, without the line ending that editors add.
// Once a value is due to be read again it is never used, even if that fails.
func (k *Keeper) Read(ctx context.Context, source Source) (Secret, error) {
	return k.cached(ctx, source.String(), nil, source.Fetch)
}

// reveal reads several sources. One that is nil gives "".
func (k *Keeper) reveal(ctx context.Context, sources ...Source) ([]string, error) {
	values := make([]string, len(sources))
	for i, source := range sources {
		if source == nil {
			continue
		}
		secret, err := k.Read(ctx, source)
		if err != nil {
			return nil, err
		}
		values[i] = secret.Reveal()
	}
	return values, nil
}

// cached calls fetch when the named secret is due or its inputs have changed.
// Callers share one call, which outlives them: a token that is being exchanged
// must not be lost because an agent hung up.
func (k *Keeper) cached(ctx context.Context, name string, inputs []string, fetch fetchFunc) (Secret, error) {
	stored, ok := k.root().cache.Load(name)
	if !ok {
		stored, _ = k.root().cache.LoadOrStore(name, new(slot))
	}
	slot := stored.(*slot)
	for {
		current := slot.latest.Load()
		if current == nil || current.isOver(inputs) {
			next := &reading{inputs: inputs, done: make(chan struct{}), begun: time.Now()}
			if !slot.latest.CompareAndSwap(current, next) {
				continue
			}
			current = next
			go k.root().fill(name, next, fetch) //nolint:gosec // outlives the request on purpose
		}
		if err := current.wait(ctx); err != nil {
			return Secret{}, fmt.Errorf("reading %s: %w", name, err)
		}
		if slices.Equal(current.inputs, inputs) {
			k.note(name, current.value)
			return NewSecret(current.value), nil
		}
	}
}

func (r *reading) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *reading) isOver(inputs []string) bool {
	return r.isDone() && (r.doubted.Load() || !time.Now().Before(r.expires) || !slices.Equal(r.inputs, inputs))
}

func (r *reading) wait(ctx context.Context) error {
	if r.isDone() {
		return r.err
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *Keeper) fill(name string, r *reading, fetch fetchFunc) {
	defer close(r.done)
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	value, keep, err := fetch(ctx)
	if value = strings.TrimRight(value, "\r\n"); err == nil && value == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		if k.Reveals(err.Error()) {
			err = errors.New(k.Redact(err.Error()))
		}
		r.err, r.expires = err, time.Now().Add(retryAfter)
		return
	}
	k.note(name, value)
	// By the wall clock, which unlike the monotonic one runs while a laptop sleeps.
	r.value, r.expires = value, time.Now().Add(keep).Round(0)
}

// Doubt has all that was read through k read again at its next use. It is for
// when an upstream refuses a login, which may have been rotated or revoked.
func (k *Keeper) Doubt() {
	for _, name := range k.seen.origins() {
		if stored, ok := k.root().cache.Load(name); ok {
			if latest := stored.(*slot).latest.Load(); latest != nil && time.Since(latest.begun) >= doubtAfter {
				latest.doubted.Store(true)
			}
		}
	}
}

func (k *Keeper) lock(name string) (unlock func()) {
	stored, _ := k.root().locks.LoadOrStore(name, new(sync.Mutex))
	stored.(*sync.Mutex).Lock()
	return stored.(*sync.Mutex).Unlock
}

// Remember wraps a value and adds it to those that [Keeper.Redact] hides.
func (k *Keeper) Remember(value string) Secret {
	k.note("", value)
	return NewSecret(value)
}

func (k *Keeper) note(origin, value string) {
	if k.parent == nil {
		k.seen.add(origin, value)
		return
	}
	k.parent.note(origin, value)
	if !isDocument(value) {
		k.seen.add(origin, value)
	}
}

// isDocument is true of a key file or JSON, which only unlocks what is sent, so cannot come back.
func isDocument(value string) bool {
	return strings.Contains(value, "\n") || strings.HasPrefix(value, "{") && json.Valid([]byte(value))
}

// sending has a secret that is about to go upstream looked for in responses, whatever it looks like.
func (k *Keeper) sending(secret Secret) {
	if value := secret.Reveal(); isDocument(value) {
		k.seen.add("a document that was sent", value)
	}
}

// Secrets returns the recent values of all that was read through k.
func (k *Keeper) Secrets() *scrub.Set { return k.seen.set() }

// Reveals reports whether text contains a secret.
func (k *Keeper) Reveals(text string) bool { return k.root().Secrets().Contains(text) }

// Redact hides every secret in text.
func (k *Keeper) Redact(text string) string { return k.root().Secrets().Replace(text) }
