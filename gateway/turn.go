package gateway

// takeTurn lets an agent's actions use the store one at a time. The rest wait
// here, where they are in no other agent's way.
func (g *Gate) takeTurn(agent string) (done func()) {
	turn := g.turns.Get(agent)
	turn.Lock()
	return turn.Unlock
}
