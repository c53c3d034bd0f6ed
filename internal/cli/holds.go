package cli

import (
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// Operator names the OS user who is running this command.
func Operator() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return fmt.Sprintf("uid %d", os.Getuid())
}

// HoldTable lists holds, one a line. A line that leaves anything out says so.
func HoldTable(holds []approvals.Hold, now time.Time) string {
	if len(holds) == 0 {
		return "Nothing is waiting.\n"
	}
	return columns("", "ID\tSTATUS\tAGENT\tENDPOINT\tACTION", holds, func(hold approvals.Hold) []string {
		status := string(hold.Status)
		if hold.Status == approvals.Pending {
			status = timeLeft(hold, now)
		}
		return []string{hold.ID, status, hold.Agent, hold.Endpoint, brief(hold.Card)}
	}) + "\nRead one in full with `wirelatch holds show ID`, then `holds approve ID` or `holds deny ID`.\n"
}

func timeLeft(hold approvals.Hold, now time.Time) string {
	return hold.Expires.Sub(now).Round(time.Second).String() + " left"
}

// Shortens reports whether the card's line in [HoldTable] leaves anything out.
func Shortens(card approvals.Card) bool { return brief(card) != plaintext.Line(card.Text) }

// brief puts what is missing first, where the agent's text cannot push it out of sight.
func brief(card approvals.Card) string {
	const width = 72
	var missing []string
	text := []rune(plaintext.Line(card.Text))
	if len(text) > width {
		text, missing = append(text[:width], '…'), append(missing, "more text")
	}
	if len(card.Params) > 0 && card.IsSQL() {
		missing = append(missing, count(len(card.Params), "parameter"))
	}
	if len(card.Details) > 0 || len(card.Params) > 0 && !card.IsSQL() {
		missing = append(missing, "details")
	}
	if card.BodySize > 0 {
		missing = append(missing, "a body")
	}
	if missing == nil {
		return string(text)
	}
	return "[with " + strings.Join(missing, ", ") + "] " + string(text)
}

// Card shows the whole of a hold. What the agent wrote is set off by a bar, so
// that none of it can pass for a field.
func Card(hold console.HoldDetail, now time.Time) string {
	var text strings.Builder
	field := func(label string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(&text, "%-10s %s\n", label, plaintext.Line(line))
				label = ""
			}
		}
	}
	quoted := func(label string, values ...string) {
		for _, value := range values {
			fmt.Fprintf(&text, "%-10s | %s\n", label, indent(value, "           | "))
			label = ""
		}
	}
	status := string(hold.Status)
	switch {
	case hold.Status == approvals.Pending:
		status += ", " + timeLeft(hold.Hold, now)
	case hold.AnsweredBy != "":
		status += ", answered by " + hold.AnsweredBy
	}
	field("Hold", hold.ID)
	field("Status", status)
	field("Note", hold.Note)
	field("Needs", hold.Waiting()...)
	for _, vote := range hold.Votes {
		field("Answer", vote.String())
	}
	if hold.Outcome != nil {
		field("Outcome", hold.Outcome.String())
	}
	field("Asked", hold.Created.Format(time.RFC3339))
	field("Agent", hold.Agent)
	field("Endpoint", hold.Endpoint)
	field("Held by", strings.Join(hold.Rules, ", "))
	field("Reason", hold.Reason)
	if hold.InTransaction {
		field("Waiting", "inside an open transaction, which keeps its locks")
	}
	field("It would", hold.Meaning()...)
	field("Effects", hold.Effects...)
	if preview := hold.Preview; preview != nil {
		field("Preview", preview.Summary)
		if preview.Text != "" {
			quoted("", preview.Text)
		}
	}
	quoted("Action", hold.Text)
	if hold.IsSQL() {
		for i, param := range hold.Params {
			quoted(fmt.Sprintf("$%d", i+1), param)
		}
	} else {
		quoted("With", hold.Params...)
	}
	quoted("Details", hold.Details...)
	switch {
	case len(hold.Body) > 0:
		field("Body", count(len(hold.Body), "byte"))
		quoted("", string(hold.Body))
	case hold.BodySize > 0:
		field("Body", count(hold.BodySize, "byte")+", discarded when the hold ended")
	}
	return text.String()
}

// Answered confirms an answer.
func Answered(hold approvals.Hold, approved bool) string {
	word := "Denied"
	var more string
	switch {
	case hold.Status == approvals.Pending:
		word, more = "Counted your approval of", hold.Summary()+"\n"
	case approved && hold.GrantFor() > 0:
		word, more = "Approved", fmt.Sprintf("The same effects need no approval for %v. `wirelatch grant list` shows the grant.\n", hold.GrantFor())
	case approved:
		word = "Approved"
	}
	return fmt.Sprintf("%s %s, for %s on %s: %s\n%s", word, hold.ID, hold.Agent, hold.Endpoint, brief(hold.Card), more)
}
