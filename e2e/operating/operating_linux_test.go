package operating_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/processtest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

const secret = "s3cret-of-the-api"

// A process is `wirelatch serve`, with one upstream.
type process struct {
	*processtest.Host
	upstream *httptest.Server
}

func newProcess(t *testing.T) *process {
	t.Parallel()
	p := &process{Host: processtest.NewHost(t, gatewaytest.FreeListeners(t)), upstream: httptest.NewServer(http.NotFoundHandler())}
	t.Cleanup(p.upstream.Close)
	p.Env = []string{"API_TOKEN=" + secret, "HOME=" + p.Dir, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + gatewaytest.FreeAddress(t)}
	p.Configure("", fmt.Sprintf(`
agent "coder" {}
credential "token" "api" { secret = env("API_TOKEN") }
endpoint "http" "api" {
  hosts      = [%q]
  credential = credential.api
}
allow "gets" {
  endpoints = [endpoint.api]
  verbs     = ["get"]
}
hold "posts" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  timeout   = "1s"
}`, p.upstream.URL))
	return p
}

// start returns the agent's client, once the gateway answers it.
func (p *process) start(gateway *exec.Cmd) *http.Client {
	agent := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(p.ProxyURL(p.Login("coder"))), DisableKeepAlives: true}}
	p.Launch(gateway)
	gatewaytest.Eventually(p, "the gateway", func() bool { return status(agent.Get(p.upstream.URL)) == http.StatusNotFound })
	return agent
}

func (p *process) stop() string {
	p.Gateway.Stop(syscall.SIGTERM)
	return p.Logs()
}

func status(response *http.Response, err error) int {
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func TestADefaultGatewayConnectsToNothingButItsUpstream(t *testing.T) {
	p := newProcess(t)
	calls := p.Path("calls")
	// Every call that can name an address, and so any DNS query too, or start a program.
	agent := p.start(p.Program("strace", "-D", "-f", "-qq", "-o", calls, "-e", "trace=connect,sendto,sendmsg,sendmmsg,execve,execveat", "-e", "signal=none",
		testprograms.Wirelatch(t), "serve"))
	if got := status(agent.Get("http://" + gatewaytest.FreeAddress(t))); got != http.StatusForbidden {
		t.Errorf("an undeclared host: %d", got)
	}
	if output := p.stop(); !strings.Contains(output, "Wirelatch is listening") {
		t.Errorf("no greeting in %s", output)
	}
	traced, err := os.ReadFile(calls)
	p.Must(err)
	upstream := fmt.Sprintf(`{sa_family=AF_INET, sin_port=htons(%s), sin_addr=inet_addr("127.0.0.1")}`, p.upstream.URL[len("http://127.0.0.1:"):])
	addresses := regexp.MustCompile(`\{sa_family=[^}]*\}`).FindAllString(string(traced), -1)
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return strings.Contains(address, "AF_NETLINK") }) // the kernel
	if !slices.Equal(slices.Compact(addresses), []string{upstream}) || len(regexp.MustCompile(`execve(at)?\(`).FindAll(traced, -1)) != 1 {
		t.Errorf("want one program, and no address but %s, in:\n%s", upstream, traced)
	}
}

// messages fails unless all of the output is JSON, and harmless.
func messages(t *testing.T, output string) (all []string) {
	t.Helper()
	for line := range strings.Lines(output) {
		var entry struct{ Time, Level, Msg, Effect, Error, Limit string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" {
			t.Errorf("%q: %v", line, err)
		}
		if strings.Contains(line, secret) || strings.ContainsAny(line+entry.Effect, "\x1b\u009b\u202e") {
			t.Errorf("unsafe: %q", line)
		}
		all = append(all, strings.TrimSpace(entry.Level+" "+entry.Msg+" "+entry.Error))
	}
	return all
}

func TestTheJSONLog(t *testing.T) {
	p := newProcess(t)
	agent := p.start(p.Command("serve", "--log-format", "json"))
	status(agent.Post(p.upstream.URL+"/"+secret+"/%E2%80%AE%22", "", nil))

	for command, want := range map[string]string{"serve": "another gateway is already running", "backend": "first get a code"} {
		output := p.Refuses(command, "--log-format", "json", "--log-level", "warn")
		if got := messages(t, output); len(got) != 1 || !strings.HasPrefix(got[0], "ERROR") || !strings.Contains(got[0], want) {
			t.Errorf("%s ended with %q", command, got)
		}
	}
	got := messages(t, p.stop())
	for _, want := range []string{"INFO listening", "INFO waiting for a person", "INFO stopped"} {
		if !slices.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
}

func TestALevelQuietensTheLog(t *testing.T) {
	p := newProcess(t)
	p.start(p.Command("serve", "--log-format", "json", "--log-level", "error"))
	if output := p.stop(); output != "" {
		t.Error("it logged all the same")
	}
	for _, flag := range []string{"--log-format=yaml", "--log-level=loud"} {
		cmd := p.Command("serve", flag)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 {
			t.Errorf("%s: %s", flag, output)
		}
	}
}
