package policydiff_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/policydiff"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

const base = `agent "coder" {}
endpoint "http" "api" { hosts = ["a.example.com"] }
hold "posts" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  targets   = ["/issues"]
}
`

func TestARevisionAgainstAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	git := func(args ...string) error { return exec.CommandContext(t.Context(), "git", args...).Run() }
	must(os.WriteFile("p.hcl", []byte(base), 0o600), git("init"), git("add", "."),
		git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Begin"),
		os.WriteFile("p.hcl", []byte(strings.NewReplacer("hold", "allow", "a.example", "b.example").Replace(base)), 0o600))
	before, err := policydiff.Load(t.Context(), "HEAD", "p.hcl")
	after, errToo := policydiff.Load(t.Context(), "p.hcl", "")
	must(err, errToo)

	log, err := audit.Open("log", audit.Options{})
	must(err)
	action := &policy.Action{Agent: "coder", Endpoint: "api", Effects: []policy.Effect{{Verb: "post", Target: web.Paths.Target("issues")}}}
	_, err = log.Decided(t.Context(), &audit.Entry{Action: action, Decision: before.Policy.Decide(action), HoldID: "h"})
	must(err, log.Close())

	report := policydiff.Compare(before, after)
	report.Traffic, err = policydiff.Replay(before, after, "log")
	must(err)
	for _, want := range []string{
		"### Widenings (2)\n\n    coder on api: hold -> allow, as in post /issues", `hosts: ["a.example.com"] -> ["b.example.com"]`,
		`hold -> allow by allow "posts": 1,`, "holds per day: 1.0 -> 0.0",
	} {
		if got := report.Markdown(); !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	if got := policydiff.Compare(before, before).Text(); got != "Nothing changes.\n" {
		t.Error(got)
	}
	must(os.WriteFile("HEAD", []byte(base), 0o600))
	for name, want := range map[string]string{"HEAD": "both a path and", "--all": "is no file"} {
		if _, err := policydiff.Load(t.Context(), name, "p.hcl"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
