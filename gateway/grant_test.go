package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/policy"
)

func (r *rig) tryGrant(verb, target, rule string) (access.Grant, error) {
	return r.Grant(r.t.Context(), access.Grant{Agent: "coder", Endpoint: "db", Verbs: []string{verb}, Targets: []string{target}, Rule: rule, By: "operator"}, 30*time.Minute)
}

func (r *rig) grant(verb, target string) access.Grant {
	r.t.Helper()
	grant, err := r.tryGrant(verb, target, "")
	r.must(err)
	return grant
}

func (r *rig) approveFor(c *rigCall, length time.Duration) error {
	_, err := r.Answer(r.t.Context(), c.toldOf, approvals.Answer{Approve: true, By: "operator", For: length})
	return err
}

func (r *rig) wantError(err error, text string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.t.Fatalf("got %v, want an error that says %q", err, text)
	}
}

func asOther(c *rigCall) { c.Identity.Agent = "other" }

func TestAGrantSwitchesOnARuleUntilItEnds(t *testing.T) {
	hcl := rigReads + rigRule("allow", "on-request", "update", `granted = true`, `targets = ["public.*"]`) +
		rigRule("deny", "frozen", "update", `targets = ["public.order_archive"]`)
	withRig(t, hcl, func(t *testing.T, r *rig) {
		mayWrite := func() bool {
			return r.Config().Policy.Grants("coder", "db", func(verb *policy.VerbSpec) bool { return verb.Class == policy.Write })
		}
		r.want(r.send(rigChange), "it needs a grant")
		before := mayWrite()
		grant := r.grant("@write", "*.order*")
		c := r.send(rigChange)
		if r.want(c, "allowed"); before || !mayWrite() {
			t.Error("the agent should be a writer only under the grant")
		}
		if last := r.wantTrail("deny granted allow")[2]; last.Note != "grant "+grant.ID {
			t.Errorf("recorded %s", last.JSON)
		}
		r.want(r.send(rigChange, asOther), "it needs a grant")
		r.want(r.send("update public/users"), "it needs a grant")
		r.want(r.send("update sales/orders"), "no rule allows it")
		r.want(r.send("delete public/orders"), "no rule allows it")
		r.want(r.send("update public/order_archive"), `rule "frozen"`)

		ended := r.watched(c)
		_, err := r.RevokeGrant(t.Context(), grant.ID, "operator", "")
		if r.must(err); c.permit.Current() || len(ended) != 1 || mayWrite() {
			t.Error("something outlived its grant")
		}
		r.want(r.send(rigChange), "it needs a grant")

		r.grant("update", "public.orders")
		r.stop()
		r.start(hcl)
		time.Sleep(30*time.Minute - time.Second)
		c = r.send(rigChange)
		r.want(c, "allowed")
		if time.Sleep(time.Second); c.permit.Current() {
			t.Error("a permit outlived its grant")
		}
		r.want(r.send(rigChange), "it needs a grant")
	})
}

func TestApprovingForAWhileCoversExactlyThoseEffects(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		bystander := r.send(rigRead, asOther)
		for _, text := range []string{"update public/*", "update public/**", "update */a.b"} {
			c := r.send(text)
			r.must(r.approveFor(c, 30*time.Minute))
			if r.want(c, "allowed"); !c.permit.Current() || !bystander.permit.Current() {
				t.Error("a new grant should leave standing both its own action's permit, and other agents'")
			}
			r.want(r.send(text, func(c *rigCall) { c.Action.Text = "another statement" }), "allowed")
			r.want(r.send(text, asOther), "waiting")
		}
		for _, text := range []string{rigChange, "update public/a.b", "update public/a/b", "update public/*/column"} {
			r.want(r.send(text), "waiting")
		}
		r.want(r.send("update public/x", func(c *rigCall) { c.Action.Effects[0].Target.Segments[1] = policy.Segment{Any: true} }), "waiting")
		for _, text := range []string{"update public/\xff", "update " + rigSecret} {
			r.wantError(r.approveFor(r.send(text), time.Minute), "only once")
		}
		time.Sleep(30 * time.Minute)
		r.want(r.send("update public/*"), "waiting")
	})
}

func TestAGrantBeatsNothingButOneRulesApprovals(t *testing.T) {
	changes := func(more string) string { return rigReads + rigRule("hold", "changes", "update", more) }
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		if grant := r.grant("update", "public.*"); grant.Rule != "changes" {
			t.Errorf("it stands in for %q", grant.Rule)
		}
		for _, tt := range []struct{ hcl, want string }{
			{rigPolicy, "allowed"},
			{rigPolicy + rigRule("deny", "freeze", "update"), `rule "freeze"`},
			{rigPolicy + rigRule("hold", "reviews", "update"), "waiting"},
			{changes(`require = agent.name == "other"`), "it requires"},
			{changes("quorum = 2"), "waiting"},
			{changes("signed = true"), "waiting"},
			{rigReads, "no rule allows it"},
		} {
			r.reload(tt.hcl)
			r.want(r.send(rigChange), tt.want)
		}
		r.reload(changes("quorum = 2"))
		r.wantError(r.approveFor(r.send(rigChange), time.Minute), "only once")
	})
}

func TestAGrantStandsInOnlyForThePeopleWhoGaveIt(t *testing.T) {
	only := func(name string) string {
		return rigReads + "person \"operator\" {\naccounts = [\"terminal:operator\"]\n}\nperson \"dba\" {\naccounts = [\"terminal:dba\"]\n}\n" +
			rigRule("hold", "changes", "update", "people = [person."+name+"]")
	}
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		r.grant("update", "public.users")
		r.reload(only("operator"))
		r.want(r.send("update public/users"), "waiting")

		c, late := r.send(rigChange), r.send("update public/late")
		r.must(r.approveFor(c, time.Hour))
		r.want(r.send(rigChange), "allowed")
		r.reload(only("dba"))
		r.want(r.send(rigChange), "waiting")
		r.must(r.approveFor(late, time.Hour))
		r.want(late, "waiting")
	})
}

func TestAGrantThatWouldDoNothingIsRefused(t *testing.T) {
	withRig(t, rigPolicy+rigRule("hold", "reviews", "update")+rigRule("hold", "drops", "drop", "signed = true"), func(t *testing.T, r *rig) {
		for _, tt := range [][4]string{
			{"updat", "public.orders", "", "unknown verb"},
			{"update", "orders", "", "can never match"},
			{"delete", "public.orders", "", "would change nothing"},
			{"update", "public.orders", "", "choose one with --rule"},
			{"update", "public.orders", "drops", `no hold rule named "drops"`},
			{"drop", "public.orders", "", "cannot replace"},
		} {
			_, err := r.tryGrant(tt[0], tt[1], tt[2])
			r.wantError(err, tt[3])
		}
		r.wantTrail("")
	})
}

func TestAGrantCountsOnlyAsItWasSigned(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		r.grant("update", "public.orders")
		time.Sleep(time.Hour)
		r.grant("update", "public.users")
		for _, edit := range []string{`UPDATE grants SET sealed = sealed || 'x' WHERE rowid = 2`, `UPDATE grants SET expires_ms = expires_ms * 2`} {
			_, err := r.Access.DB.Exec(edit)
			r.must(err)
		}
		r.stop()
		r.start(rigPolicy)
		r.want(r.send(rigChange), "waiting")
		r.want(r.send("update public/users"), "waiting")
	})
}
