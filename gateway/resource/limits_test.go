package resource

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/fit"
)

func TestAnAgentsWritesShareTheirRoom(t *testing.T) {
	var used atomic.Int64
	used.Store(400<<20 - 10) // by other writes
	write := func(size int) (*Body, error) {
		body := &Body{used: &used}
		_, err := spooler{body}.Write(make([]byte, size))
		return body, err
	}
	last, err := write(10)
	if err != nil {
		t.Errorf("the last that fits: %v", err)
	}
	refused, err := write(1)
	if !strings.Contains(fmt.Sprint(err), "400 MiB under way") {
		t.Errorf("one byte more: %v", err)
	}
	refused.Close()
	last.Close()
	if _, err := write(10); err != nil {
		t.Errorf("once those have ended: %v", err)
	}
}

func TestAnAgentsProgramsWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var service Service
		begin := func(agent, protocol string, want bool) (done func()) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			done, err := service.awaitTurn(ctx, agent, &Job{Request: gateway.Request{Protocol: protocol}})
			if (err == nil) != want {
				t.Fatalf("%s of %s: %v", protocol, agent, err)
			}
			return done
		}
		endFirst := begin("coder", "tool", true)
		for range fit.ToDescriptors(64) - 1 {
			begin("coder", "git", true)
		}
		begin("coder", "git", false)() // one that gives up frees no turn
		begin("coder", "tool", false)
		begin("coder", "files", true)
		begin("other", "git", true)
		time.AfterFunc(time.Second, endFirst)
		begin("coder", "tool", true)
	})
}
