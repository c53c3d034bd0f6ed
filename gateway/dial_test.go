package gateway

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wirelatch/wirelatch/internal/config"
)

// The clock is the test's own, and no socket is opened.
func TestDiallingHasTenSecondsForAllAddresses(t *testing.T) {
	const never = time.Hour
	for _, tt := range []struct {
		name     string
		delays   []time.Duration // of each address
		connects bool
		takes    time.Duration
	}{
		{"just in time", []time.Duration{10*time.Second - 1}, true, 10*time.Second - 1},
		{"too late", []time.Duration{10*time.Second + 1}, false, 10 * time.Second},
		{"a silent address hides no other", []time.Duration{never, 0}, true, 5 * time.Second},
		{"all are silent", []time.Duration{never, never, never}, false, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var addresses []netip.Addr
			for i := range tt.delays {
				addresses = append(addresses, netip.AddrFrom4([4]byte{127, 0, 0, byte(i)}))
			}
			dialer := Dialer{
				Resolve: func(context.Context, string, string) ([]netip.Addr, error) { return addresses, nil },
				Connect: func(ctx context.Context, _, address string) (net.Conn, error) {
					select {
					case <-time.After(tt.delays[netip.MustParseAddrPort(address).Addr().As4()[3]]):
						conn, _ := net.Pipe()
						return conn, nil
					case <-ctx.Done():
						return nil, ctx.Err()
					}
				},
			}
			began := time.Now()
			if _, err := dialer.dial(t.Context(), config.Host{Name: "api.test", Port: "443"}, true); (err == nil) != tt.connects || time.Since(began) != tt.takes {
				t.Errorf("%s: %v after %v", tt.name, err, time.Since(began))
			}
		})
	}
}
