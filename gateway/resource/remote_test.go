package resource_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/backend"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/resources/link"
)

func TestABackendKeepsItsOwnCeilingAndRecord(t *testing.T) {
	t.Parallel()
	s := remoteSite(t, `
		endpoint "files" "home" { backend = "laptop" }
		allow "all" {
		  endpoints = [endpoint.work, endpoint.home]
		  verbs     = ["@read", "@write"]
		}`)
	s.ceiling = s.at("backend.hcl")
	s.join()
	s.must(s.write("a", agentapi.Create, "a"))
	_, err := s.ListFiles(t.Context(), agentapi.FileList{Path: "home"})
	s.refused(err, `does not offer "home"`)
	s.refused(s.write("backend.hcl", agentapi.Append, "x"), "never reachable")
	s.refused(s.catError("backend-state/.gitignore"), "never reachable")

	text, err := os.ReadFile(s.ceiling)
	s.must(err)
	s.put("backend.hcl", strings.Replace(string(text), "root =", "read_only = true\nroot =", 1))
	s.refused(s.write("a", agentapi.Replace, "b"), "only to be read")
	s.reads("a", "a")
	s.put("backend.hcl", "broken {")
	s.refused(s.catError("a"), "the backend failed")

	var record string
	for r, err := range audit.ReadWithoutOutcomes(s.at("backend-state/audit")) {
		s.must(err)
		record += r.String() + "\n"
	}
	for _, want := range []string{`allow coder work text="write {\"Path\":\"a\"`, `deny  coder home reason="the backend does not offer`} {
		if !strings.Contains(record, want) {
			t.Errorf("the backend's log lacks %s:\n%s", want, record)
		}
	}
}

func TestOnlyAnInvitedKeyJoins(t *testing.T) {
	t.Parallel()
	s := remoteSite(t, allowFiles)
	s.put("a", "a")
	code := s.invite()
	start := func(invitation string) <-chan error {
		path := filepath.Join(t.TempDir(), "backend.hcl")
		s.must(backend.Join(path, code, []string{"work=" + s.root}, false))
		return s.runBackend(path, invitation)
	}
	turnedAway := func(what string, ended <-chan error) {
		if err := <-ended; !errors.Is(err, link.ErrRefused) {
			t.Errorf("%s: got %v, want a refusal", what, err)
		}
	}
	turnedAway("no invitation", start(""))
	turnedAway("a wrong invitation", start("WRONG"))
	joined := start(code.Invitation)
	s.awaitConnections(1)
	turnedAway("a used invitation", start(code.Invitation))
	s.reads("a", "a")
	if text := s.AuditText(); !strings.Contains(text, "backend-joined") || strings.Contains(text, code.Invitation) {
		t.Errorf("the audit log has:\n%s", text)
	}

	s.must(s.RemoveBackend(t.Context(), "laptop", "owner"))
	s.refused(s.catError("a"), "not connected")
	turnedAway("a removed backend", joined)
}

func TestABackendDialsAgain(t *testing.T) {
	t.Parallel()
	s := remoteSite(t, allowFiles)
	s.put("a", "a")
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	defer relay.Close()
	code := s.invite()
	code.Gateway = relay.Addr().String()
	s.must(backend.Join(s.ceiling, code, []string{"work=" + s.root}, false))
	s.runBackend(s.ceiling, code.Invitation)
	for n := 1; n <= 2; n++ {
		in, err := relay.Accept()
		s.must(err)
		out, err := net.Dial("tcp", s.Settings.Proxy)
		s.must(err)
		go io.Copy(in, out) //nolint:errcheck // until it is cut
		go io.Copy(out, in) //nolint:errcheck // likewise
		s.awaitConnections(n)
		s.reads("a", "a")
		s.must(errors.Join(in.Close(), out.Close()))
	}
}

// slowTool runs until a file tells it to go on.
const slowTool = `
endpoint "tool" "slow" {
  command     = ["sh", "-c", "cd %s; touch begun; until [ -e go-on ]; do sleep 0.02; done; echo whole"]
  unsandboxed = true
}`

func TestAStoppingBackendFinishesWhatItHasBegun(t *testing.T) {
	t.Parallel()
	for limit, finishes := range map[string]bool{"1m": true, "50ms": false} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			s := remoteSite(t, allowFiles+"endpoint \"tool\" \"slow\" { backend = \"laptop\" }\nallow \"slow\" {\nendpoints = [endpoint.slow]\nverbs = [\"run\"]\n}")
			s.stopping = make(chan struct{})
			code := s.invite()
			s.must(backend.Join(s.ceiling, code, []string{"work=" + s.root}, false))
			joined, err := os.ReadFile(s.ceiling)
			s.must(err)
			ceiling := strings.Replace(string(joined), "gateway {", fmt.Sprintf("gateway {\ndrain_timeout = %q", limit), 1) + fmt.Sprintf(slowTool, s.root)
			s.must(os.WriteFile(s.ceiling, []byte(ceiling), 0o600))
			ended := s.runBackend(s.ceiling, code.Invitation)
			s.awaitConnections(1)

			printed := make(chan string)
			go func() {
				output, _ := s.RunTool(t.Context(), agentapi.ToolCall{Tool: "slow"})
				printed <- string(output.Stdout)
			}()
			gatewaytest.Eventually(t, "the tool to begin", func() bool { _, err := os.Stat(s.at("begun")); return err == nil })
			close(s.stopping)
			if finishes {
				s.refused(s.catError("begun"), "the backend is shutting down")
				s.put("go-on", "")
			}
			if got := <-printed; (got == "whole\n") != finishes {
				t.Errorf("the tool printed %q", got)
			}
			s.must(<-ended)
		})
	}
}
