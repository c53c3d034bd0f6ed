package store_test

import (
	"context"
	"database/sql"
	"os"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/policy"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A refuser is an approver, and as much of a desk as following a hold needs.
type refuser struct {
	approvals.Desk
	queue *approvals.Queue
}

func (refuser) Name() string                              { return "refuser" }
func (refuser) Run(context.Context, approvals.Desk) error { return nil }

func (r refuser) Show(ctx context.Context, _ approvals.Desk, hold approvals.Hold, _ string) (_ string, err error) {
	if hold.Status == approvals.Pending {
		_, err = r.queue.Vote(ctx, hold.ID, approvals.Vote{By: r.Name(), Via: r.Name()})
	}
	return "memo", err
}

func TestTheSameSQLRunsOnPostgreSQL(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	db, err := sql.Open("pgx", pgtest.New(t).OwnerURL())
	must(err)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, os.DirFS("migrations"))
	must(err)
	_, err = provider.Up(ctx)
	must(err)

	queue := approvals.NewQueue(db)
	open := func(digest string) string {
		card := approvals.Card{Agent: "coder", Needs: []approvals.Need{{Approval: policy.Approval{Chain: []policy.Step{{Approver: "refuser"}}}}}}
		hold, err := queue.Open(ctx, digest, card, []byte("\x00\xff"), time.Hour)
		must(err)
		return hold.ID
	}
	used, refused, stopped := open("a"), open("b"), open("c")
	_, err = queue.Vote(ctx, used, approvals.Vote{Approve: true, By: "operator"})
	must(err)
	_, err = queue.Use(ctx, used)
	must(err)
	must(queue.Finish(ctx, used, approvals.Outcome{Status: "200"}))
	must(queue.Follow(ctx, refused, refuser{queue: queue}, refuser{}))
	if holds, err := queue.Unfinished(ctx, "refuser"); len(holds) != 1 {
		t.Errorf("%d unfinished (%v)", len(holds), err)
	}
	must(queue.DenyAll(ctx, "coder", "owner", ""))
	for id, want := range map[string]string{used: "Approved by operator; it ran: 200", refused: "Denied by refuser", stopped: "Denied by owner"} {
		if hold, err := queue.Get(ctx, id); hold.Summary() != want {
			t.Errorf("got %q (%v), want %q", hold.Summary(), err, want)
		}
	}

	state := access.Store{DB: db}
	state.Signer, err = credentials.OpenSigner(t.TempDir())
	must(err)
	for _, order := range []approvals.Order{{Mode: approvals.Paused}, {Mode: approvals.Stopped}, {Agent: "coder", Mode: approvals.Running}} {
		must(state.Give(ctx, order))
	}
	if orders, err := state.Orders(ctx); len(orders) != 1 || orders[0].Mode != approvals.Stopped {
		t.Errorf("orders %v (%v)", orders, err)
	}
	must(state.LeaveNote(ctx, access.Note{Agent: "coder", Text: "a note"}))
	if text, err := state.TakeNote(ctx, "coder"); text != "a note" {
		t.Errorf("note %q (%v)", text, err)
	}
	_, err = state.Mint(ctx, "coder", time.Hour)
	must(err)
	_, err = state.RevokeTokens(ctx, access.TokenChoice{Agent: "coder"}, access.Revocation{By: "owner"})
	must(err)
	if tokens, err := state.RevokedTokens(ctx); len(tokens) != 1 {
		t.Errorf("revoked %v (%v)", tokens, err)
	}
	for _, id := range []string{"kept", "revoked"} {
		must(state.AddGrant(ctx, access.Grant{ID: id, Expires: time.Now().Add(time.Hour)}))
	}
	_, err = state.RevokeGrant(ctx, "revoked", access.Revocation{By: "owner"})
	must(err)
	if grants, err := state.ActiveGrants(ctx); len(grants) != 1 || grants[0].ID != "kept" {
		t.Errorf("grants %v (%v)", grants, err)
	}
}
