package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/store"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	rigSecret = "s3cr3t/with/slashes"

	rigBlocks = `
agent "coder" {}
agent "other" {}
credential "password" "db" {
  user   = "app"
  secret = env("RIG_SECRET")
}
endpoint "postgres" "db" {
  address    = "127.0.0.1"
  credential = credential.db
}
`
)

func rigRule(verdict, name, verb string, more ...string) string {
	return fmt.Sprintf("%s %q {\nendpoints = [endpoint.db]\nverbs = [%q]\n%s\n}\n", verdict, name, verb, strings.Join(more, "\n"))
}

var (
	rigReads  = rigBlocks + rigRule("allow", "reads", "select")
	rigPolicy = rigReads + rigRule("hold", "changes", "update", `reason = "It changes rows"`)
)

// A rig is a gate with real state and a clock that jumps whenever all is idle.
// Its protocol is "VERB a/b", and never goes upstream.
type rig struct {
	*gateway.Gate
	t    *testing.T
	dir  string
	stop func()
}

func withRig(t *testing.T, hcl string, test func(*testing.T, *rig)) {
	t.Setenv("RIG_SECRET", rigSecret)
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir()}
		r.start(hcl)
		t.Cleanup(func() {
			synctest.Wait()
			r.stop()
		})
		test(t, r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) parse(hcl string) *config.Config {
	r.t.Helper()
	cfg, err := config.Parse([]config.File{{Path: filepath.Join(r.dir, "rig.hcl"), Text: hcl}})
	r.must(err)
	return cfg
}

func (r *rig) start(hcl string) {
	r.t.Helper()
	db, err := store.Open(context.Background(), r.dir)
	r.must(err)
	log, err := audit.Open(filepath.Join(r.dir, "audit"), audit.Options{})
	r.must(err)
	signer, err := credentials.OpenSigner(r.dir)
	r.must(err)
	r.stop = func() { _, _ = log.Close(), db.Close() }
	parts := gateway.Parts{Audit: log, Holds: approvals.NewQueue(db), Access: access.Store{DB: db, Signer: signer}, Signer: signer, Log: slog.New(slog.DiscardHandler)}
	r.Gate, err = gateway.New(r.t.Context(), r.parse(hcl), parts)
	r.must(err)
}

func (r *rig) reload(hcl string) {
	r.t.Helper()
	r.must(r.Reload(r.t.Context(), r.parse(hcl)))
}

// A rigCall is one action on its way through the gate.
type rigCall struct {
	gateway.Request
	wait   gateway.Wait
	cancel context.CancelCauseFunc

	toldOf         string // the hold that it was last told of
	prepared, done int
	finished       chan struct{}
	permit         gateway.Permit
	refusal        *gateway.Refusal
}

func (c *rigCall) PrepareWait(context.Context) (*gateway.Wait, error) {
	c.prepared++
	return &c.wait, nil
}

func rigEffect(text string) policy.Effect {
	verb, target, _ := strings.Cut(text, " ")
	effect := policy.Effect{Verb: policy.Verb(verb)}
	for name := range strings.SplitSeq(target, "/") {
		effect.Target.Segments = append(effect.Target.Segments, policy.Segment{Name: name})
	}
	return effect
}

// send returns once the action is decided or waiting.
func (r *rig) send(text string, adjust ...func(*rigCall)) *rigCall {
	c := &rigCall{finished: make(chan struct{})}
	c.Request = gateway.Request{
		Identity: &gateway.Identity{Agent: "coder", Expires: time.Now().Add(time.Hour)},
		Protocol: "rig", Endpoint: r.Config().Endpoints["db"], Waiter: c,
		Action: policy.Action{Text: text, Effects: []policy.Effect{rigEffect(text)}},
	}
	c.wait.Context, c.cancel = context.WithCancelCause(context.Background())
	c.wait.Started = func(id string, _ time.Time) { c.toldOf = id }
	c.wait.Done = func() { c.done++ }
	for _, f := range adjust {
		f(c)
	}
	go func() {
		defer close(c.finished)
		c.permit, c.refusal = r.Admit(r.t.Context(), &c.Request)
	}()
	synctest.Wait()
	return c
}

func (c *rigCall) leave() {
	c.cancel(errors.New("connection closed"))
	synctest.Wait()
}

// state is "waiting", "allowed", or the refusal.
func (c *rigCall) state() string {
	synctest.Wait()
	select {
	case <-c.finished:
	default:
		return "waiting"
	}
	switch {
	case c.prepared != c.done:
		return "still watching its client"
	case c.refusal != nil && c.permit.Current():
		return "a permit beside a refusal"
	case c.refusal != nil:
		return c.refusal.Error()
	}
	return "allowed"
}

func (r *rig) want(c *rigCall, state string) {
	r.t.Helper()
	if got := c.state(); !strings.Contains(got, state) {
		r.t.Fatalf("%s\n got: %s\nwant: %s", c.Action.Text, got, state)
	}
}

func (r *rig) wantRefusal(c *rigCall, cause gateway.Cause, reason string) {
	r.t.Helper()
	if r.want(c, reason); c.refusal.Cause != cause {
		r.t.Fatalf("%v has cause %d, want %d", c.refusal, c.refusal.Cause, cause)
	}
}

func (r *rig) answer(id string, approve bool) {
	r.t.Helper()
	_, err := r.Answer(r.t.Context(), id, approvals.Answer{Approve: approve, By: "operator", Note: "checked"})
	r.must(err)
	synctest.Wait()
}

func (r *rig) hold(id string) approvals.Hold {
	r.t.Helper()
	synctest.Wait()
	hold, err := r.Holds.Get(r.t.Context(), id)
	r.must(err)
	return hold
}

// wantTrail compares the audit log's verdicts and events, in order.
func (r *rig) wantTrail(want string) (records []audit.Record) {
	r.t.Helper()
	var words []string
	for record, err := range audit.Read(filepath.Join(r.dir, "audit")) {
		r.must(err)
		records, words = append(records, record), append(words, record.Verdict+record.Event)
	}
	if got := strings.Join(words, " "); got != want {
		r.t.Fatalf("the audit log has %q, want %q", got, want)
	}
	return records
}
