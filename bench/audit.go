package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// auditRecords is set by a flag. Ten million take about 3 GB of the temporary folder.
var auditRecords = 1_000_000

// benchAudit times the command and the console over a large log, whose oldest record is unlike all the others.
func benchAudit(ctx context.Context, b *bench) error {
	state, err := b.tempDir(nil)
	if err != nil {
		return err
	}
	b.settings = fmt.Sprintf("state_dir = %q", state)
	path := filepath.Join(state, "wirelatch.hcl")
	if err := os.WriteFile(path, []byte("gateway {\n"+b.settings+"\n}\n"), 0o600); err != nil {
		return err
	}
	oldest, err := writeAuditLog(ctx, filepath.Join(state, "audit"))
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("%s, %d records", b.heading, auditRecords), "time")

	command := func(args string) func() (string, error) {
		return func() (string, error) {
			output, err := exec.CommandContext(ctx, b.binary, append(strings.Fields(args), "-c", path)...).CombinedOutput()
			return string(output), err
		}
	}
	const none, many = "No record matches", "Older records match"
	if err := timeAnswer("the first search, which builds the index", 1, none, command("audit search absent")); err != nil {
		return err
	}
	for _, search := range [][2]string{
		{"--agent agent-7", many}, {"--agent rare", oldest}, {"--endpoint rare", oldest}, {"--verdict hold", oldest}, {"--rule rare", oldest},
		{"--verb purge", oldest}, {"--target /rare/1", oldest}, {"--hold rare", oldest}, {"--id " + oldest, oldest}, {"--until 2001-01-01", none},
		{"needle", oldest}, {"orders", many}, {"47110815471", none}, {"orders tickets", none}, {"--agent agent-7 --rule rule-8 1", none},
	} {
		if err := timeAnswer("search "+search[0], b.rounds, search[1], command("audit search "+search[0])); err != nil {
			return err
		}
	}
	if err := timeAnswer("verify", 1, "is intact", command("audit verify")); err != nil {
		return err
	}

	_, err = b.startGateway(ctx, "", nil)
	if err != nil {
		return err
	}
	link, err := command("console link")()
	if err != nil {
		return fmt.Errorf("%w: %s", err, link)
	}
	return timeActivityPages(ctx, b.rounds, strings.TrimSpace(link))
}

func timeActivityPages(ctx context.Context, rounds int, link string) error {
	address, ticket, _ := strings.Cut(link, "#")
	origin := strings.Join(strings.Split(address, "/")[:3], "/")
	var login struct{ Session string }
	ask := func(method, path, form string) (string, error) {
		request, err := http.NewRequestWithContext(ctx, method, origin+path, strings.NewReader(form))
		if err != nil {
			return "", err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Wirelatch-Session", login.Session)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && strings.Contains(string(body), "reads at most") {
			err = errors.New("the page did not cover the whole log")
		}
		return string(body), err
	}
	reply, err := ask(http.MethodPost, "/do/login/link", "ticket="+ticket)
	if err := errors.Join(err, json.Unmarshal([]byte(reply), &login)); err != nil {
		return err
	}
	for _, page := range [][2]string{
		{"", "Older"}, {"?agent=rare", "needle"}, {"?show=deny&within=24h", "Older"}, {"?q=needle", "/rare/1"},
		{"?q=orders", "Older"}, {"?q=1", "Older"}, {"?q=47110815471", "Nothing matches"},
	} {
		view := func() (string, error) { return ask(http.MethodGet, "/view/activity"+page[0], "") }
		if err := timeAnswer("console /activity"+page[0], rounds, page[1], view); err != nil {
			return err
		}
	}
	return nil
}

// timeAnswer prints the median time that ask takes, and checks what it says.
func timeAnswer(name string, rounds int, want string, ask func() (string, error)) error {
	var times []float64
	for range rounds {
		start := time.Now()
		answer, err := ask()
		times = append(times, float64(time.Since(start)))
		if err != nil || !strings.Contains(answer, want) {
			return errors.Join(err, fmt.Errorf("%s: no %q in %.500q", name, want, answer))
		}
	}
	printRow([]string{name, time.Duration(median(times)).Round(time.Millisecond).String()})
	return nil
}

// writeAuditLog writes statements and requests that each have a value of their
// own, with their outcomes, and returns the id of the first.
func writeAuditLog(ctx context.Context, dir string) (oldest string, err error) {
	log, err := audit.Open(dir, audit.Options{AgentBytesPerSecond: math.MaxInt64})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // a repeatable log
	for i := range auditRecords / 2 {
		who := random.IntN(20)
		action := &policy.Action{Agent: fmt.Sprint("agent-", who), Endpoint: "shop"}
		decision := policy.Decision{Verdict: policy.Allow, Rule: &policy.Rule{Name: fmt.Sprint("rule-", who), Verdict: policy.Allow}}
		entry := &audit.Entry{Action: action, Protocol: "postgres", Client: fmt.Sprint("10.0.0.7:", 40000+who), TokenID: "k3m6x2abq7w4e5rt"} //nolint:gosec // an id, not a token
		effect := policy.Effect{Verb: "select", Target: web.Paths.Target("public.orders")}
		switch {
		case i == 0:
			action.Agent, action.Endpoint, action.Text, entry.HoldID = "rare", "rare", "the needle", "rare"
			decision.Verdict, decision.Rule.Name, effect = policy.Hold, "rare", policy.Effect{Verb: "purge", Target: web.Paths.Target("rare", "1")}
		case i%4 == 0:
			effect = policy.Effect{Verb: "get", Target: web.Paths.Target("tickets", fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()))}
			action.Endpoint, action.Text, entry.Protocol = "api", "GET "+effect.Target.String(), "http"
		case i%100 == 1:
			decision.Verdict = policy.Deny
			fallthrough
		default:
			action.Text = fmt.Sprintf("SELECT id, total, status FROM orders WHERE customer = %d LIMIT 20", random.IntN(10_000_000))
		}
		action.Effects = []policy.Effect{effect}
		decision.Effect = &action.Effects[0]
		entry.Decision = decision
		id, err := log.Decided(ctx, entry)
		if err != nil {
			return "", err
		}
		log.Finished(id, audit.Outcome{Duration: time.Millisecond, Rows: 20, Status: "SELECT 20"})
		if i == 0 {
			oldest = string(id)
		}
	}
	return oldest, nil
}
