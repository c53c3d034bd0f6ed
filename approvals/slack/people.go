package slack

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slack-go/slack"
)

// membersFor is how long a group's members are taken to stay the same.
const membersFor = 30 * time.Second

// A person is who Slack says has acted.
type person struct {
	id, name string

	// In a channel shared with another organisation, a guest's click comes with
	// the app's team as well as their own.
	team, appTeam string
}

func (p person) account() string { return "slack:" + p.id }

// String includes the id, since people choose their own names.
func (p person) String() string {
	if p.name == "" {
		return p.id
	}
	return p.name + " (" + p.id + ")"
}

func (s session) inWorkspace(ctx context.Context, p person) error {
	self, err := s.self(ctx)
	if err != nil {
		return err
	}
	isHome := func(team string) bool { return team != "" && (team == self.TeamID || team == self.EnterpriseID) }
	if !isHome(p.team) || !isHome(p.appTeam) {
		return errors.New("only people of the app's own workspace count")
	}
	return nil
}

func (s session) mayAnswer(ctx context.Context, p person) error {
	if err := s.inWorkspace(ctx, p); err != nil || slices.Contains(s.Users, p.id) {
		return err
	}
	refusal := errors.New("this person is not among the approver's users or groups")
	for _, id := range s.Groups {
		members, err := s.members(ctx, id)
		if err != nil {
			s.desk.Log().Warn("a Slack group's members cannot be listed, so they cannot answer", "group", id, "error", err)
			refusal = errors.New("the members of the approver's groups cannot be listed just now")
		} else if slices.Contains(members, p.id) {
			return nil
		}
	}
	return refusal
}

type group struct {
	mu      sync.Mutex
	members []string
	listed  time.Time
}

// members never falls back on an old list, which may name someone who has left.
func (s session) members(ctx context.Context, id string) ([]string, error) {
	g := s.groups[id]
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.listed) < membersFor {
		return g.members, nil
	}
	err := s.call(ctx, s.lookups, func(ctx context.Context, api *slack.Client) (err error) {
		if g.members, err = api.GetUserGroupMembersContext(ctx, id); err == nil {
			g.listed = time.Now()
		}
		return err
	})
	return g.members, err
}
