package slacktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Surface is a message or a modal.
type Surface struct {
	Channel  string
	Fallback string // what a notification shows
	Unfurls  bool

	ts     string
	raw    json.RawMessage // a message's blocks, or a whole view
	blocks []node
	submit bool
}

// A node is any Block Kit object.
type node struct {
	Type     string
	BlockID  string `json:"block_id"`
	ActionID string `json:"action_id"`
	UserID   string `json:"user_id"`

	Value, URL string
	Text       json.RawMessage // a string or a text object

	Elements, Options, Fields []node

	Element, Label, Hint, Placeholder, Confirm, Deny, Title *node
}

// words is the node's own text, or that of its text object.
func (n *node) words() (text string) {
	if inner := new(node); n != nil && json.Unmarshal(n.Text, &text) != nil && json.Unmarshal(n.Text, inner) == nil {
		return inner.words()
	}
	return text
}

func (n *node) children() (children []node) {
	if inner := (node{}); json.Unmarshal(n.Text, &inner) == nil {
		children = append(children, inner)
	}
	for _, child := range []*node{n.Label, n.Element, n.Hint, n.Placeholder} {
		if child != nil {
			children = append(children, *child)
		}
	}
	return slices.Concat(children, n.Elements, n.Options, n.Fields)
}

func walk(nodes []node, visit func(node)) {
	for _, n := range nodes {
		visit(n)
		walk(n.children(), visit)
	}
}

// Text is all that a reader sees, with a line for each block or part of one.
func (s Surface) Text() string {
	var text strings.Builder
	walk(s.blocks, func(n node) {
		switch n.Type {
		case "text", "plain_text", "mrkdwn", "link":
			text.WriteString(n.words())
		case "user":
			text.WriteString("@" + n.UserID)
		default:
			text.WriteString("\n")
		}
	})
	return text.String()
}

var markup = regexp.MustCompile("<[^>]*>|https?://\\S+|www\\.\\S+|[@#]\\w+|[*`~]")

// Live lists what Slack would show as a link, a mention or formatting.
func (s Surface) Live() []string {
	live := markup.FindAllString(s.Fallback, -1)
	walk(s.blocks, func(n node) {
		switch n.Type {
		case "mrkdwn", "markdown":
			live = append(live, markup.FindAllString(n.words(), -1)...)
		case "link", "user", "usergroup", "channel", "broadcast", "image":
			live = append(live, n.Type+" "+n.URL+n.UserID)
		}
	})
	return live
}

// Controls lists the labels of the buttons and menus, and "submit" if a modal has that.
func (s Surface) Controls() (labels []string) {
	walk(s.blocks, func(n node) {
		if n.ActionID != "" {
			labels = append(labels, n.words()+n.Placeholder.words())
		}
	})
	if s.submit {
		labels = append(labels, "submit")
	}
	return labels
}

// limits gathers every limit that is broken.
type limits []error

func (l *limits) count(what string, count, least, most int) {
	if count < least || count > most {
		*l = append(*l, fmt.Errorf("%s: %d is outside %d to %d", what, count, least, most))
	}
}

func (l *limits) length(what, text string, least, most int) {
	l.count("the length of "+what, utf8.RuneCountInString(text), least, most)
}

func (l *limits) blocks(blocks []node, most int) {
	l.count("blocks", len(blocks), 1, most)
	uses := map[string]int{}
	for _, block := range blocks {
		l.length("block_id", block.BlockID, 0, 255)
		if block.BlockID != "" {
			uses[block.BlockID]++
		}
		for _, element := range block.Elements {
			if element.ActionID != "" {
				uses[block.BlockID+" "+element.ActionID]++
			}
		}
	}
	for id, count := range uses {
		l.count("uses of the id "+id, count, 1, 1)
	}
	walk(blocks, l.node)
}

func (l *limits) node(n node) {
	l.length("action_id", n.ActionID, 0, 255)
	switch n.Type {
	case "text", "plain_text", "mrkdwn":
		l.length(n.Type, n.words(), 1, 3000)
	case "header":
		l.length("a header", n.words(), 1, 150)
	case "section":
		l.count("fields", len(n.Fields), 0, 10)
	case "actions":
		l.count("actions", len(n.Elements), 1, 25)
	case "context":
		l.count("context elements", len(n.Elements), 1, 10)
	case "rich_text", "rich_text_section", "rich_text_preformatted":
		l.count(n.Type+" elements", min(len(n.Elements), 1), 1, 1)
	case "button":
		l.length("a button", n.words(), 1, 75)
		l.length("a button's value", n.Value, 0, 2000)
	case "static_select":
		l.count("options", len(n.Options), 1, 100)
		l.length("a placeholder", n.Placeholder.words(), 0, 150)
	case "": // an option
		l.length("an option", n.words(), 1, 75)
		l.length("an option's value", n.Value, 1, 150)
	case "input":
		l.length("a label", n.Label.words(), 1, 2000)
	case "link", "user", "date", "divider", "plain_text_input":
	default:
		*l = append(*l, fmt.Errorf("unknown type %q", n.Type))
	}
	if c := n.Confirm; c != nil {
		l.length("a confirmation's title", c.Title.words(), 1, 100)
		l.length("a confirmation", c.words(), 1, 300)
		l.length("confirm", c.Confirm.words(), 1, 30)
		l.length("deny", c.Deny.words(), 1, 30)
	}
}

func readMessage(r *http.Request) (Surface, error) {
	message := Surface{Channel: r.FormValue("channel"), Fallback: r.FormValue("text"), raw: []byte(r.FormValue("blocks"))}
	broken := limits{json.Unmarshal(message.raw, &message.blocks)}
	broken.length("text", message.Fallback, 1, 4000)
	broken.blocks(message.blocks, 50)
	// Slack gives no figure for msg_blocks_too_long; people meet it near this one.
	broken.length("all blocks", message.Text(), 1, 11_000)
	return message, errors.Join(broken...)
}

func readModal(raw json.RawMessage) (Surface, error) {
	var view struct {
		Title, Submit, Close *node
		Blocks               []node
		CallbackID           string `json:"callback_id"`
		PrivateMetadata      string `json:"private_metadata"`
	}
	broken := limits{json.Unmarshal(raw, &view)}
	broken.count("bytes in a view", len(raw), 1, 250_000)
	broken.length("a title", view.Title.words(), 1, 24)
	broken.length("submit", view.Submit.words(), 0, 24)
	broken.length("close", view.Close.words(), 0, 24)
	broken.length("callback_id", view.CallbackID, 0, 255)
	broken.length("private_metadata", view.PrivateMetadata, 0, 3000)
	broken.blocks(view.Blocks, 100)
	if view.Submit == nil && slices.ContainsFunc(view.Blocks, func(block node) bool { return block.Type == "input" }) {
		broken = append(broken, errors.New("a view with an input needs submit"))
	}
	return Surface{raw: raw, blocks: view.Blocks, submit: view.Submit != nil}, errors.Join(broken...)
}
