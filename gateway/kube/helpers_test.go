package kube_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// An agent has kubectl, and nothing but the KUBECONFIG and HTTPS_PROXY of its environment.
type agent struct {
	*gatewaytest.Gateway
	ns      kubetest.Namespace
	t       testing.TB
	environ []string
}

// rule writes a rule for the endpoint. Each attribute is a line.
func rule(verdict, name string, attributes ...string) string {
	return fmt.Sprintf("%s %q {\n endpoints = [endpoint.prod]\n%s\n}\n", verdict, name, strings.Join(attributes, "\n"))
}

var (
	allowRead = rule("allow", "read", `verbs = ["@read"]`)
	allowAll  = rule("allow", "all", `verbs = ["@read", "@write", "exec", "attach", "portforward", "proxy"]`)
)

// tokenEndpoint declares the endpoint, with a token for the server at url.
func tokenEndpoint(t testing.TB, ns kubetest.Namespace, url string, attributes ...string) string {
	t.Helper()
	return fmt.Sprintf("credential \"token\" \"prod\" { secret = file(%q) }\n", gatewaytest.File(t, kubetest.Token+"\n")) +
		endpoint(ns, append(attributes, fmt.Sprintf("server = %q\n ca_file = %q\n credential = credential.prod", url, ns.CAFile))...)
}

func endpoint(ns kubetest.Namespace, attributes ...string) string {
	return fmt.Sprintf("agent \"coder\" {}\nendpoint \"kubernetes\" \"prod\" {\n namespace = %q\n%s\n}\n", ns.Name, strings.Join(attributes, "\n"))
}

// start serves the rules, in which NS stands for the test's own namespace.
func start(t *testing.T, rules ...string) *agent {
	t.Helper()
	t.Parallel()
	ns := kubetest.New(t)
	return startWith(t, ns, tokenEndpoint(t, ns, ns.URL)+strings.ReplaceAll(strings.Join(rules, ""), "NS", ns.Name))
}

func startWith(t testing.TB, ns kubetest.Namespace, hcl string) *agent {
	t.Helper()
	a := &agent{Gateway: gatewaytest.Start(t, hcl), ns: ns, t: t}
	environment, err := agentenv.New(a.Config(), agentenv.Options{Agent: "coder", TTL: time.Hour, Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	a.environ = []string{"KUBECONFIG=" + environment.Get("KUBECONFIG"), "HTTPS_PROXY=" + environment.Get("HTTPS_PROXY"), "HOME=" + t.TempDir()}
	t.Cleanup(func() { a.lacks("the logs", a.AuditText()+a.Logs(), kubetest.Token) })
	return a
}

func (a *agent) command(line, input string) *exec.Cmd {
	command := kubetest.Kubectl(a.t, a.environ, strings.Fields(line)...)
	command.Stdin = strings.NewReader(input)
	return command
}

type result struct {
	output string
	err    error
}

// begin runs kubectl in the background.
func (a *agent) begin(line, input string) <-chan result {
	done, command := make(chan result, 1), a.command(line, input)
	go func() {
		output, err := command.CombinedOutput()
		done <- result{fmt.Sprintf("%s\n(from kubectl %.20s)", output, line), err}
	}()
	return done
}

// succeeds and fails check that kubectl ends that way, and what it prints.
func (a *agent) succeeds(done <-chan result, want ...string) {
	a.t.Helper()
	r := <-done
	if r.err != nil {
		a.t.Errorf("%v: %s", r.err, r.output)
		return
	}
	a.has("the output", r.output, want...)
	a.lacks("the output", r.output, kubetest.Token, "wirelatch denied")
}

func (a *agent) fails(done <-chan result, want ...string) {
	a.t.Helper()
	r := <-done
	if r.err == nil {
		a.t.Errorf("it succeeded: %s", r.output)
	}
	a.has("the output", r.output, want...)
	a.lacks("the output", r.output, kubetest.Token)
}

func (a *agent) can(line string, want ...string) {
	a.t.Helper()
	a.succeeds(a.begin(line, ""), want...)
}

func (a *agent) cannot(line string, want ...string) {
	a.t.Helper()
	a.fails(a.begin(line, ""), append(want, "wirelatch denied")...)
}

func (a *agent) has(what, text string, parts ...string) {
	a.t.Helper()
	for _, part := range parts {
		if part = strings.ReplaceAll(part, "NS", a.ns.Name); !strings.Contains(text, part) {
			a.t.Errorf("no %q in %s:\n%s", part, what, text)
		}
	}
}

func (a *agent) lacks(what, text string, parts ...string) {
	a.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			a.t.Errorf("%q is in %s:\n%s", part, what, text)
		}
	}
}

// follow starts a kubectl that does not end by itself, and returns its lines.
func (a *agent) follow(line string) *bufio.Scanner {
	a.t.Helper()
	command := a.command(line, "")
	output, err := command.StdoutPipe()
	if err == nil {
		command.Stderr = command.Stdout
		err = command.Start()
	}
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { _ = command.Wait() }) // the test's end kills it
	return bufio.NewScanner(output)
}

func (a *agent) next(lines *bufio.Scanner, want string) string {
	a.t.Helper()
	if !lines.Scan() || !strings.Contains(lines.Text(), want) {
		a.t.Fatalf("the next line is %q, want %q", lines.Text(), want)
	}
	return lines.Text()
}

const alias = "https://prod.k8s.wirelatch.internal"

func proxied(g *gatewaytest.Gateway) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(g.ProxyURL("coder")), TLSClientConfig: &tls.Config{RootCAs: g.Roots()}, ForceAttemptHTTP2: true,
	}}
}

// send makes a request that kubectl would not. Headers are names and values in turn.
func (a *agent) send(method, path, body string, headers ...string) (status int, reply string) {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, alias+path, strings.NewReader(body))
	if err != nil {
		a.t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	client := proxied(a.Gateway)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		a.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		a.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// answer settles the next hold, and returns all that its approver was shown.
func (a *agent) answer(approve bool) string {
	a.t.Helper()
	hold := a.AwaitHold()
	body, err := a.Holds.Body(a.t.Context(), hold.ID)
	if err != nil {
		a.t.Fatal(err)
	}
	a.Settle(hold, approve, "as I said")
	return fmt.Sprintf("%+v\n%s", hold.Card, body)
}

func deployment(name, container string) string {
	return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%q},"spec":{"selector":{"matchLabels":{"app":"a"}},
		"template":{"metadata":{"labels":{"app":"a"}},"spec":{"containers":[{"name":"main",%s}]}}}}`, name, container)
}

func (a *agent) deployments() string { return "/apis/apps/v1/namespaces/" + a.ns.Name + "/deployments" }
