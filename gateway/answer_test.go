package gateway_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/wirelatch/wirelatch/approvals"
)

func (r *rig) newKey(person, more string) (ssh.Signer, string) {
	_, private, err := ed25519.GenerateKey(nil)
	r.must(err)
	key, err := ssh.NewSignerFromKey(private)
	r.must(err)
	return key, fmt.Sprintf("person %q {\nkeys = [%q]\n%s\n}\n", person, ssh.MarshalAuthorizedKey(key.PublicKey()), more)
}

func (r *rig) sign(key ssh.Signer, hold approvals.Hold, life time.Duration) approvals.Answer {
	answer := approvals.Answer{Approve: true, By: "whoever", Signature: approvals.NewSignature()}
	answer.Signature.Expires = time.Now().Add(life)
	value, err := approvals.SignSSH(key, approvals.Statement(hold, answer))
	r.must(err)
	answer.Signature.Value = value
	return answer
}

func TestOnlyAFreshSignatureOfTheRightPersonCounts(t *testing.T) {
	withRig(t, rigReads, func(t *testing.T, r *rig) {
		first, firstBlock := r.newKey("first", "")
		second, secondBlock := r.newKey("second", "")
		bystander, bystanderBlock := r.newKey("bystander", "")
		stranger, _ := r.newKey("stranger", "")
		r.reload(rigReads + firstBlock + secondBlock + bystanderBlock +
			rigRule("hold", "changes", "update", "signed = true", "quorum = 2", "people = [person.first, person.second]"))
		c, another := r.send(rigChange), r.send("update public/harmless")
		hold := r.hold(c.toldOf)
		altered := func(change func(*approvals.Answer)) approvals.Answer {
			answer := r.sign(second, hold, time.Minute)
			change(&answer)
			return answer
		}
		misread, good := hold, r.sign(first, hold, time.Minute)
		misread.Text = "something harmless"
		_, err := r.Answer(t.Context(), hold.ID, good)
		r.must(err)

		trail := "hold hold answer-signed answer-signature hold-approved"
		for _, tt := range []struct {
			answer approvals.Answer
			want   string
		}{
			{approvals.Answer{Approve: true, By: "second"}, "only from first, second"},
			{approvals.Answer{By: "second", Via: approvals.ViaKey}, "not signed"},
			{r.sign(stranger, hold, time.Minute), "is nobody's"},
			{r.sign(second, r.hold(another.toldOf), time.Minute), "does not fit"},
			{r.sign(second, misread, time.Minute), "does not fit"},
			{r.sign(second, hold, -time.Second), "has expired"},
			{r.sign(second, hold, time.Hour), "would last over"},
			{altered(func(a *approvals.Answer) { a.Approve = false }), "does not fit"},
			{altered(func(a *approvals.Answer) { a.For = time.Hour }), "does not fit"},
			{altered(func(a *approvals.Answer) { a.Note = "added" }), "does not fit"},
			{altered(func(a *approvals.Answer) { a.Signature.Expires = time.Now().Add(2 * time.Minute) }), "does not fit"},
			{altered(func(a *approvals.Answer) { a.Signature.Value[len(a.Signature.Value)-1]++ }), "does not fit"},
			{altered(func(a *approvals.Answer) { a.Signature.Value = nil }), "does not fit"},
			{altered(func(a *approvals.Answer) {
				a.Verify = func(_, _ []byte) (string, error) { return "", errors.New("a bad assertion") }
			}), "a bad assertion"},
		} {
			_, err := r.Answer(t.Context(), hold.ID, tt.answer)
			r.wantError(err, tt.want)
			trail += " answer-refused"
		}
		_, err = r.Answer(t.Context(), hold.ID, good)
		r.wantError(err, "already counted")
		_, err = r.Answer(t.Context(), hold.ID, r.sign(bystander, hold, time.Minute))
		r.wantError(err, "only from first, second")
		r.want(c, "waiting")

		last := r.sign(second, hold, time.Minute)
		_, err = r.Answer(t.Context(), hold.ID, last)
		r.must(err)
		r.want(c, "allowed")
		_, err = r.Answer(t.Context(), hold.ID, last)
		r.wantError(err, "already used")
		records := r.wantTrail(trail + strings.Repeat(" answer-signed answer-signature answer-refused", 2) + " answer-signed answer-signature hold-approved allow answer-refused")
		if got := records[len(records)-2].AnsweredBy; got != "first, second" {
			t.Errorf("answered by %q", got)
		}
	})
}

func TestAnApprovalLapsesWhenItsRuleAsksForMore(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		c := r.send(rigChange)
		r.reload(rigReads + rigRule("hold", "changes", "update", "signed = true"))
		r.answer(c.toldOf, true)
		if r.want(c, "waiting"); !r.hold(c.toldOf).Signed() {
			t.Error("the new card should ask for a signature")
		}
	})
}

func TestAConsoleRoleBindsAKeyToo(t *testing.T) {
	withRig(t, rigReads, func(t *testing.T, r *rig) {
		viewer, viewerBlock := r.newKey("viewer", "role = \"viewer\"\nagents = [agent.coder]")
		approver, approverBlock := r.newKey("approver", "role = \"approver\"\nagents = [agent.coder]")
		r.reload(rigPolicy + viewerBlock + approverBlock)
		own, others := r.send(rigChange), r.send(rigChange, asOther)
		answer := func(key ssh.Signer, c *rigCall) error {
			_, err := r.Answer(t.Context(), c.toldOf, r.sign(key, r.hold(c.toldOf), time.Minute))
			return err
		}
		r.wantError(answer(viewer, own), "is a viewer")
		r.wantError(answer(approver, others), "is not among those")
		r.must(answer(approver, own))
		r.want(own, "allowed")
	})
}
