package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
)

func TestLimitsOfGrantsAndOverlaps(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		coder := &gateway.Identity{Agent: "coder", Expires: time.Now().Add(time.Hour)}
		request := func(targets int, ttl time.Duration) error {
			asked := access.Grant{Endpoint: "db", Verbs: []string{"update"}, Targets: strings.Fields(strings.Repeat("public.a ", targets)), Reason: "a fix"}
			return r.NewGrantRequest(coder, asked, ttl).Action.Problem
		}
		r.must(request(199, 720*time.Hour))
		r.wantError(request(200, time.Hour), "too long a list")
		r.wantError(request(1, 721*time.Hour), "to 720h")

		updates := func(tables int) *rigCall {
			return r.send(fmt.Sprint("update public/first", tables), func(c *rigCall) {
				for i := range tables - 1 {
					c.Action.Effects = append(c.Action.Effects, rigEffect(fmt.Sprintf("update public/t%d_%d", tables, i)))
				}
			})
		}
		r.wantError(r.approveFor(updates(1), 25*time.Hour), "to 24h")
		r.wantError(r.approveFor(updates(101), time.Hour), "only once")
		r.must(r.approveFor(updates(100), 24*time.Hour))

		_, err := r.RotateKeys(t.Context(), 2161*time.Hour, "operator")
		r.wantError(err, "up to 2160h")
	})
}

func TestALongReasonIsCut(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		for length, whole := range map[int]bool{900: true, 2000: false} {
			reason := strings.Repeat("x", length)
			r.must(r.Supervise(t.Context(), approvals.Order{Mode: approvals.Stopped, By: "operator", Reason: reason}))
			if got := r.Orders()[0].Reason; (got == reason) != whole || len(got) > 1000 {
				t.Errorf("%d characters became %d", length, len(got))
			}
		}
	})
}

func TestALentTokenEndsAndLeavesNoRecord(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		coder := &gateway.Identity{Agent: "coder", Expires: time.Now().Add(time.Hour)}
		token, end, err := r.LendToken(t.Context(), coder, time.Minute)
		r.must(err)
		_, err = r.Identify(t.Context(), "", token, "")
		r.must(err)
		end()
		r.stop()
		r.start(rigPolicy)
		_, err = r.Identify(t.Context(), "", token, "")
		r.wantError(err, "the tool that it was for has ended")

		time.Sleep(2 * time.Minute)
		r.login("coder")
		if tokens, err := r.Tokens(t.Context()); len(tokens) != 1 {
			t.Errorf("on record are %v (%v)", tokens, err)
		}
	})
}
