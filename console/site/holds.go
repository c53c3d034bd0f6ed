package site

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	// Each part of a card in the list has this much room.
	shortCharacters, shortLines = 900, 14

	longPoll = 25 * time.Second
)

// A card is a hold as one visitor is shown it.
type card struct {
	approvals.Hold
	Meaning, Params, Details excerpts
	Text, Body, Foreseen     excerpt

	Alone     bool // on a page of its own, where nothing is shortened
	Shortened bool
	BodyGone  bool
	MayAnswer bool
	Receipt   string // only with the whole of it
}

// isImpliedRead picks the effects that a card gives less weight, though it still shows them.
func isImpliedRead(meaning string) bool {
	return strings.HasPrefix(meaning, "Read ") && strings.HasSuffix(meaning, " (implied)")
}

// state is the part of a card that changes while it is on a page.
type state struct{ approvals.Hold }

// State is for the card's template.
func (c card) State() state { return state{c.Hold} }

// Open reports whether the hold can still be answered.
func (s state) Open() bool { return s.Status == approvals.Pending }

func (s *Site) cardOf(v *visit, hold approvals.Hold, alone bool) (card, error) {
	c := card{Hold: hold, Alone: alone, MayAnswer: v.Role >= config.RoleApprover}
	rooms := slices.Repeat([]room{{characters: shortCharacters, lines: shortLines}}, 6)
	if alone {
		rooms = slices.Repeat([]room{{characters: math.MaxInt, lines: math.MaxInt}}, len(rooms))
	}
	c.Meaning, c.Params, c.Details = rooms[0].fitAll(hold.Meaning()), rooms[1].fitAll(hold.Params), rooms[2].fitAll(hold.Details)
	c.Text = rooms[3].fit(hold.Text)
	if hold.Preview != nil {
		c.Foreseen = rooms[5].fit(hold.Preview.Text)
	}
	if hold.BodySize > 0 {
		body, err := s.gate.Holds.Body(v.Context(), hold.ID)
		if err != nil {
			return card{}, err
		}
		c.Body, c.BodyGone = rooms[4].fit(string(body)), !hold.HasBody(body)
	}
	c.Shortened = slices.ContainsFunc(rooms, func(r room) bool { return r.overflowed })
	if !c.Shortened && !c.BodyGone {
		c.Receipt = v.receipt(hold.ID)
	}
	return c, nil
}

func (s *Site) shortCards(v *visit, holds []approvals.Hold) (cards []card, err error) {
	for _, hold := range holds {
		c, err := s.cardOf(v, hold, false)
		if err != nil {
			return nil, err
		}
		cards = append(cards, c)
	}
	return cards, nil
}

func (s *Site) pending(v *visit) ([]approvals.Hold, error) {
	holds, err := s.gate.Holds.Pending(v.Context())
	return visible(v, holds, func(hold approvals.Hold) string { return hold.Agent }), err
}

// hold treats one that the visitor may not see as one that does not exist.
func (s *Site) hold(v *visit, id string) (approvals.Hold, error) {
	hold, err := s.gate.Holds.Get(v.Context(), id)
	if errors.Is(err, approvals.ErrUnknown) || (err == nil && !v.sees(hold.Agent)) {
		return approvals.Hold{}, errNoPage
	}
	return hold, err
}

func (s *Site) holdsPage(v *visit) (page, error) {
	pending, err := s.pending(v)
	if err != nil {
		return page{}, err
	}
	cards, err := s.shortCards(v, pending)
	return page{"holds", "Holds", cards}, err
}

func (s *Site) holdPage(v *visit) (page, error) {
	hold, err := s.hold(v, v.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	c, err := s.cardOf(v, hold, true)
	return page{"hold", "Hold " + hold.ID, c}, err
}

// An update is what an open page needs to stay true. It cannot replace or
// remove a card: only add one, or change the state of one.
type update struct {
	Frame  frame
	States []state
	Cards  []card
}

// live answers once the update differs from the one that the page has seen.
func (s *Site) live(w http.ResponseWriter, r *http.Request) {
	giveUp := time.After(longPoll)
	for {
		holdsChanged, gateChanged := s.gate.Holds.Changed(), s.gate.Changed()
		v, err := s.visitOf(r)
		if err != nil {
			s.showLogin(w, http.StatusUnauthorized)
			return
		}
		next, lapse, err := s.updateFor(v)
		html, renderErr := render("update", next)
		if err := cmp.Or(err, renderErr); err != nil {
			if r.Context().Err() == nil {
				s.failRender(w, err)
			}
			return
		}
		if version := fmt.Sprintf("%x", sha256.Sum256(html)); version != r.FormValue("seen") {
			w.Header().Set("Wirelatch-Version", version)
			send(w, http.StatusOK, html)
			return
		}
		select {
		case <-holdsChanged:
		case <-gateChanged:
		case <-time.After(lapse):
		case <-giveUp:
			w.WriteHeader(http.StatusNoContent)
			return
		case <-r.Context().Done():
			return
		}
	}
}

// updateFor also says how soon a hold expires, which nothing announces.
func (s *Site) updateFor(v *visit) (next update, lapse time.Duration, err error) {
	pending, err := s.pending(v)
	next.Frame, lapse = s.frameOf(v, pending), longPoll
	if err != nil {
		return next, lapse, err
	}
	for _, hold := range pending {
		lapse = min(lapse, time.Until(hold.Expires))
	}
	shown := strings.Fields(v.FormValue("shown"))
	for _, id := range shown {
		switch hold, err := s.hold(v, id); {
		case errors.Is(err, errNoPage):
			next.States = append(next.States, state{approvals.Hold{ID: id, Status: approvals.Withdrawn}})
		case err != nil:
			return next, lapse, err
		default:
			next.States = append(next.States, state{hold})
		}
	}
	if v.Form.Has("list") {
		next.Cards, err = s.shortCards(v, slices.DeleteFunc(pending, func(hold approvals.Hold) bool { return slices.Contains(shown, hold.ID) }))
	}
	return next, lapse, err
}
