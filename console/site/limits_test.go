package site_test

import (
	"net/http"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestATableIsCutAfter200Rows(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("lead")
	for range 200 {
		g.Token("coder")
	}
	contains(t, c.view(http.StatusOK, "/agents"), "!not shown")
	g.Token("coder")
	contains(t, c.view(http.StatusOK, "/agents"), ">1 more are not shown")
}
