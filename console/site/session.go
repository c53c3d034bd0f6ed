package site

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	sessionHeader = "Wirelatch-Session"
	sessionLife   = 12 * time.Hour

	// operator is whoever holds a link that was made for nobody in particular.
	operator = "operator"

	// operatorAccount is one that no person block can claim.
	operatorAccount = "link:operator"
)

// A session is an account that has logged in. What it may do is read from the
// configuration for each request, so a reload takes a role away at once.
type session struct {
	account string // empty for the operator
	passkey string // the one that it began with, if any
}

func accountOf(person string) string { return "console:" + person }

// A visit is one request by someone who has logged in.
type visit struct {
	*http.Request
	session
	config *config.Config

	Name   string
	Role   config.Role
	agents []string
}

// admit says who an account is under the configuration in force.
func (s *Site) admit(r *http.Request, who session) (*visit, error) {
	v := &visit{Request: r, session: who, config: s.gate.Config(), Name: operator, Role: config.RoleOwner}
	if who.account == "" {
		return v, nil
	}
	person := v.config.People[v.config.PersonOf(who.account)]
	if person == nil || person.Role == config.NoRole {
		return nil, refuse(http.StatusUnauthorized, "%s has no role here; an operator gives one in a person block", who.account)
	}
	v.Name, v.Role, v.agents = person.Name, person.Role, person.Agents
	return v, nil
}

func (s *Site) visitOf(r *http.Request) (*visit, error) {
	who, ok := s.sessions.get(r.Header.Get(sessionHeader))
	if ok && who.passkey != "" && s.gate.Access.Replica != nil { // another replica may have removed it
		keys, err := s.passkeys.list(r.Context(), func(key *passkey) bool { return key.ID() == who.passkey })
		if ok = len(keys) > 0; err != nil {
			return nil, err
		}
	}
	if !ok {
		return nil, refuse(http.StatusUnauthorized, "your session has ended; log in again")
	}
	return s.admit(r, who)
}

// IsOwner reports whether the visitor sees everything and supervises.
func (v *visit) IsOwner() bool { return v.Role == config.RoleOwner }

func (v *visit) sees(agent string) bool { return v.IsOwner() || slices.Contains(v.agents, agent) }

// receipt goes out only with the whole of a card, and an approval must bring it back.
func (v *visit) receipt(holdID string) string {
	mac := hmac.New(sha256.New, []byte(v.Header.Get(sessionHeader)))
	mac.Write([]byte(holdID))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// visible keeps the items that belong to agents whom the visitor sees.
func visible[T any](v *visit, items []T, agentOf func(T) string) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !v.sees(agentOf(item)) })
}

// as serves a form to those who have at least the role.
func (s *Site) as(least config.Role, handle func(*visit) (reply, error)) http.Handler {
	return action(func(r *http.Request) (reply, error) {
		v, err := s.visitOf(r)
		if err != nil {
			return reply{}, err
		}
		if v.Role < least {
			return reply{}, refuse(http.StatusForbidden, "this needs the role %s, and yours is %s", least, v.Role)
		}
		return handle(v)
	})
}

func (s *Site) logout(v *visit) (reply, error) {
	s.sessions.take(v.Header.Get(sessionHeader))
	return reply{Message: "You are logged out."}, nil
}
