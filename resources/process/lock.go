package process

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/internal/forbidden"
)

// A Claim is on a path and everything below it.
type Claim struct {
	Path      string
	Exclusive bool
}

type holder struct {
	claims   []Claim
	released chan struct{}
}

// holders belong to the whole process, since the roots of several endpoints may overlap.
var holders struct {
	sync.Mutex
	all []*holder
}

// Lock waits until no one else has a claim that conflicts with these. It keeps an
// agent's other calls from changing a tree between a check and the run that relies on it.
func Lock(ctx context.Context, claims ...Claim) (unlock func(), _ error) {
	self := &holder{claims, make(chan struct{})}
	holders.Lock()
	earlier := slices.DeleteFunc(slices.Clone(holders.all), func(other *holder) bool { return !self.conflicts(other) })
	holders.all = append(holders.all, self)
	holders.Unlock()
	unlock = func() {
		holders.Lock()
		defer holders.Unlock()
		holders.all = slices.DeleteFunc(holders.all, func(other *holder) bool { return other == self })
		close(self.released)
	}
	for _, other := range earlier {
		select {
		case <-other.released:
		case <-ctx.Done():
			unlock()
			return nil, ctx.Err()
		}
	}
	return unlock, nil
}

func (h *holder) conflicts(other *holder) bool {
	for _, a := range h.claims {
		for _, b := range other.claims {
			// Some file systems take two spellings for one folder.
			x, y := strings.ToLower(a.Path), strings.ToLower(b.Path)
			if (a.Exclusive || b.Exclusive) && (forbidden.Within(x, y) || forbidden.Within(y, x)) {
				return true
			}
		}
	}
	return false
}
