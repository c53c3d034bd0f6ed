package fit

import "math"

const (
	// busy is the share of their time past which the threads are too few.
	busy = 2.0 / 3

	// patience is how many quiet intervals pass before threads or memory are given up.
	patience = 3
)

// A pool is as few threads as the load needs. A relay does little work for each
// packet. While a spare thread waits for the network, every packet wakes it, which
// costs more than the work itself; one busy thread finds several ready at a time.
type pool struct{ size, most, quiet int }

// resize returns how many threads suit a load, given in processors kept busy.
func (p *pool) resize(load float64) int {
	needed := max(1, int(math.Ceil(load/busy)))
	if p.quiet++; needed >= p.size {
		p.quiet = 0
	}
	switch {
	case needed > p.size:
		p.size = min(2*p.size, p.most) // a full pool hides how much more is wanted
	case p.quiet >= patience:
		p.size, p.quiet = needed, 0
	}
	return p.size
}
