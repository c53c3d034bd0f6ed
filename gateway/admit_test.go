package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
)

func TestAPermitIsOnRecordBeforeItIsGiven(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		c := r.send("select public/orders", func(c *rigCall) { c.Action.Agent, c.Action.Endpoint = "other", "elsewhere" })
		r.want(c, "allowed")
		if record := r.wantTrail("allow")[0]; record.ID != c.permit.ID || record.Agent != "coder" || record.Endpoint != "db" || record.Rule != "reads" {
			t.Errorf("recorded %s", record.JSON)
		}
		before := c.permit.Current()
		r.reload(rigReads)
		if !before || c.permit.Current() {
			t.Error("a permit should stand until a reload, and no longer")
		}
	})
}

func TestRefusals(t *testing.T) {
	for _, tt := range []struct {
		name, text string
		adjust     func(*rigCall)
		cause      gateway.Cause
		want       string
	}{
		{"no rule", "delete public/orders", func(*rigCall) {}, gateway.Denied, "wirelatch denied delete public/orders: no rule allows it"},
		{"a deny", "select public/cards", func(*rigCall) {}, gateway.Denied, `wirelatch denied select public/cards (rule "cards"): Ask finance`},
		{"unreadable", "select public/orders", func(c *rigCall) { c.Action.Problem = errors.New("garbled") }, gateway.Unreadable, "garbled"},
		{"undeclared", "select public/orders", func(c *rigCall) { c.Endpoint, c.Action.Problem = nil, errors.New("no such host") }, gateway.Denied, "no such host"},
		{"a name without its endpoint", "select public/orders", func(c *rigCall) { c.Endpoint, c.Action.Endpoint = nil, "db" }, gateway.Outdated, "has changed"},
		{"expired token", "select public/orders", func(c *rigCall) { c.Identity.Expires = time.Now() }, gateway.Unidentified, "expired"},
		{"unknown agent", "select public/orders", func(c *rigCall) { c.Identity.Agent = "gone" }, gateway.Unidentified, `agent "gone"`},
		{"a hold that cannot wait", "update public/orders", func(c *rigCall) { c.Waiter = nil }, gateway.Denied, "cannot be waited for"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withRig(t, rigPolicy+rigRule("deny", "cards", "select", `targets = ["public.cards"]`, `reason = "Ask finance"`), func(t *testing.T, r *rig) {
				c := r.send(tt.text, tt.adjust)
				r.wantRefusal(c, tt.cause, tt.want)
				if id := r.wantTrail("deny")[0].ID; !strings.Contains(c.refusal.Reference(), string(id)) {
					t.Errorf("%q lacks the audit id %s", c.refusal.Reference(), id)
				}
			})
		})
	}
}

func TestScreenRecordsOnlyDenials(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		for verb, refused := range map[string]bool{"select": false, "update": false, "delete": true} {
			request := gateway.Request{Identity: &gateway.Identity{Agent: "coder", Expires: time.Now().Add(time.Hour)}, Endpoint: r.Config().Endpoints["db"]}
			request.Action.Effects = append(request.Action.Effects, rigEffect(verb+" public/orders"))
			if refusal := r.Screen(t.Context(), &request); (refusal != nil) != refused {
				t.Errorf("%s: %v", verb, refusal)
			}
		}
		r.wantTrail("deny")
	})
}

func TestNothingPassesWithoutTheAuditLog(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		waiting, approved := r.send("update public/a"), r.send("update public/b")
		r.must(r.Audit.Close())
		r.wantRefusal(r.send("select public/orders"), gateway.Unavailable, "audit log")
		r.wantRefusal(r.send("update public/orders"), gateway.Unavailable, "audit log")
		if _, err := r.Answer(t.Context(), waiting.toldOf, approvals.Answer{Approve: true, By: "operator"}); err == nil {
			t.Error("an answer was taken that could not be recorded")
		}
		r.want(waiting, "waiting")

		// The log can also fail between an answer and its use.
		_, err := r.Holds.Vote(t.Context(), approved.toldOf, approvals.Vote{Approve: true, By: "operator"})
		r.must(err)
		r.wantRefusal(approved, gateway.Unavailable, "audit log")
	})
}

func TestIdentify(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		mint := func(agent string, ttl time.Duration) string {
			token, err := r.Signer.Mint(agent, ttl)
			r.must(err)
			return token
		}
		good, expired := mint("coder", time.Hour), mint("coder", time.Second)
		time.Sleep(2 * time.Second)
		for _, user := range []string{"", "coder"} {
			if identity, err := r.Identify(t.Context(), user, good, "127.0.0.1:1"); err != nil || identity.Agent != "coder" {
				t.Errorf("as %q: %v, %v", user, identity, err)
			}
		}
		for _, tt := range [][3]string{
			{"other", good, `belongs to agent "coder"`},
			{"coder", expired, "expired"},
			{"coder", good[1:], "not one that this gateway issued"},
			{"gone", mint("gone", time.Hour), "not in the gateway's configuration"},
		} {
			if identity, err := r.Identify(t.Context(), tt[0], tt[1], "127.0.0.1:1"); identity != nil || err == nil || !strings.Contains(err.Error(), tt[2]) {
				t.Errorf("got %v, %v; want %s", identity, err, tt[2])
			}
		}
		r.wantTrail("login-failed login-failed login-failed login-failed")
	})
}

func TestSecretsReachNeitherCardNorAudit(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		everywhere := func(c *rigCall) {
			c.Action.Params, c.wait.Details, c.wait.Body = []string{rigSecret}, []string{"X-Key: " + rigSecret}, []byte("key="+rigSecret)
			c.Action.Effects[0].Target.Segments[0].Name = rigSecret
		}
		r.send("select public/"+rigSecret, everywhere)
		r.send("delete public/"+rigSecret, func(c *rigCall) { c.Action.Text = "in the target alone" })
		r.send("select a/b", func(c *rigCall) { c.Action.Problem = errors.New("cannot read " + rigSecret) })
		r.send("select a/b", func(c *rigCall) {
			c.Endpoint, c.Action.Endpoint, c.Action.Problem = nil, rigSecret, errors.New("undeclared")
		})
		held := r.send("update public/"+rigSecret, everywhere)
		body, err := r.Holds.Body(t.Context(), held.toldOf)
		r.must(err)
		_, err = r.Answer(t.Context(), held.toldOf, approvals.Answer{Approve: true, By: "operator", Note: rigSecret})
		r.must(err)
		r.want(held, "allowed")
		r.Note(t.Context(), "test", rigSecret, rigSecret)

		card, err := json.Marshal(r.hold(held.toldOf))
		r.must(err)
		shown := []string{string(card), string(body)}
		for _, record := range r.wantTrail("allow deny deny deny hold hold-approved allow test") {
			if record.Event != "hold-approved" {
				shown = append(shown, record.JSON)
			}
		}
		for _, text := range shown {
			if strings.Contains(text, "s3cr3t") || !strings.Contains(text, credentials.Redacted) {
				t.Errorf("not redacted: %s", text)
			}
		}
		if !strings.Contains(held.Action.Text, rigSecret) || held.Action.Effects[0].Target.Segments[0].Name != rigSecret {
			t.Error("the action itself was changed")
		}
	})
}

func TestWatchEndsWhatIsNoLongerAllowed(t *testing.T) {
	for _, tt := range []struct{ name, text, next, want string }{
		{"the same policy", "select public/orders", rigPolicy + "# a comment\n", ""},
		{"the allow is gone", "select public/orders", rigBlocks, "no rule allows it"},
		{"a new deny", "select public/orders", rigPolicy + rigRule("deny", "no", "select"), `rule "no"`},
		{"a new hold", "select public/orders", rigPolicy + rigRule("hold", "ask", "select"), "now needs a person's approval"},
		{"the agent is gone", "select public/orders", strings.Replace(rigPolicy, "coder", "renamed", 1), `agent "coder"`},
		{"another address", "select public/orders", strings.Replace(rigPolicy, "127.0.0.1", "127.0.0.2", 1), "configuration has changed"},
		{"another login", "select public/orders", strings.Replace(rigPolicy, `"app"`, `"reader"`, 1), "configuration has changed"},
		{"an approval stands", "update public/orders", rigPolicy, ""},
		{"but not for a second hold", "update public/orders", rigPolicy + rigRule("hold", "ask", "update"), "now needs a person's approval"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withRig(t, rigPolicy, func(t *testing.T, r *rig) {
				c := r.send(tt.text)
				if c.toldOf != "" {
					r.answer(c.toldOf, true)
				}
				r.want(c, "allowed")
				var early, late []error
				c.permit.Watch(&c.Request, nil, func(err error) { early = append(early, err) })
				c.permit.Watch(&c.Request, nil, func(err error) { t.Errorf("a stopped watch ended: %v", err) })()
				r.reload(tt.next)
				c.permit.Watch(&c.Request, nil, func(err error) { late = append(late, err) })
				check := func() {
					for _, ends := range [][]error{early, late} {
						if len(ends) != min(len(tt.want), 1) || (tt.want != "" && !strings.Contains(ends[0].Error(), tt.want)) {
							t.Errorf("ended with %v, want %q", ends, tt.want)
						}
					}
				}
				check()
				r.Review()
				check()
			})
		})
	}
}

func TestWatchFollowsTheTokenAndItsOwnCheck(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		c := r.send("select public/orders", func(c *rigCall) { c.Identity.Expires = time.Now().Add(time.Second) })
		var expired, objected error
		objection := errors.New("not this one")
		c.permit.Watch(&c.Request, nil, func(err error) { expired = err })
		c.permit.Watch(&c.Request, func(*config.Config) error { return objection }, func(err error) { objected = err })
		if r.Review(); expired != nil || !errors.Is(objected, objection) {
			t.Errorf("at first: %v, %v", expired, objected)
		}
		time.Sleep(time.Second)
		if r.Review(); expired == nil {
			t.Error("the watch outlived its token")
		}
	})
}

func TestReloadKeepsWhatItCannotChange(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		old := r.Config()
		err := r.Reload(t.Context(), r.parse(strings.Replace(rigReads, "RIG_SECRET", "RIG_UNSET", 1)))
		if err == nil || !strings.Contains(err.Error(), `rig.hcl:4: credential "db"`) || r.Config() != old {
			t.Errorf("with a missing secret: %v", err)
		}
		r.reload(rigReads + "gateway { plaintext = true }")
		if r.Config().Gateway.Plaintext || len(r.Config().Rules) != 1 {
			t.Error("the rules should change now, and the gateway block at the next start")
		}
	})
}

// downSource stands for a secret store that cannot be reached.
type downSource struct{}

func (downSource) String() string { return "down" }

func (downSource) Fetch(context.Context) (string, time.Duration, error) {
	return "", 0, credentials.ErrUnavailable
}

func TestASourceThatIsDownDoesNotHoldBackAReload(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		next := r.parse(rigReads)
		next.Credentials["db"].Sources = []credentials.Source{downSource{}}
		if err := r.Reload(t.Context(), next); err != nil || r.Config() != next {
			t.Errorf("not in force: %v", err)
		}
	})
}
