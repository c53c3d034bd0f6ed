package site

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	// LinkLife is how long a login link or an invitation to enrol works.
	LinkLife = 10 * time.Minute

	blockTime  = 10 * time.Second
	maxBlocked = 1 << 14
)

var (
	errBlocked = refuse(http.StatusTooManyRequests, "a login from this address has just failed; try again in %d seconds", int(blockTime.Seconds()))
	errBadLink = errors.New("this link has been used or has expired; `wirelatch console link` prints a new one")
)

// A link logs one browser in.
type link struct {
	session
	turnedAway *atomic.Pointer[time.Time] // when a block first kept it out
}

// Link returns an address that logs a browser in, once. Without a person it
// logs in as the operator, who is an owner.
func (s *Site) Link(person string) (string, error) {
	if person == "" {
		return s.OperatorLink(), nil
	}
	if err := s.checkPerson(person); err != nil {
		return "", err
	}
	return s.linkTo(session{account: accountOf(person)}), nil
}

// OperatorLink is [Site.Link] without a person.
func (s *Site) OperatorLink() string { return s.linkTo(session{}) }

func (s *Site) linkTo(who session) string {
	// A fragment reaches neither a proxy's log nor a chat's preview.
	return s.settings.ConsoleURL + "/login#" + s.links.add(link{who, new(atomic.Pointer[time.Time])}, LinkLife)
}

func (s *Site) checkPerson(name string) error {
	if person := s.gate.Config().People[name]; person == nil || person.Role == config.NoRole {
		return fmt.Errorf(`%q has no role in the console; write person %[1]q { role = "owner" }, or "approver" or "viewer"`, name)
	}
	return nil
}

func (s *Site) loginByLink(r *http.Request) (session, error) {
	found, ok := s.links.take(r.PostFormValue("ticket"))
	if !ok {
		return session{}, errBadLink
	}
	return found.session, nil
}

// hasWaited lets a good link in once it has sat out one block. An agent may
// share the operator's address, and could otherwise keep it blocked for ever.
func (s *Site) hasWaited(r *http.Request) bool {
	found, ok := s.links.get(r.PostFormValue("ticket"))
	return ok && !found.turnedAway.CompareAndSwap(nil, new(time.Now())) && time.Since(*found.turnedAway.Load()) >= blockTime
}

// login starts a session for whomever prove vouches for.
func (s *Site) login(prove func(*http.Request) (session, error)) http.Handler {
	return action(func(r *http.Request) (reply, error) {
		address := s.clientAddress(r)
		if s.blocks.has(address) && !s.hasWaited(r) {
			return reply{}, errBlocked
		}
		who, err := prove(r)
		if err != nil {
			return reply{}, s.failLogin(r, err)
		}
		v, err := s.admit(r, who)
		if err != nil {
			return reply{}, s.failLogin(r, err)
		}
		s.gate.Note(r.Context(), "console-login", v.Name, fmt.Sprintf("%s from %s", strings.TrimPrefix(r.Pattern, "POST /do/"), address))
		return reply{Session: s.sessions.add(who, sessionLife)}, nil
	})
}

func (s *Site) failLogin(r *http.Request, err error) error {
	address := s.clientAddress(r)
	s.blocks.add(address)
	s.gate.Note(r.Context(), audit.EventLoginFailed, address.String(), "console: "+err.Error())
	return refuse(http.StatusForbidden, "%s", s.gate.Redact(err.Error()))
}

// clientAddress believes only the last hop that a stated proxy has added.
func (s *Site) clientAddress(r *http.Request) netip.Addr {
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	if address, err := netip.ParseAddr(strings.TrimSpace(hops[len(hops)-1])); err == nil && s.settings.ConsoleBehindProxy() {
		return address.Unmap().WithZone("")
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().Unmap()
}

// blocks are the addresses from which a login has lately failed.
type blocks struct {
	mu    sync.Mutex
	until *simplelru.LRU[netip.Addr, time.Time]
}

// machineOf gives one name to the many addresses that one machine can use.
func machineOf(address netip.Addr) netip.Addr {
	switch {
	case address.IsLoopback():
		return netip.IPv6Loopback()
	case address.Is6():
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

func (b *blocks) add(address netip.Addr) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.until.Add(machineOf(address), time.Now().Add(blockTime))
}

func (b *blocks) has(address netip.Addr) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	until, _ := b.until.Peek(machineOf(address))
	return time.Now().Before(until)
}

func (s *Site) showLogin(w http.ResponseWriter, status int) {
	s.write(w, status, "login", struct{ Passkeys, OIDC bool }{s.checkPasskeysWork() == nil, s.gate.Config().OIDC != nil})
}
