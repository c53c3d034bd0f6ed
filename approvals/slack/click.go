package slack

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slack-go/slack"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// A click is the use of a control on a card, or the answer to a dialog.
type click struct {
	person
	approver, holdID string
	channel          string
	control          string
	inDialog         bool
	value            string // what was typed or chosen
}

func clickOf(callback *slack.InteractionCallback) (c click) {
	user := callback.User
	c.person = person{id: user.ID, name: cmp.Or(user.Username, user.Name), team: user.TeamID, appTeam: callback.Team.ID}
	c.channel = callback.Container.ChannelID
	switch actions := callback.ActionCallback.BlockActions; {
	case callback.Type == slack.InteractionTypeBlockActions && len(actions) == 1:
		c.approver, c.holdID = parseAddress(actions[0].BlockID)
		c.control, c.value = actions[0].ActionID, actions[0].SelectedOption.Value
	case callback.Type == slack.InteractionTypeViewSubmission && callback.View.State != nil:
		input := callback.View.State.Values[inputID][inputID]
		c.approver, c.holdID = parseAddress(callback.View.PrivateMetadata)
		c.control, c.inDialog, c.value = callback.View.CallbackID, true, cmp.Or(input.Value, input.SelectedOption.Value)
	}
	return c
}

// handle returns once the click, or its refusal, is on record.
func (s session) handle(ctx context.Context, c click, trigger string) {
	card, answer, err := s.interpret(ctx, c)
	switch {
	case err != nil:
		s.desk.Refuse(ctx, c.holdID, c.account(), err.Error())
	case answer != nil:
		answer.By, answer.Account = c.String(), c.account()
		_, err = s.desk.Answer(ctx, c.holdID, *answer)
	case c.control == review:
		err = s.open(ctx, trigger, card.reviewDialog())
	default:
		err = s.open(ctx, trigger, card.noteDialog())
	}
	if err != nil {
		s.whisper(ctx, c, "That did not count: "+err.Error()+".")
	}
}

// interpret returns no answer for a click that opens a dialog.
func (s session) interpret(ctx context.Context, c click) (card, *approvals.Answer, error) {
	if err := s.mayAnswer(ctx, c.person); err != nil {
		return card{}, nil, err
	}
	hold, err := s.desk.Hold(ctx, c.holdID)
	if err != nil {
		return card{}, nil, err
	}
	shown, err := s.card(ctx, hold)
	if err != nil {
		return shown, nil, err
	}
	opensDialog := !c.inDialog && (c.control == review || c.control == denyNote)
	switch {
	case opensDialog && hold.Answerable() != nil:
		return shown, nil, hold.Answerable()
	case c.control == denyNote && opensDialog:
		return shown, nil, nil
	case c.control == deny || c.control == denyNote:
		return shown, &approvals.Answer{Note: c.value}, nil
	case !shown.fitsDialog || (!shown.fitsMessage && c.control != review):
		return shown, nil, errors.New("a shortened card cannot be approved; read all of it first")
	case opensDialog:
		return shown, nil, nil
	case c.control == approveOnce:
		return shown, &approvals.Answer{Approve: true}, nil
	case c.control == approveFor || c.control == review:
		lasting, err := time.ParseDuration(c.value)
		return shown, &approvals.Answer{Approve: true, For: lasting}, err
	}
	return shown, nil, errors.New("cards have no such control")
}

func (s session) open(ctx context.Context, trigger string, dialog slack.ModalViewRequest) error {
	err := s.call(ctx, s.views, func(ctx context.Context, api *slack.Client) error {
		_, err := api.OpenViewContext(ctx, trigger, dialog)
		return err
	})
	if err != nil {
		s.desk.Log().Warn("a dialog did not open in Slack", "error", err)
		return errors.New("the dialog did not open; try again")
	}
	return nil
}

// whisper tells one person alone. It never uses a URL that came with the click.
func (s session) whisper(ctx context.Context, c click, message string) {
	message, _ = approvals.Shorten(plaintext.Line(message), maxText)
	err := s.call(ctx, s.whispers, func(ctx context.Context, api *slack.Client) error {
		_, err := api.PostEphemeralContext(ctx, cmp.Or(c.channel, s.Channel), c.id, content("That did not count.", paragraph(text(message))))
		return err
	})
	if err != nil && !errors.Is(err, errTooSoon) {
		s.desk.Log().Warn("a Slack user could not be told why a click did not count", "user", c.id, "error", err)
	}
}
