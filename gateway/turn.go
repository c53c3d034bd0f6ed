package gateway

import "sync"

// takeTurn lets an agent's actions use the store one at a time. The rest wait
// here, where they are in no other agent's way.
func (g *Gate) takeTurn(agent string) (done func()) {
	known, _ := g.turns.LoadOrStore(agent, new(sync.Mutex))
	turn := known.(*sync.Mutex)
	turn.Lock()
	return turn.Unlock
}
