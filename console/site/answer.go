package site

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/config"
)

// readAnswer returns the hold and the visitor's answer to it, not yet signed.
func (s *Site) readAnswer(v *visit) (approvals.Hold, approvals.Answer, error) {
	answer := approvals.Answer{By: v.Name, Account: v.account, Via: approvals.ViaConsole, Note: strings.TrimSpace(v.PostFormValue("note"))}
	if v.account == "" {
		// The link came from the terminal, and says no more than that does about who holds it.
		answer.Account, answer.Via = operatorAccount, approvals.ViaTerminal
	}
	hold, err := s.hold(v, v.PathValue("id"))
	switch decision := v.PostFormValue("decision"); {
	case err != nil:
	case v.Role < config.RoleApprover:
		err = refuse(http.StatusForbidden, "a viewer cannot answer a hold")
	case decision == "deny":
	case decision != "approve":
		err = refuse(http.StatusBadRequest, "the decision must be approve or deny")
	case v.PostFormValue("receipt") != v.receipt(hold.ID):
		err = refuse(http.StatusForbidden, "open the whole of this card before you approve it")
	default:
		answer.Approve = true
		if answer.For, err = time.ParseDuration(cmp.Or(v.PostFormValue("for"), "0")); err != nil {
			err = refuse(http.StatusBadRequest, "the length of a grant is a duration such as 15m")
		}
	}
	if err != nil {
		s.gate.RefuseAnswer(v.Context(), v.PathValue("id"), v.Name, err.Error())
	}
	return hold, answer, err
}

func (s *Site) beginSigning(v *visit) (reply, error) {
	hold, answer, err := s.readAnswer(v)
	if err != nil {
		return reply{}, err
	}
	keys, err := s.passkeys.list(v.Context(), v.owns)
	if err != nil {
		return reply{}, err
	}
	if len(keys) == 0 {
		return reply{}, errors.New("this rule accepts only signed answers, and you have no passkey; `wirelatch console enroll PERSON` adds one")
	}
	answer.Signature = approvals.NewSignature()
	options, err := s.ask(approvals.Statement(hold, answer), keys)
	if err != nil {
		return reply{}, err
	}
	carried, err := seal(s.sealer, "answer", answer.Signature)
	return reply{Get: options, Flow: carried}, err
}

func (s *Site) answer(v *visit) (reply, error) {
	hold, answer, err := s.readAnswer(v)
	if err != nil {
		return reply{}, err
	}
	var signer *passkey
	if assertion := v.PostFormValue("credential"); assertion != "" {
		keys, err := s.passkeys.list(v.Context(), v.owns)
		if err != nil {
			return reply{}, err
		}
		signature, err := unseal[approvals.Signature](s.sealer, "answer", v.PostFormValue("flow"))
		if err != nil {
			s.gate.RefuseAnswer(v.Context(), hold.ID, v.Name, err.Error())
			return reply{}, err
		}
		signature.Value, answer.Signature = []byte(assertion), &signature
		answer.Verify = func(statement, value []byte) (_ string, err error) {
			signer, err = s.signerOf(statement, value, keys)
			return answer.Account, err // every one of the keys is the visitor's
		}
	}
	if hold, err = s.gate.Answer(v.Context(), hold.ID, answer); err != nil {
		return reply{}, err
	}
	if signer != nil {
		if err := s.passkeys.touch(v.Context(), signer); err != nil {
			s.gate.Log.Error("a passkey's counter was not stored", "error", err)
		}
	}
	return reply{Message: hold.Summary()}, nil
}
