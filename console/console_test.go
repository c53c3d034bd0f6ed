package console_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestAnOperatorListsReadsAndAnswers(t *testing.T) {
	g := gatewaytest.Start(t, "")
	ctx, client := t.Context(), console.Client{StateDir: g.Settings.StateDir}
	if holds, err := client.Holds(ctx, false); holds == nil || len(holds) != 0 {
		t.Fatalf("got %#v (%v), want an empty list", holds, err)
	}
	hold, err := g.Holds.Open(ctx, "digest", approvals.Card{Agent: "coder", Text: "POST /orders"}, []byte("\x00\xff"), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	if holds, err := client.Holds(ctx, false); len(holds) != 1 || holds[0].ID != hold.ID {
		t.Errorf("listed %v (%v)", holds, err)
	}
	if detail, err := client.Hold(ctx, hold.ID); detail.Text != "POST /orders" || string(detail.Body) != "\x00\xff" {
		t.Errorf("showed %+v (%v)", detail, err)
	}
	for _, tt := range []struct{ by, problem string }{{"", "must say who"}, {"first", ""}, {"second", "is already approved"}} {
		_, err := client.Answer(ctx, hold.ID, approvals.Answer{Approve: true, By: tt.by})
		if (err == nil) != (tt.problem == "") || (err != nil && !strings.Contains(err.Error(), tt.problem)) {
			t.Errorf("by %q: %v, want %q", tt.by, err, tt.problem)
		}
	}
	pending, _ := client.Holds(ctx, false)
	if all, err := client.Holds(ctx, true); len(pending) != 0 || len(all) != 1 || all[0].AnsweredBy != "first" {
		t.Errorf("pending %v, all %v (%v)", pending, all, err)
	}
	if !strings.Contains(g.AuditText(), `"hold-approved"`) {
		t.Error("the answer is not in the audit log")
	}
	for _, id := range []string{"none", "", ".", "..", "a/b?all", hold.ID + "/answer"} {
		_, showing := client.Hold(ctx, id)
		_, answering := client.Answer(ctx, id, approvals.Answer{By: "operator"})
		if !errors.Is(showing, approvals.ErrUnknown) || !errors.Is(answering, approvals.ErrUnknown) {
			t.Errorf("id %q: %v, and %v", id, showing, answering)
		}
	}
}

func TestAStateDirTooLongForASocket(t *testing.T) {
	g := gatewaytest.Start(t, "")
	dir := filepath.Join(t.TempDir(), strings.Repeat("long name ", 20), strings.Repeat("é", 100))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	client := console.Client{StateDir: dir}
	for range 2 { // the second finds the first one's socket
		if _, err := client.Holds(t.Context(), false); err == nil || !strings.Contains(err.Error(), "start one with `wirelatch serve`") {
			t.Errorf("with no gateway: %v", err)
		}
		listener, err := console.Listen(dir)
		if err != nil {
			t.Fatal(err)
		}
		var serving sync.WaitGroup
		serving.Go(func() { _ = console.Serve(t.Context(), g.Gate, nil, listener) })
		if _, err := client.Holds(t.Context(), false); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(filepath.Join(dir, "control.sock")); err != nil {
			t.Errorf("the folder does not guard the socket: %v", err)
		}
		_ = listener.Close()
		serving.Wait()
	}
}
