package slack

import (
	"fmt"
	"strings"

	"github.com/slack-go/slack"
)

// The ids of the controls. The last two open a dialog, which has the same id.
const (
	approveOnce = "approve"
	approveFor  = "approve-for"
	deny        = "deny"
	denyNote    = "deny-note"
	review      = "review"
)

const (
	inputID       = "input" // of a dialog's one input, and of its block
	maxNoteLength = 500
	grantWarning  = "Until then the agent may do anything that this rule holds on these targets, and nobody is asked."
)

var grantMinutes = []int{5, 15, 60}

func label(s string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, s, false, false)
}

func button(id, caption string, style slack.Style) slack.BlockElement {
	return slack.NewButtonBlockElement(id, "", label(caption)).WithStyle(style)
}

// address tells a click or a dialog's answer where it belongs.
func (c card) address() string { return c.approver + "/" + c.ID }

func parseAddress(address string) (approver, holdID string) {
	approver, holdID, _ = strings.Cut(address, "/")
	return approver, holdID
}

// controls offer to approve only what the message shows whole.
func (c card) controls() slack.Block {
	var controls []slack.BlockElement
	if c.fitsMessage && !c.Signed() {
		controls = append(controls, button(approveOnce, "Approve once", slack.StylePrimary))
		if c.Grantable() {
			menu := slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, label("Approve for…"), approveFor, grantOptions()...)
			menu.Confirm = slack.NewConfirmationBlockObject(label("Approve more than this?"), label(grantWarning), label("Approve"), label("Cancel"))
			controls = append(controls, menu)
		}
	}
	if !c.fitsMessage && c.fitsDialog {
		controls = append(controls, button(review, "Read all of it…", slack.StyleDefault))
	}
	controls = append(controls, button(deny, "Deny", slack.StyleDanger), button(denyNote, "Deny with a note…", slack.StyleDefault))
	return slack.NewActionBlock(c.address(), controls...)
}

// grantOptions have durations as their values.
func grantOptions() (options []*slack.OptionBlockObject) {
	for _, minutes := range grantMinutes {
		options = append(options, slack.NewOptionBlockObject(fmt.Sprintf("%dm", minutes), label(fmt.Sprintf("%d minutes", minutes)), nil))
	}
	return options
}

func (c card) dialog(id, title, submit string, blocks ...slack.Block) slack.ModalViewRequest {
	return slack.ModalViewRequest{
		Type: slack.VTModal, CallbackID: id, PrivateMetadata: c.address(), Title: label(title), Submit: label(submit), Close: label("Close"),
		Blocks: slack.Blocks{BlockSet: append([]slack.Block{c.heading()}, blocks...)},
	}
}

func (c card) noteDialog() slack.ModalViewRequest {
	input := slack.NewPlainTextInputBlockElement(nil, inputID)
	input.Multiline, input.MaxLength = true, maxNoteLength
	return c.dialog(denyNote, "Deny", "Deny", slack.NewInputBlock(inputID, label("Note"), label("The agent will read this."), input))
}

// reviewDialog shows all of the card. Slack keeps a dialog's button in view, so
// approving also takes a choice that comes after the last line.
func (c card) reviewDialog() slack.ModalViewRequest {
	var blocks []slack.Block
	for _, part := range c.parts {
		blocks = append(blocks, part.whole()...)
	}
	dialog := c.dialog(review, "The whole action", "Approve", append(blocks, c.state()...)...)
	if c.Signed() {
		dialog.Submit = nil
		return dialog
	}
	options := []*slack.OptionBlockObject{slack.NewOptionBlockObject("0m", label("Once"), nil)}
	var hint *slack.TextBlockObject
	if c.Grantable() {
		options, hint = append(options, grantOptions()...), label("For a time: "+grantWarning)
	}
	menu := slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, label("Choose"), inputID, options...)
	dialog.Blocks.BlockSet = append(dialog.Blocks.BlockSet, slack.NewInputBlock(inputID, label("I have read all of it, and approve it"), hint, menu))
	return dialog
}
