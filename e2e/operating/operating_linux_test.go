package operating_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

const secret = "s3cret-of-the-api"

// A process is `wirelatch serve`, with one upstream.
type process struct {
	*testing.T
	dir, proxy string
	upstream   *httptest.Server
	cmd        *exec.Cmd
	output     strings.Builder // to be read once it has stopped
}

func newProcess(t *testing.T, settings string) *process {
	t.Parallel()
	p := &process{T: t, dir: t.TempDir(), proxy: gatewaytest.FreeAddress(t), upstream: httptest.NewServer(http.NotFoundHandler())}
	t.Cleanup(p.upstream.Close)
	p.must(os.WriteFile(filepath.Join(p.dir, "wirelatch.hcl"), fmt.Appendf(nil, `
gateway {
  postgres = %q
  proxy    = %q
  console  = %q
  %s
}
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
}`, gatewaytest.FreeAddress(t), p.proxy, gatewaytest.FreeAddress(t), settings, p.upstream.URL), 0o600))
	return p
}

func (p *process) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *process) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = p.dir, []string{"API_TOKEN=" + secret, "HOME=" + p.dir, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + gatewaytest.FreeAddress(p)}
	return cmd
}

// start returns the agent's client, once the gateway answers it.
func (p *process) start(args ...string) *http.Client {
	variables, err := p.command(testprograms.Wirelatch(p), "env", "coder", "--format", "dotenv").Output()
	p.must(err)
	proxy, err := url.Parse(regexp.MustCompile(`http://coder:[^\s'"]+`).FindString(string(variables)))
	p.must(err)
	p.cmd = p.command(args...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.must(p.cmd.Start())
	p.Cleanup(func() {
		_ = p.cmd.Process.Kill() // if it was not stopped
		if _ = p.cmd.Wait(); p.Failed() {
			p.Log(&p.output)
		}
	})
	agent := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}}
	gatewaytest.Eventually(p, "the gateway", func() bool { return status(agent.Get(p.upstream.URL)) == http.StatusNotFound })
	return agent
}

func (p *process) stop() string {
	p.must(p.cmd.Process.Signal(syscall.SIGTERM))
	p.must(p.cmd.Wait())
	return p.output.String()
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
	p := newProcess(t, "")
	calls := filepath.Join(p.dir, "calls")
	// Every call that can name an address, and so any DNS query too, or start a program.
	agent := p.start("strace", "-D", "-f", "-qq", "-o", calls, "-e", "trace=connect,sendto,sendmsg,sendmmsg,execve,execveat", "-e", "signal=none",
		testprograms.Wirelatch(t), "serve")
	if got := status(agent.Get("http://" + gatewaytest.FreeAddress(t))); got != http.StatusForbidden {
		t.Errorf("an undeclared host: %d", got)
	}
	if output := p.stop(); !strings.Contains(output, "Wirelatch is listening") {
		t.Errorf("no greeting in %s", output)
	}
	traced, err := os.ReadFile(calls)
	p.must(err)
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
	p := newProcess(t, "")
	program := testprograms.Wirelatch(t)
	agent := p.start(program, "serve", "--log-format", "json")
	status(agent.Post(p.upstream.URL+"/"+secret+"/%E2%80%AE%22", "", nil))

	for command, want := range map[string]string{"serve": "another gateway is already running", "backend": "first get a code"} {
		output, err := p.command(program, command, "--log-format", "json", "--log-level", "warn").CombinedOutput()
		if got := messages(t, string(output)); err == nil || len(got) != 1 || !strings.HasPrefix(got[0], "ERROR") || !strings.Contains(got[0], want) {
			t.Errorf("%s ended with %v and %q", command, err, got)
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
	p := newProcess(t, "")
	p.start(testprograms.Wirelatch(t), "serve", "--log-format", "json", "--log-level", "error")
	if output := p.stop(); output != "" {
		t.Error("it logged all the same")
	}
	for _, flag := range []string{"--log-format=yaml", "--log-level=loud"} {
		cmd := p.command(testprograms.Wirelatch(t), "serve", flag)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 {
			t.Errorf("%s: %s", flag, output)
		}
	}
}
