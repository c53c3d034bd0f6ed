package approvals_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/policy"
)

func chain(names ...string) (steps []policy.Step) {
	for _, name := range names {
		steps = append(steps, policy.Step{Approver: name, Model: name == "model"})
	}
	return steps
}

// castVote reads "WHO@VIA", with ",pass" or ",deny" if it does not approve. A
// name in capitals is a declared person's.
func castVote(text string) approvals.Vote {
	text, decision, _ := strings.Cut(text, ",")
	who, place, _ := strings.Cut(text, "@")
	vote := approvals.Vote{Approve: decision == "", Pass: decision == "pass", By: who, Account: place + ":" + who, Via: place, Signed: place == "key"}
	if via, ok := map[string]string{"tty": approvals.ViaTerminal, "web": approvals.ViaConsole, "key": approvals.ViaKey}[place]; ok {
		vote.Via = via
	}
	if who == strings.ToUpper(who) {
		vote.Person = who
	}
	return vote
}

func TestWhoMustAgree(t *testing.T) {
	type rules = []policy.Approval
	for _, tt := range []struct {
		name  string
		rules rules
		votes string // ! marks one that must be refused
		want  string
	}{
		{"anyone in person", rules{{}}, "!a@oncall !a@tty,pass a@tty !b@web", "Approved by a; it has not run yet"},
		{"the terminal stands in", rules{{Chain: chain("oncall")}}, "a@tty", "Approved by a;"},
		{"a chain is in order", rules{{Chain: chain("oncall", "security")}}, "!b@security a@oncall !c@oncall", "Waiting for security; approved so far by a"},
		{"a chain takes two people", rules{{Chain: chain("oncall", "security")}}, "A@oncall !A@security !A@key b@security", "Approved by A, b;"},
		{"one person stands in twice", rules{{Chain: chain("oncall", "security")}}, "root@tty link@web", "Waiting for one more person"},
		{"a stand-in may be who came before", rules{{Chain: chain("oncall", "security")}}, "a@oncall A@web", "Waiting for one more person"},
		{"or who comes after", rules{{Chain: chain("oncall", "security")}}, "A@web a@security", "Waiting for one more person"},
		{"a stand-in known to be another", rules{{Chain: chain("oncall", "security")}}, "A@oncall B@web", "Approved by A, B;"},
		{"a quorum", rules{{Quorum: 2, Chain: chain("oncall")}}, "a@oncall !a@oncall b@oncall", "Approved by a, b;"},
		{"one person, three channels", rules{{Quorum: 2, Chain: chain("oncall")}}, "A@oncall !A@web !A@key", "Waiting for one more person;"},
		{"strangers in two places may be one person", rules{{Quorum: 2, Chain: chain("oncall")}}, "a@oncall B@web", "add up only for those in person blocks"},
		{"a stranger spoils nothing", rules{{Quorum: 2}}, "a@tty B@web C@key", "Approved by a, B, C;"},
		{"two OS users are not two people", rules{{Quorum: 2}}, "root@tty gateway@tty", "Waiting for one more person"},
		{"nor are two logins", rules{{Quorum: 2}}, "owner@web A@web", "Waiting for one more person"},
		{"one refusal settles it", rules{{Quorum: 3}}, "A@web B@web c@tty,deny !D@web", "Denied by c"},
		{"signed", rules{{Signed: true, Chain: chain("oncall")}}, "!A@oncall !A@web !A@tty A@key", "Approved by A;"},
		{"only some people", rules{{People: []string{"A"}}}, "!B@key !a@tty A@web", "Approved by A;"},
		{"a model's yes only passes it on", rules{{Chain: chain("model")}}, "m@model !m@model", "Waiting for a person"},
		{"a model can refuse", rules{{Chain: chain("model", "oncall")}}, "!a@oncall m@model,deny", "Denied by m"},
		{"nobody stands in for a model", rules{{Chain: chain("model", "oncall")}}, "a@tty b@web", "Waiting for model;"},
		{"an early approval is kept", rules{{Chain: chain("model", "oncall")}}, "a@tty m@model,pass", "Approved by a;"},
		{"a model alone", rules{{Chain: chain("model", "oncall"), ApprovesAlone: true}}, "m@model", "Approved by m;"},
		{"a model that passes", rules{{Chain: chain("model", "oncall"), ApprovesAlone: true}}, "m@model,pass", "Waiting for oncall"},
		{"alone under one rule of two", rules{{Chain: chain("model"), ApprovesAlone: true}, {Chain: chain("model")}}, "m@model", "Waiting for a person"},
		{"each rule's approver", rules{{Chain: chain("oncall")}, {Chain: chain("security")}}, "a@security !b@security", "Waiting for oncall;"},
		{"the stricter rule stands", rules{{}, {Signed: true}}, "A@web !B@web", "Waiting for a person (signed)"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withQueue(t, func(t *testing.T, q queue) {
				id := q.openNeeding(tt.rules...)
				for text := range strings.FieldsSeq(tt.votes) {
					text, refused := strings.CutPrefix(text, "!")
					if _, err := q.Vote(t.Context(), id, castVote(text)); (err != nil) != refused {
						t.Errorf("%s: %v", text, err)
					}
				}
				if hold, err := q.Get(t.Context(), id); !strings.Contains(hold.Summary(), tt.want) {
					t.Errorf("got %q (%v), want %q", hold.Summary(), err, tt.want)
				}
			})
		})
	}
}

func (q queue) openNeeding(rules ...policy.Approval) string {
	card := approvals.Card{Agent: "coder"}
	for _, rule := range rules {
		card.Needs = append(card.Needs, approvals.Need{Approval: rule})
	}
	hold, err := q.Open(q.t.Context(), "digest", card, nil, time.Minute)
	if err != nil {
		q.t.Fatal(err)
	}
	return hold.ID
}

func TestRacingVotesFillAQuorumExactly(t *testing.T) {
	withQueue(t, func(t *testing.T, q queue) {
		id := q.openNeeding(policy.Approval{Quorum: 3})
		counted := successes(func(i int) bool {
			_, err := q.Vote(t.Context(), id, castVote(fmt.Sprintf("P%d@web", i/8)))
			return err == nil
		})
		if hold, _ := q.Get(t.Context(), id); counted != 3 || len(hold.Votes) != 3 || hold.Status != approvals.Approved {
			t.Errorf("%d counted: %+v", counted, hold)
		}
	})
}

func TestShortenSaysWhatIsMissing(t *testing.T) {
	if short, cut := approvals.Shorten("a\x1b\nb", 7); short != `a\x1b`+"\nb" || cut {
		t.Errorf("got %q, %v", short, cut)
	}
	short, cut := approvals.Shorten(strings.Repeat("é", 200), 40)
	if want := strings.Repeat("é", 17) + "… [183 more characters]"; short != want || !cut || utf8.RuneCountInString(short) != 40 {
		t.Errorf("got %q, %v", short, cut)
	}
}

func TestMeaningIsPlainAndSafe(t *testing.T) {
	card := approvals.Card{Kind: "postgres", Effects: []string{"truncate public.orders", "lock public.\u202ex", "update public.t.-", "select public.t.- (implied)"}}
	if got, want := strings.Join(card.Meaning(), "|"), `Delete every row of public.orders|Lock public.\u202ex|Change public.t|Read public.t (implied)`; got != want {
		t.Errorf("got %s", got)
	}
}
