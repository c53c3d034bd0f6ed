package site_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/policy"
)

const present, verified, attested = 0x01, 0x04, 0x40

// A device is a synced passkey, whose counter stays at zero. Unlike a browser,
// it will sign for any origin, and without checking who holds it.
type device struct {
	id     []byte
	key    ed25519.PrivateKey
	origin string
	flags  byte
}

func (d device) authenticatorData(flags byte) []byte {
	party := sha256.Sum256([]byte("localhost"))
	return append(party[:], flags, 0, 0, 0, 0)
}

func (d device) clientData(kind string, begun response) []byte {
	return fmt.Appendf(nil, `{"type":"webauthn.%s","challenge":%q,"origin":%q}`, kind, find(begun.body, `"challenge":"([^"]+)"`), d.origin)
}

func (d device) credential(parts map[string][]byte) string {
	encode, fields := base64.RawURLEncoding.EncodeToString, map[string]string{}
	for name, part := range parts {
		fields[name] = encode(part)
	}
	encoded, _ := json.Marshal(fields)
	return fmt.Sprintf(`{"id":%q,"rawId":%[1]q,"type":"public-key","response":%s}`, encode(d.id), encoded)
}

func (d device) sign(begun response) string {
	data, client := d.authenticatorData(d.flags), d.clientData("get", begun)
	hash := sha256.Sum256(client)
	return d.credential(map[string][]byte{"authenticatorData": data, "clientDataJSON": client, "signature": ed25519.Sign(d.key, slices.Concat(data, hash[:]))})
}

func enrol(c client, person string) (d device, ticket string) {
	c.t.Helper()
	link, err := c.site.Invite(person)
	if err != nil {
		c.t.Fatal(err)
	}
	_, ticket, _ = strings.Cut(link, "#")
	public, private, _ := ed25519.GenerateKey(nil)
	d = device{[]byte(rand.Text()), private, c.origin, present | verified}
	coseKey, _ := webauthncbor.Marshal(map[int]any{1: 1, 3: -8, -1: 6, -2: []byte(public)})
	attestation, _ := webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{},
		"authData": slices.Concat(d.authenticatorData(d.flags|attested), make([]byte, 17), []byte{byte(len(d.id) & 0xff)}, d.id, coseKey)})
	begun := c.post(http.StatusOK, "/enroll/begin", "ticket", ticket)
	c.post(http.StatusOK, "/enroll", "ticket", ticket, "flow", begun.Flow,
		"credential", d.credential(map[string][]byte{"attestationObject": attestation, "clientDataJSON": d.clientData("create", begun)}))
	return d, ticket
}

func TestAPasskeyProvesOnlyItsOwnerHereAndOnce(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g)
	own, _ := enrol(c, "oncall")
	leads, spent := enrol(c, "lead")
	c.post(http.StatusForbidden, "/enroll/begin", "ticket", spent)
	otherPort, unverified, forged := own, own, own
	otherPort.origin, unverified.flags, forged.key = "http://localhost:1", present, leads.key

	hold := openHold(t, g, approvals.Card{Needs: []approvals.Need{{Rule: "signed", Approval: policy.Approval{Signed: true}}}}, "")
	approve := func(c client, status int, d device) {
		t.Helper()
		form := []string{"decision", "approve", "receipt", receiptIn(c.view(http.StatusOK, "/"))}
		begun := c.post(http.StatusOK, "/holds/"+hold.ID+"/begin", form...)
		c.post(status, "/holds/"+hold.ID, append(form, "flow", begun.Flow, "credential", d.sign(begun))...)
	}
	for _, bad := range []device{otherPort, unverified, forged} {
		c := newClient(t, g)
		approve(c.as("oncall"), http.StatusConflict, bad)
		begun := c.post(http.StatusOK, "/login/passkey/begin")
		c.post(http.StatusForbidden, "/login/passkey", "flow", begun.Flow, "credential", bad.sign(begun))
	}

	c = newClient(t, g) // as after a restart
	begun := c.post(http.StatusOK, "/login/passkey/begin")
	c.session = c.post(http.StatusOK, "/login/passkey", "flow", begun.Flow, "credential", own.sign(begun)).Session
	c.post(http.StatusForbidden, "/login/passkey", "flow", begun.Flow, "credential", own.sign(begun))
	c.post(http.StatusNotFound, "/passkeys/remove", "id", base64.RawURLEncoding.EncodeToString(leads.id))
	approve(c, http.StatusConflict, leads)
	approve(c, http.StatusOK, own)
	if n := strings.Count(g.AuditText(), `"answer-refused"`); n != 4 || statusOf(t, g, hold) != approvals.Approved {
		t.Errorf("%d of 4 refusals are on record, and the hold is %s", n, statusOf(t, g, hold))
	}
}
