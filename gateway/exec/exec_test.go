package exec_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/execgate"
	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const shell = `
endpoint "exec" "shell" {}
allow "any" {
  endpoints = [endpoint.shell]
  verbs     = ["exec"]
}
hold "deploy" {
  endpoints = [endpoint.shell]
  verbs     = ["exec"]
  targets   = ["**/deploy"]
  signed    = %v
}
`

func ask(t *testing.T, g *gatewaytest.Gateway, token string, words ...string) <-chan error {
	done := make(chan error, 1)
	go func() {
		done <- execgate.Ask(t.Context(), client.New("http://"+g.Settings.Proxy, token, nil), words, "/")
	}()
	return done
}

func TestSecretsStayOffTheCardAndTheLog(t *testing.T) {
	const configured = "it's a secret of ours"
	g := gatewaytest.Start(t, fmt.Sprintf(shell+"agent \"coder\" {}\ncredential \"token\" \"api\" { secret = file(%q) }", false, gatewaytest.File(t, configured)))
	token := g.Token("coder")
	signature := token[strings.LastIndex(token, ".")+1:]
	done := ask(t, g, token, "/opt/deploy", configured, signature, "--password", "hunter2", "prod")
	hold := g.AwaitHold()
	if want := "/opt/deploy '[redacted]' '[redacted]' --password '[redacted]' prod"; hold.Text != want {
		t.Errorf("the card says %s, want %s", hold.Text, want)
	}
	other := ask(t, g, token, "/opt/deploy", configured, signature, "--password", "hunter3", "prod")
	gatewaytest.Eventually(t, "a card of its own for a command that only looks the same", func() bool { return len(g.Pending()) == 2 })
	g.Settle(hold, true, "")
	g.Settle(g.AwaitHold(), false, "")
	if first, second, third := <-done, <-other, <-ask(t, g, token, "/opt/"+signature); first != nil || second == nil || third == nil {
		t.Errorf("got %v, %v and %v; want only the first to pass", first, second, third)
	}
	for _, secret := range []string{"secret of ours", signature, "hunter"} {
		if strings.Contains(g.AuditText()+g.Logs(), secret) {
			t.Errorf("%q is on record", secret)
		}
	}
}

func TestARuleCanAskForASignature(t *testing.T) {
	g := gatewaytest.Start(t, fmt.Sprintf(shell+`agent "coder" {}`, true))
	done := ask(t, g, g.Token("coder"), "/opt/deploy")
	hold := g.AwaitHold()
	if _, err := g.Answer(t.Context(), hold.ID, approvals.Answer{Approve: true, By: "test"}); err == nil || !hold.Signed() {
		t.Error("an approval without a signature was taken")
	}
	g.Settle(hold, false, "")
	if <-done == nil {
		t.Error("the command was allowed")
	}
}

func TestAProfileDoesNotSwitchTheGateOff(t *testing.T) {
	g := gatewaytest.Start(t, fmt.Sprintf(shell+`agent "coder" { profiles = [profile.webhook] }`, false))
	if err := <-ask(t, g, g.Token("coder"), "/usr/bin/ls"); !errors.As(err, new(*execgate.Refusal)) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func openGate(t *testing.T, g *gatewaytest.Gateway) io.ReadWriter {
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {agentapi.ExecProtocol}}
	response, err := client.New("http://"+g.Settings.Proxy, g.Token("coder"), nil).Do(t.Context(), http.MethodPost, agentapi.ExecPath, header, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return response.Body.(io.ReadWriter)
}

func TestADrainDoesNotWaitForAnOpenGate(t *testing.T) {
	g := gatewaytest.Start(t, fmt.Sprintf(shell+`agent "coder" {}`, false))
	openGate(t, g)
	ctx, cancel := context.WithTimeout(t.Context(), gatewaytest.Patience)
	defer cancel()
	if !g.Drain(ctx) {
		t.Error("the drain ran out of time")
	}
}

func TestMalformedCommandsAreRefused(t *testing.T) {
	g := gatewaytest.Start(t, fmt.Sprintf(shell+`agent "coder" {}`, false))
	conn := openGate(t, g)
	reader := bufio.NewReader(conn)
	answer := func(frame []byte) agentapi.FrameKind {
		if _, err := conn.Write(frame); err != nil {
			t.Fatal(err)
		}
		kind, size, _ := agentapi.ReadFrameHeader(reader)
		_, _ = reader.Discard(size)
		return kind
	}
	const setting = "false|/|||0|"
	for words, want := range map[string]agentapi.FrameKind{
		setting + "/bin/ls|/bin/ls|1|ls|": agentapi.FrameAllowed,

		"": agentapi.FrameRefused, setting: agentapi.FrameRefused, "false|/|||-1|": agentapi.FrameRefused,
		setting + "/bin/ls|/bin/ls|2|ls|": agentapi.FrameRefused, setting + "/bin/ls|/bin/ls|0|": agentapi.FrameRefused,
		setting + "ls|ls|1|ls|": agentapi.FrameRefused, setting + "/opt/deploy/.|/bin/ls|1|ls|": agentapi.FrameRefused,
	} {
		if got := answer(agentapi.Frame(agentapi.FrameJudge, strings.ReplaceAll(words, "|", "\x00"))); got != want {
			t.Errorf("%s got %c, want %c", words, got, want)
		}
	}
	if got := answer([]byte("J\xff\xff\xff\xff")); got != 0 {
		t.Errorf("a frame past the limit got %c; want the connection to end", got)
	}
}
