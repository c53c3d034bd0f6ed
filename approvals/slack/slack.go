// Package slack puts holds in a Slack channel and takes the answers.
//
// Only listed people of the app's own workspace count, an answer is on record
// before Slack is told that it arrived, and nobody can approve what Slack has not
// shown them whole. An agent's text is never given to Slack as markup.
package slack

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"

	"github.com/wirelatch/wirelatch/approvals"
)

// The attributes that hold secrets.
const (
	BotToken      = "bot_token"
	AppToken      = "app_token"
	SigningSecret = "signing_secret"
)

// callTimeout bounds one call of the Web API.
const callTimeout = 10 * time.Second

// Settings are those of one approver block.
type Settings struct {
	Channel string

	// Users and the members of Groups may answer. Owners may supervise.
	Users, Groups, Owners []string

	// Listen is where signed requests arrive. Without it, Socket Mode is used.
	Listen string

	APIURL     string // ends in a slash
	ConsoleURL string // "" if there is no console
	Client     func() (*http.Client, error)
}

// An Approver keeps one message for each hold.
type Approver struct {
	Settings
	started time.Time

	posts, updates, searches, lookups, whispers, views, logins *pace

	identity atomic.Pointer[slack.AuthTestResponse]
	groups   map[string]*group
}

// New returns an Approver that has not yet spoken to Slack.
func New(settings Settings) *Approver {
	a := &Approver{
		Settings: settings, started: time.Now(), groups: map[string]*group{},
		posts: newPace(60, 2), updates: newPace(50, 6), searches: newPace(50, 4), lookups: newPace(20, max(4, len(settings.Groups))),
		whispers: newPace(100, 15), views: newPace(100, 15), logins: newPace(100, 15),
	}
	for _, id := range settings.Groups {
		a.groups[id] = new(group)
	}
	return a
}

// A session is an Approver at its desk.
type session struct {
	*Approver
	desk approvals.Desk
}

// Run takes clicks and commands until ctx ends.
func (a *Approver) Run(ctx context.Context, desk approvals.Desk) error {
	s := session{a, desk}
	if a.Listen != "" {
		return s.share(ctx, a.Listen, s.serveSigned)
	}
	token, err := desk.Secret(ctx, AppToken)
	if err != nil {
		return err
	}
	return s.share(ctx, token, func(ctx context.Context, inbox *inbox) error { return s.serveSocket(ctx, inbox, token) })
}

// call uses the Web API as the bot, if the method's pace allows it now.
func (s session) call(ctx context.Context, pace *pace, use func(context.Context, *slack.Client) error) error {
	token, err := s.desk.Secret(ctx, BotToken)
	if err != nil {
		return err
	}
	client, err := s.Client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return pace.try(func() error {
		return use(ctx, slack.New(token, slack.OptionAPIURL(s.APIURL), slack.OptionHTTPClient(client)))
	})
}

// self is the bot and the workspace that it is installed in.
func (s session) self(ctx context.Context) (self *slack.AuthTestResponse, err error) {
	if self = s.identity.Load(); self != nil {
		return self, nil
	}
	err = s.call(ctx, s.logins, func(ctx context.Context, api *slack.Client) (err error) {
		self, err = api.AuthTestContext(ctx)
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("signing in to Slack: %w", err)
	case self.TeamID == "" || self.BotID == "":
		return nil, fmt.Errorf("%s is not that of a bot in a workspace; it should start with xoxb-", BotToken)
	}
	s.identity.Store(self)
	return self, nil
}
