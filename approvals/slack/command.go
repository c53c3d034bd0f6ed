package slack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

var orders = map[string]struct {
	mode approvals.Mode
	done string
}{
	"pause":  {approvals.Paused, "Paused"},
	"stop":   {approvals.Stopped, "Stopped"},
	"resume": {approvals.Running, "Resumed"},
}

// A reply acknowledges a command. Only the person who typed it sees it.
type reply struct {
	Text   string        `json:"text"`
	Blocks []slack.Block `json:"blocks"`
}

func replyWith(message string) *reply {
	message, _ = approvals.Shorten(plaintext.Line(message), maxText)
	return &reply{"Wirelatch has replied.", []slack.Block{paragraph(text(message))}}
}

// obey carries out `/wirelatch pause|stop|resume [AGENT]` for an owner.
func (s session) obey(ctx context.Context, command slack.SlashCommand) *reply {
	who := person{id: command.UserID, name: command.UserName, team: command.TeamID, appTeam: command.TeamID}
	verb, agent, _ := strings.Cut(strings.Join(strings.Fields(command.Text), " "), " ")
	verb = strings.ToLower(verb) // a phone's keyboard starts with a capital
	order, known := orders[verb]
	if !known {
		return replyWith("Usage: " + command.Command + " pause|stop|resume [AGENT]")
	}
	err := s.inWorkspace(ctx, who)
	if err == nil && !slices.Contains(s.Owners, who.id) {
		err = errors.New("only the approver's owners may " + verb + " agents")
	}
	if err != nil {
		s.desk.Refuse(ctx, "", who.account(), err.Error())
	} else {
		err = s.desk.Supervise(ctx, approvals.Order{Agent: agent, Mode: order.mode, By: who.String()})
	}
	if err != nil {
		return replyWith("That did not work: " + err.Error() + ".")
	}
	return replyWith(order.done + " " + cmp.Or(agent, "all agents") + ".")
}
