package scratchpg

import (
	"net"
	"testing"
)

func TestAFreePortIsGivenOutOnce(t *testing.T) {
	given := map[int]bool{}
	for range 500 { // enough for ports picked at random to repeat
		port, err := FreePort()
		if err != nil || given[port] {
			t.Fatalf("port %d after %d others: %v", port, len(given), err)
		}
		given[port] = true
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
