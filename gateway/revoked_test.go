package gateway

import (
	"fmt"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/access"
)

func TestRevocationsAreKeptUntilTheirTokensExpire(t *testing.T) {
	var set revocations
	revoke := func(id string, ttl time.Duration) {
		set.add([]access.Token{{ID: id, Expires: time.Now().Add(ttl), Revoked: new(access.Revocation)}})
	}
	for i := range 10 {
		revoke(fmt.Sprint("live", i), time.Hour)
	}
	for i := range 1000 {
		revoke(fmt.Sprint("expired", i), -time.Second)
	}
	kept := 0
	for range set.byID.Range {
		kept++
	}
	if kept > 20 {
		t.Errorf("%d are kept, of which 10 matter", kept)
	}
	for i := range 10 {
		if set.check(fmt.Sprint("live", i)) == nil {
			t.Errorf("token %d works again", i)
		}
	}
}
