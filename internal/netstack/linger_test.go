package netstack

import (
	"bytes"
	"io"
	"testing"
	"time"
)

func TestNothingIsLostByClosingOnceAllIsDelivered(t *testing.T) {
	m := newMachine(t)
	conn, got := m.dial(t, "tcp", "198.18.0.1:19"), new(bytes.Buffer)
	until := func(delivering bool) {
		t.Helper()
		for end := time.Now().Add(patience); m.stack.Delivering(time.Hour) != delivering; time.Sleep(time.Millisecond) {
			if !delivering {
				_, _ = io.CopyN(got, conn, 16<<10)
			}
			if time.Now().After(end) {
				t.Fatalf("after %d bytes, Delivering is not %t", got.Len(), delivering)
			}
		}
	}
	until(true) // the download is more than the machine takes unread
	if m.stack.Delivering(0) {
		t.Error("a machine that takes nothing is waited for without end")
	}
	until(false)
	m.stack.Close()
	if _, err := io.Copy(got, conn); got.Len() != len(download()) {
		t.Errorf("%d bytes arrived: %v", got.Len(), err)
	}
}
