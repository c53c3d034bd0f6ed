package tunnel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
)

// A packet costs its sender far less than a record costs the gateway. So a
// machine's refusals are written in rounds: repeats are counted in one record,
// and so is all that does not fit.
const (
	refusalRound    = time.Second
	refusalsInRound = 16

	protocolName = "tunnel"
)

var errCrowded = errors.New("there were too many refusals to record each")

type refusal struct {
	text  string
	why   error
	times int
}

type refusals struct {
	mu      sync.Mutex
	waiting []refusal
	hurry   chan struct{} // nil unless rounds are under way
	closed  bool
}

// refuse never waits for the audit log.
func (m *machine) refuse(text string, why error) {
	r := &m.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	at := slices.IndexFunc(r.waiting, func(other refusal) bool { return other.text == text })
	if at < 0 {
		if len(r.waiting) == refusalsInRound {
			text, why = "other destinations", errCrowded
		}
		if len(r.waiting) <= refusalsInRound {
			r.waiting = append(r.waiting, refusal{text: text, why: why})
		}
		at = len(r.waiting) - 1
	}
	r.waiting[at].times++
	if r.hurry == nil {
		hurry := make(chan struct{})
		r.hurry = hurry
		m.tunnel.recording.Go(func() { m.record(hurry) })
	}
}

func (m *machine) record(hurry <-chan struct{}) {
	identity := gateway.PeerIdentity(m.peer, m.address.String())
	for round := m.refusals.take(); round != nil; round = m.refusals.take() {
		for _, one := range round {
			if one.times > 1 {
				one.why = fmt.Errorf("%w (%d times)", one.why, one.times)
			}
			m.tunnel.gate.RecordRefusal(context.Background(), identity, protocolName, one.text, one.why)
		}
		select {
		case <-time.After(refusalRound):
		case <-hurry:
		}
	}
}

// take returns nil to end the rounds.
func (r *refusals) take() (round []refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if round, r.waiting = r.waiting, nil; round == nil {
		r.hurry = nil
	}
	return round
}

// close has the last round written at once.
func (r *refusals) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.hurry != nil {
		close(r.hurry)
	}
}
