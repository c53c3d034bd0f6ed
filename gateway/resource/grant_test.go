package resource_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const byGrant = `
allow "granted" {
  endpoints = [endpoint.work]
  verbs     = ["@read", "@write", "git-remote"]
  granted   = true
}
`

func TestARevokedGrantFailsOnTheNextCall(t *testing.T) {
	onBothBackends(t, byGrant, func(t *testing.T, s *site) {
		s.put("app/a", "a")
		s.put("other/b", "b")
		s.refused(s.catError("app/a"), "it needs a grant")
		grant, err := s.Grant(t.Context(), access.Grant{Agent: "coder", Endpoint: "work", Verbs: []string{"@read"}, Targets: []string{"app/**"}, By: "owner"}, time.Hour)
		s.must(err)
		s.reads("app/a", "a")
		s.refused(s.catError("other/b"), "it needs a grant")
		s.refused(s.write("app/a", agentapi.Replace, "x"), "it needs a grant")
		_, err = s.RevokeGrant(t.Context(), grant.ID, "owner", "")
		s.must(err)
		s.refused(s.catError("app/a"), "it needs a grant")
	})
}

func TestARequestGoesToTheApproversOfItsRule(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 1)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case asked <- string(body):
		default:
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	defer service.Close()
	s := embeddedSite(t, strings.Replace(byGrant, "granted   = true", "granted = true\napprovers = [approver.desk]", 1)+
		fmt.Sprintf("approver \"webhook\" \"desk\" {\nurl = %q\nsecret = file(%q)\n}", service.URL, gatewaytest.File(t, strings.Repeat("k", 40))))
	done := inBackground(func() error {
		_, err := s.RequestGrant(t.Context(), agentapi.GrantRequest{Endpoint: "work", Verbs: []string{"read"}, Targets: []string{"app/**"}, Reason: "to fix a test"})
		return err
	})
	hold := s.AwaitHold()
	gatewaytest.Eventually(t, "the approver to be asked", func() bool { return len(asked) > 0 })
	if card := <-asked; !strings.Contains(card, "to fix a test") {
		t.Errorf("the approver was sent %s", card)
	}
	s.Settle(hold, true, "")
	s.must(<-done)
}

func TestAnAgentAsksForAGrant(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, byGrant)
	s.put("app0/a", "a")
	ask := func(request agentapi.GrantRequest) error {
		_, err := s.RequestGrant(t.Context(), request)
		return err
	}
	wish := func(n int) agentapi.GrantRequest {
		return agentapi.GrantRequest{Endpoint: "work", Verbs: []string{"read"}, Targets: []string{fmt.Sprintf("app%d/**", n)}, TTL: "30m", Reason: "to fix a test"}
	}
	for words, spoil := range map[string]func(*agentapi.GrantRequest){
		"cannot go beyond the rules": func(r *agentapi.GrantRequest) { r.Endpoint = "prod" },
		"unknown verb":               func(r *agentapi.GrantRequest) { r.Verbs = []string{"reed"} },
		"targets and a reason":       func(r *agentapi.GrantRequest) { r.Targets = nil },
		"a grant lasts":              func(r *agentapi.GrantRequest) { r.TTL = "9000h" },
	} {
		request := wish(0)
		spoil(&request)
		s.refused(ask(request), words)
	}
	for n := range approvals.MaxGrantRequests {
		done := inBackground(func() error { return ask(wish(n)) })
		hold := s.AwaitHold()
		if want := fmt.Sprintf("Request read on app%d/** for 30m0s", n); hold.Meaning()[0] != want || hold.Grantable() {
			t.Errorf("the card says %q, want %q", hold.Meaning(), want)
		}
		s.refused(s.catError(fmt.Sprintf("app%d/a", n)), "it needs a grant")
		if s.Settle(hold, n == 0, ""); n == 0 {
			s.must(<-done)
		} else {
			s.refused(<-done, "a person refused it")
		}
	}
	s.refused(ask(wish(9)), "3 times a minute")
	s.reads("app0/a", "a")
	if grants, err := s.Grants(t.Context()); err != nil || len(grants) != 1 || grants[0].By != "test" || grants[0].Expires.Sub(grants[0].Created) != 30*time.Minute {
		t.Errorf("the grants are %+v, %v", grants, err)
	}
}
