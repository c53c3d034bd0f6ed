package slack

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slack-go/slack"
)

const (
	// answerWithin leaves time for the acknowledgement within Slack's three seconds.
	answerWithin = 2500 * time.Millisecond

	// rememberFor outlasts a signature, which holds for five minutes either side of its time.
	rememberFor = 11 * time.Minute
)

type digest = [sha256.Size]byte

// inboxes has one inbox for each app token or listening address. Slack sends a
// click to any one of an app's sockets, and to its one URL, so the approvers that
// share an app must share what arrives.
var inboxes sync.Map

// An inbox hands what Slack sends to the approver that it is for.
type inbox struct {
	receiving chan struct{} // full while one of the sessions receives for all

	mu       sync.Mutex
	sessions []session
	seen     map[digest]time.Time
}

// share joins an inbox, and runs receive if no other session is doing so.
func (s session) share(ctx context.Context, key string, receive func(context.Context, *inbox) error) error {
	stored, _ := inboxes.LoadOrStore(sha256.Sum256([]byte(key)), &inbox{receiving: make(chan struct{}, 1), seen: map[digest]time.Time{}})
	in := stored.(*inbox)
	in.mu.Lock()
	in.sessions = append(in.sessions, s)
	in.mu.Unlock()
	defer func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.sessions = slices.DeleteFunc(in.sessions, func(other session) bool { return other.Approver == s.Approver })
	}()
	if _, err := s.self(ctx); err != nil {
		return err
	}
	select {
	case in.receiving <- struct{}{}:
		defer func() { <-in.receiving }()
		return receive(ctx, in)
	case <-ctx.Done():
		return nil
	}
}

func (in *inbox) members() []session {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.sessions)
}

// isRepeat remembers a payload. No two real ones are alike: each has its own trigger.
func (in *inbox) isRepeat(payload []byte) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	maps.DeleteFunc(in.seen, func(_ digest, at time.Time) bool { return time.Since(at) > rememberFor })
	key := sha256.Sum256(payload)
	_, repeat := in.seen[key]
	in.seen[key] = time.Now()
	return repeat
}

const replayed = "the same request has been received before"

// interact passes a click to one of the sessions, for all of which it is authentic.
func (in *inbox) interact(ctx context.Context, sessions []session, payload []byte, callback *slack.InteractionCallback) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	c := clickOf(callback)
	switch at := slices.IndexFunc(sessions, func(s session) bool { return s.desk.Name() == c.approver }); {
	case in.isRepeat(payload):
		sessions[0].desk.Refuse(ctx, c.holdID, c.account(), replayed)
	case at < 0:
		const why = "this gateway has no such approver; give each gateway a Slack app of its own"
		sessions[0].desk.Refuse(ctx, c.holdID, c.account(), why)
		sessions[0].whisper(ctx, c, "That did not count: "+why+".")
	default:
		sessions[at].handle(ctx, c, callback.TriggerID)
	}
}

// command passes a command to a session that has its sender as an owner, if any does.
func (in *inbox) command(ctx context.Context, sessions []session, payload []byte, command slack.SlashCommand) *reply {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	s := sessions[max(0, slices.IndexFunc(sessions, func(s session) bool { return slices.Contains(s.Owners, command.UserID) }))]
	if in.isRepeat(payload) {
		s.desk.Refuse(ctx, "", person{id: command.UserID}.account(), replayed)
		return replyWith("That did not work: " + replayed + ".")
	}
	return s.obey(ctx, command)
}
