package postgres

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"
)

// An identity names one exact statement with its parameters.
type identity [sha256.Size]byte

func identityOf(endpoint string, exact [][]byte) *identity {
	hash := sha256.New()
	for _, part := range append([][]byte{[]byte(endpoint)}, exact...) {
		fmt.Fprintf(hash, "%d\n", len(part))
		hash.Write(part)
	}
	return new(identity(hash.Sum(nil)))
}

const (
	maxTries    = 256 // of one agent
	tryLifetime = 10 * time.Minute
)

// tries remember the statements that changed more rows than their preview found,
// as a trigger can, so that a retry is held with the true number. Forgetting one
// costs only another rollback.
type tries struct {
	mu  sync.Mutex
	all []try
}

type try struct {
	identity identity
	rows     int64
	at       time.Time
}

func (t *tries) note(id *identity, rows int64) {
	if id == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = append(t.all[max(0, len(t.all)-maxTries+1):], try{*id, rows, time.Now()})
}

func (t *tries) rows(id *identity) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, try := range slices.Backward(t.all) {
		if try.identity == *id && time.Since(try.at) < tryLifetime {
			return try.rows
		}
	}
	return 0
}
