package tunnel

import "time"

// lastWords is how long a drain waits for a peer to take the end of a reply. A
// kernel would go on sending after the gateway has exited, but the tunnel cannot.
const lastWords = 5 * time.Second

// delivered is the tunnel's step in a drain.
func (t *Tunnel) delivered() bool {
	for _, m := range *t.machines.Load() {
		if stack := m.stack.Load(); stack != nil && stack.Delivering(lastWords) {
			return false
		}
	}
	return true
}
