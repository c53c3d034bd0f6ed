package service

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAskGivesTheReason(t *testing.T) {
	monitor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "draining", http.StatusServiceUnavailable)
	}))
	defer monitor.Close()
	for address, want := range map[string]string{monitor.Listener.Addr().String(): "not ready: draining", "": "add monitor ="} {
		if err := Ask(t.Context(), address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Ask(%q) = %v, want %q", address, err, want)
		}
	}
}
