package slack

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/wirelatch/wirelatch/approvals"
)

const (
	// postGrace lets a post finish as the gateway stops, so that its place is kept.
	postGrace = 2 * time.Second

	// clockSlack allows for the difference between Slack's clock and ours.
	clockSlack = 5 * time.Minute
)

// A place is where a hold's message is, and a digest of what it says.
type place struct{ channel, ts, digest string }

// unsure is the place of a card that may have been posted, though the call failed.
var unsure = place{channel: "?"}

func parsePlace(memo string) place {
	if fields := strings.Split(memo, " "); len(fields) == 3 {
		return place{fields[0], fields[1], fields[2]}
	}
	return place{}
}

func (p place) memo() string {
	if p == (place{}) {
		return ""
	}
	return p.channel + " " + p.ts + " " + p.digest
}

// Show posts the hold's card, or brings it up to date.
func (a *Approver) Show(ctx context.Context, desk approvals.Desk, hold approvals.Hold, memo string) (string, error) {
	s, at := session{a, desk}, parsePlace(memo)
	var err error
	if at == unsure || (at.ts == "" && hold.Created.Before(a.started)) {
		if at, err = s.find(ctx, hold); err != nil {
			return memo, fmt.Errorf("looking for the card in Slack: %w", err)
		}
	}
	pace, send := a.updates, s.update
	if at.ts == "" {
		pace, send = a.posts, s.post
	}
	err = pace.inTurn(ctx, func() error {
		// It may have been answered during the wait.
		if latest, err := desk.Hold(ctx, hold.ID); err == nil {
			hold = latest
		} else if !errors.Is(err, approvals.ErrUnknown) {
			return err
		} else if at.ts == "" {
			return nil
		}
		card, err := s.card(ctx, hold)
		if err != nil {
			return err
		}
		return send(ctx, card, &at)
	})
	if err != nil {
		err = fmt.Errorf("showing the card in Slack: %w", err)
	}
	return at.memo(), err
}

// content makes a message in which Slack finds nothing to format, link or preview.
func content(fallback string, blocks ...slack.Block) slack.MsgOption {
	return slack.MsgOptionCompose(
		slack.MsgOptionText(fallback, true), slack.MsgOptionBlocks(blocks...), slack.MsgOptionParse(false),
		slack.MsgOptionDisableMarkdown(), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	)
}

func (c card) message() (_ slack.MsgOption, digest string) {
	blocks := c.blocks()
	encoded, _ := json.Marshal(blocks) // sending them reports the same error
	return content(c.title(), blocks...), fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

func (s session) post(ctx context.Context, card card, at *place) error {
	if !card.asking {
		return nil
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(postGrace, cancel) })()
	message, digest := card.message()
	return s.call(lasting, s.posts, func(ctx context.Context, api *slack.Client) error {
		channel, ts, err := api.PostMessageContext(ctx, s.Channel, message)
		if err == nil && ts == "" {
			err = errors.New("the answer names no message; check api_url")
		}
		if _, limited := errors.AsType[*slack.RateLimitedError](err); err == nil {
			*at = place{channel, ts, digest}
		} else if !limited && refusalOf(err) == "" {
			*at = unsure
		}
		return err
	})
}

func (s session) update(ctx context.Context, card card, at *place) error {
	message, digest := card.message()
	if digest == at.digest {
		return nil
	}
	err := s.call(ctx, s.updates, func(ctx context.Context, api *slack.Client) error {
		_, _, _, err := api.UpdateMessageContext(ctx, at.channel, at.ts, message)
		return err
	})
	switch refusalOf(err) {
	case "message_not_found", "cant_update_message", "edit_window_closed":
		s.desk.Log().Warn("a card in Slack can no longer be changed", "hold", card.ID, "error", err)
		err = nil
	}
	if err == nil {
		at.digest = digest
	}
	return err
}

// find looks for a card that was posted although its place was never stored.
// Slack has no way to make a post idempotent.
func (s session) find(ctx context.Context, hold approvals.Hold) (found place, err error) {
	self, err := s.self(ctx)
	if err != nil {
		return found, err
	}
	query := &slack.GetConversationHistoryParameters{
		ChannelID: s.Channel, Oldest: strconv.FormatInt(hold.Created.Add(-clockSlack).Unix(), 10), Limit: 200,
	}
	search := func(ctx context.Context, api *slack.Client) error {
		page, err := api.GetConversationHistoryContext(ctx, query)
		if err != nil {
			return err
		}
		query.Cursor = page.ResponseMetaData.NextCursor
		for _, message := range page.Messages {
			if blocks := message.Blocks.BlockSet; message.BotID == self.BotID && len(blocks) > 0 && blocks[0].ID() == titleID(hold.ID, s.desk.Name()) {
				found = place{channel: s.Channel, ts: message.Timestamp}
			}
		}
		return nil
	}
	for more := true; more; more = err == nil && found.ts == "" && query.Cursor != "" {
		err = s.searches.inTurn(ctx, func() error { return s.call(ctx, s.searches, search) })
	}
	if refusalOf(err) != "" {
		s.desk.Log().Warn("the channel cannot be read, so a card may appear twice", "hold", hold.ID, "error", err)
		return found, nil
	}
	return found, err
}
