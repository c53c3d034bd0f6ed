package credentials

import "github.com/wirelatch/wirelatch/credentials/scrub"

// The lengths at which a secret is looked for in the responses of upstreams that
// it was never sent to. A shorter one may be a word, such as "postgres", and
// replacing it would ruin downloads and tell the agent what it is.
const (
	minForeignLength = 16
	maxForeignLength = 4 << 10
)

// echoes is a set, and the memories that it was made from.
type echoes struct {
	own, all *recollection
	set      *scrub.Set
}

// Echoes returns what to take out of a response: the secrets that were read
// through k, and every other long one, which an upstream may have stored.
func (k *Keeper) Echoes() *scrub.Set {
	own, all := k.seen.current.Load(), k.root().seen.current.Load()
	if known := k.echoes.Load(); known != nil && known.own == own && known.all == all {
		return known.set
	}
	var foreign []string
	if all != nil {
		for _, values := range all.byOrigin {
			for _, value := range values {
				if len(value) >= minForeignLength && len(value) <= maxForeignLength && !isDocument(value) {
					foreign = append(foreign, value)
				}
			}
		}
	}
	set := k.Secrets().And(Redacted, foreign...)
	k.echoes.Store(&echoes{own, all, set})
	return set
}
