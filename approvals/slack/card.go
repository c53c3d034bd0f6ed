package slack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

const (
	// A message shows a card whole up to this size, and a dialog up to the next.
	// Both leave room for JSON's escapes within what Slack takes.
	messageBytes, messageLines = 2800, 40
	dialogBytes                = 30_000

	// A shortened card shows about this much of each part.
	previewLength, previewLines = 400, 8

	maxText = 3000 // Slack's limit on one piece of text
)

// A part is a label of ours over a box of text, which may be the agent's.
type part struct{ label, text string }

// A card is a hold as one approver shows it.
type card struct {
	approvals.Hold
	approver string
	link     string // to the whole of it in the console, if there is one
	asking   bool

	parts                   []part
	fitsMessage, fitsDialog bool
}

func (s session) card(ctx context.Context, hold approvals.Hold) (c card, err error) {
	c = card{Hold: hold, approver: s.desk.Name(), asking: hold.Turn(s.desk.Name())}
	if s.ConsoleURL != "" {
		c.link = s.ConsoleURL + "/holds/" + hold.ID
	}
	var body []byte
	if hold.Status == approvals.Pending && hold.BodySize > 0 && hold.BodySize <= dialogBytes {
		if body, err = s.desk.Body(ctx, hold.ID); err != nil {
			return c, err
		}
	}
	c.parts = partsOf(hold.Card, body)
	var size, lines int
	for _, part := range c.parts {
		// Escaping stops at the limit, since the text can be many megabytes.
		text := plaintext.Block(part.text[:min(len(part.text), 2*dialogBytes+2)])
		size, lines = size+len(text), lines+strings.Count(text, "\n")+1
	}
	lacksBody := hold.Status == approvals.Pending && !hold.HasBody(body)
	c.fitsDialog = !lacksBody && size <= dialogBytes
	c.fitsMessage = c.fitsDialog && size <= messageBytes && lines <= messageLines
	return c, nil
}

func partsOf(c approvals.Card, body []byte) []part {
	why := strings.Join(c.Rules, ", ")
	if c.Reason != "" {
		why += ": " + c.Reason
	}
	var params, details []string
	for i, value := range c.Params {
		if value = plaintext.Line(value); c.IsSQL() {
			value = fmt.Sprintf("$%d = %s", i+1, value)
		}
		params = append(params, value)
	}
	for _, detail := range c.Details {
		details = append(details, plaintext.Line(detail))
	}
	text, content := part{"Request", c.Text}, part{"Body", string(body)}
	if c.IsSQL() {
		text.label = "Statement"
	}
	if len(body) != c.BodySize {
		content = part{"Body, not shown here", fmt.Sprintf("%d bytes", c.BodySize)}
	}
	parts := []part{
		{"Held by", why}, {"It would", strings.Join(c.Meaning(), "\n")}, {"Preview", c.Preview.String()}, text,
		{"Parameters", strings.Join(params, "\n")}, {"Details", strings.Join(details, "\n")}, content,
	}
	return slices.DeleteFunc(parts, func(p part) bool { return p.text == "" })
}

// title is also the notification, which Slack reads as markup. Both names in it
// are the operator's, and identifiers.
func (c card) title() string {
	if c.Status == approvals.Pending {
		return fmt.Sprintf("%s needs approval on %s", c.Agent, c.Endpoint)
	}
	return fmt.Sprintf("%s asked for approval on %s", c.Agent, c.Endpoint)
}

func titleID(holdID, approver string) string { return "title/" + approver + "/" + holdID }

func (c card) heading() slack.Block {
	return slack.NewRichTextBlock(titleID(c.ID, c.approver), slack.NewRichTextSection(bold(c.title())))
}

// blocks are the message.
func (c card) blocks() []slack.Block {
	blocks := []slack.Block{c.heading()}
	for _, part := range c.parts {
		if c.fitsMessage {
			blocks = append(blocks, box(part.label, plaintext.Block(part.text)))
		} else {
			blocks = append(blocks, part.preview())
		}
	}
	if !c.fitsMessage {
		blocks = append(blocks, paragraph(append(words{bold("This card is shortened. "), text(c.wayToWhole())}, c.elsewhere()...)...))
	}
	blocks = append(blocks, c.state()...)
	if c.asking {
		blocks = append(blocks, c.controls())
	}
	return blocks
}

func (c card) wayToWhole() string {
	switch {
	case c.Status != approvals.Pending:
		return "See more "
	case !c.fitsDialog:
		return "It is too large to show or approve in Slack. Read all of it "
	}
	return "Read all of it with the button below, or "
}

func (c card) elsewhere() words {
	command := words{text("with "), slack.NewRichTextSectionTextElement("wirelatch holds show "+c.ID, &slack.RichTextSectionTextStyle{Code: true}), text(".")}
	if c.link == "" {
		return command
	}
	return append(words{slack.NewRichTextSectionLinkElement(c.link, "in the console", nil), text(" or ")}, command...)
}

// state says who has answered and what happened, or what is still needed.
func (c card) state() []slack.Block {
	summary, _ := approvals.Shorten(c.Summary(), previewLength*2)
	lines := []slack.Block{paragraph(bold(summary))}
	if c.Status != approvals.Pending {
		return append(lines, paragraph(text("Hold "+c.ID)))
	}
	if c.InTransaction {
		lines = append(lines, paragraph(text("The agent is waiting inside an open transaction, and may be holding locks.")))
	}
	if c.Signed() {
		lines = append(lines, paragraph(text("It needs a signed approval, from a passkey or a key. Slack can only deny it.")))
	}
	inUTC := c.Expires.UTC().Format("2006-01-02 15:04:05 UTC")
	expiry := slack.NewRichTextSectionDateElement(c.Expires.Unix(), "{date_short_pretty} at {time}", nil, &inUTC)
	return append(lines, paragraph(text("Hold "+c.ID+" is denied unless approved by "), expiry))
}

func (p part) preview() slack.Block {
	lines := strings.SplitAfterN(p.text, "\n", previewLines+1)
	limit := previewLength
	if len(lines) > previewLines {
		const notice = 40 // room for the count of what is left out
		limit = min(limit, len(p.text)-len(lines[previewLines])+notice)
	}
	short, cut := approvals.Shorten(p.text, limit)
	if cut {
		p.label += ", shortened"
	}
	return box(p.label, short)
}

// whole splits the part into as many boxes as Slack needs. A line that is split
// is labelled so, or the rest of a comment could pass for a clause.
func (p part) whole() (blocks []slack.Block) {
	label := p.label
	for rest := plaintext.Block(p.text); rest != ""; {
		piece, next := rest, p.label+", continued"
		if len(piece) > maxText {
			piece = strings.ToValidUTF8(rest[:maxText], "")
			if end := strings.LastIndexByte(piece, '\n'); end > maxText/2 {
				piece = piece[:end+1]
			} else {
				next += " on the same line"
			}
		}
		blocks = append(blocks, box(label, piece))
		label, rest = next, rest[len(piece):]
	}
	return blocks
}

// words are rich text, in which Slack reads no markup and finds no links or mentions.
type words = []slack.RichTextSectionElement

func text(s string) slack.RichTextSectionElement { return slack.NewRichTextSectionTextElement(s, nil) }

func bold(s string) slack.RichTextSectionElement {
	return slack.NewRichTextSectionTextElement(s, &slack.RichTextSectionTextStyle{Bold: true})
}

func paragraph(elements ...slack.RichTextSectionElement) slack.Block {
	return slack.NewRichTextBlock("", slack.NewRichTextSection(elements...))
}

func box(label, content string) slack.Block {
	return slack.NewRichTextBlock("", slack.NewRichTextSection(bold(label)),
		&slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: words{text(content)}})
}
