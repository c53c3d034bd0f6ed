package site

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"
)

var errBadInvite = errors.New("this code has been used or has expired; `wirelatch console enroll PERSON` prints a new one")

func (s *Site) checkPasskeysWork() error {
	if _, err := netip.ParseAddr(s.origin.Hostname()); err == nil {
		return errors.New("a passkey belongs to a host name, and the console is at an IP address; set console_url in the gateway block")
	}
	return nil
}

func (s *Site) relyingParty() (*webauthn.WebAuthn, error) {
	if err := s.checkPasskeysWork(); err != nil {
		return nil, err
	}
	return webauthn.New(&webauthn.Config{
		RPID: s.origin.Hostname(), RPDisplayName: "Wirelatch", RPOrigins: []string{s.settings.ConsoleURL},
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey: protocol.ResidentKeyRequirementRequired, RequireResidentKey: new(true), UserVerification: protocol.VerificationRequired,
		},
	})
}

// Invite returns an address at which the person can enrol one passkey. No page
// offers this: a stolen session could then sign with a key of its own.
func (s *Site) Invite(person string) (string, error) {
	if err := errors.Join(s.checkPerson(person), s.checkPasskeysWork()); err != nil {
		return "", err
	}
	return s.settings.ConsoleURL + "/enroll#" + s.invites.add(person, LinkLife), nil
}

func (s *Site) beginEnrolment(r *http.Request) (reply, error) {
	if s.blocks.has(s.clientAddress(r)) {
		return reply{}, errBlocked
	}
	person, ok := s.invites.get(r.PostFormValue("ticket"))
	if !ok {
		return reply{}, s.failLogin(r, errBadInvite)
	}
	party, err := s.relyingParty()
	if err != nil {
		return reply{}, err
	}
	options, flow, err := party.BeginRegistration(&passkey{Person: person, handle: rand.Text()})
	if err != nil {
		return reply{}, err
	}
	carried, err := seal(s.sealer, "enrol "+r.PostFormValue("ticket"), flow)
	return reply{Create: &options.Response, Flow: carried}, err
}

func (s *Site) enrol(r *http.Request) (session, error) {
	flow, err := unseal[webauthn.SessionData](s.sealer, "enrol "+r.PostFormValue("ticket"), r.PostFormValue("flow"))
	if err != nil {
		return session{}, err
	}
	party, err := s.relyingParty()
	if err != nil {
		return session{}, err
	}
	response, err := protocol.ParseCredentialCreationResponseBytes([]byte(r.PostFormValue("credential")))
	if err != nil {
		return session{}, fmt.Errorf("the passkey was not accepted: %w", err)
	}
	key := &passkey{handle: string(flow.UserID)}
	credential, err := party.CreateCredential(key, flow, response)
	if err != nil {
		return session{}, fmt.Errorf("the passkey was not accepted: %w", err)
	}
	person, ok := s.invites.take(r.PostFormValue("ticket"))
	if !ok {
		return session{}, errBadInvite
	}
	key.Person, key.credential = person, *credential
	if err := s.passkeys.add(r.Context(), key); err != nil {
		return session{}, err
	}
	// With the public key on record, the audit log alone can prove a signed answer.
	s.gate.Note(r.Context(), "passkey-enrolled", person, fmt.Sprintf("key=%s id=%s", base64.RawURLEncoding.EncodeToString(credential.PublicKey), key.ID()))
	return session{account: accountOf(person), passkey: key.ID()}, nil
}

// ask returns what a browser needs to have a statement signed by one of keys,
// or by any passkey if there are none.
func (s *Site) ask(statement []byte, keys []*passkey) (*protocol.PublicKeyCredentialRequestOptions, error) {
	party, err := s.relyingParty()
	if err != nil {
		return nil, err
	}
	var allowed []protocol.CredentialDescriptor
	for _, key := range keys {
		allowed = append(allowed, key.credential.Descriptor())
	}
	challenge := sha256.Sum256(statement)
	options, _, err := party.BeginDiscoverableLogin(webauthn.WithChallenge(challenge[:]), webauthn.WithAllowedCredentials(allowed))
	if err != nil {
		return nil, err
	}
	return &options.Response, nil
}

// signerOf returns which of keys made the assertion over the statement.
func (s *Site) signerOf(statement, assertion []byte, keys []*passkey) (*passkey, error) {
	party, err := s.relyingParty()
	if err != nil {
		return nil, err
	}
	response, err := protocol.ParseCredentialRequestResponseBytes(assertion)
	if err != nil {
		return nil, fmt.Errorf("the passkey's answer cannot be read: %w", err)
	}
	i := slices.IndexFunc(keys, func(key *passkey) bool { return bytes.Equal(key.credential.ID, response.RawID) })
	if i < 0 {
		return nil, errors.New("this passkey is not enrolled here; `wirelatch console enroll PERSON` adds one")
	}
	key, challenge := keys[i], sha256.Sum256(statement)
	credential, err := party.ValidateLogin(key, webauthn.SessionData{
		Challenge: base64.RawURLEncoding.EncodeToString(challenge[:]), UserID: key.WebAuthnID(), UserVerification: protocol.VerificationRequired,
	}, response)
	if err != nil {
		return nil, fmt.Errorf("the passkey's signature was not accepted: %w", err)
	}
	if credential.Authenticator.CloneWarning {
		return nil, errors.New("the passkey's counter has not gone forward, as with a replay or a copied key")
	}
	key.credential = *credential
	return key, nil
}

func (s *Site) beginPasskeyLogin(*http.Request) (reply, error) {
	statement := "wirelatch console login " + rand.Text()
	options, err := s.ask([]byte(statement), nil)
	if err != nil {
		return reply{}, err
	}
	carried, err := seal(s.sealer, "passkey", statement)
	return reply{Get: options, Flow: carried}, err
}

func (s *Site) loginByPasskey(r *http.Request) (session, error) {
	statement, err := unseal[string](s.sealer, "passkey", r.PostFormValue("flow"))
	if err != nil {
		return session{}, err
	}
	keys, err := s.passkeys.list(r.Context(), func(*passkey) bool { return true })
	if err != nil {
		return session{}, err
	}
	key, err := s.signerOf([]byte(statement), []byte(r.PostFormValue("credential")), keys)
	if err != nil {
		return session{}, err
	}
	if !s.spent.put(statement, struct{}{}, flowLife) {
		return session{}, errStaleFlow
	}
	return session{account: accountOf(key.Person), passkey: key.ID()}, s.passkeys.touch(r.Context(), key)
}

// owns reports whether the passkey is the visitor's own.
func (v *visit) owns(key *passkey) bool { return v.account != "" && key.Person == v.Name }

func (v *visit) manages(key *passkey) bool { return v.IsOwner() || v.owns(key) }

func (s *Site) accountPage(v *visit) (page, error) {
	keys, err := s.passkeys.list(v.Context(), v.manages)
	return page{"account", "Account", struct {
		*visit
		Agents   []string
		Passkeys []*passkey
	}{v, v.agents, keys}}, err
}

func (s *Site) removePasskey(v *visit) (reply, error) {
	id := v.PostFormValue("id")
	keys, err := s.passkeys.list(v.Context(), func(key *passkey) bool { return key.ID() == id && v.manages(key) })
	if err != nil {
		return reply{}, err
	}
	if len(keys) == 0 {
		return reply{}, refuse(http.StatusNotFound, "there is no such passkey")
	}
	if err := s.passkeys.remove(v.Context(), id); err != nil {
		return reply{}, err
	}
	s.sessions.drop(func(who session) bool { return who.passkey == id })
	s.gate.Note(v.Context(), "passkey-removed", v.Name, fmt.Sprintf("person=%s id=%s", keys[0].Person, id))
	return reply{Message: "The passkey is removed, and its sessions have ended."}, nil
}
