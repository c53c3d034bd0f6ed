package credentials

import "time"

// Overlap is when the first of the retired keys that still count will stop, if there is one.
func (s *Signer) Overlap() (until time.Time, ok bool) {
	for _, key := range (*s.ring.Load())[1:] {
		if counts(key.until) {
			until, ok = key.until, true // older ones end sooner
		}
	}
	return until, ok
}
