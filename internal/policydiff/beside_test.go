package policydiff_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/policydiff"
	"github.com/wirelatch/wirelatch/policy"
)

const shop = `agent "coder" {}
credential "password" "shop" {
  user   = "app"
  secret = env("PASSWORD")
}
endpoint "postgres" "shop" {
  address    = "db.test"
  credential = credential.shop
  ca_file    = "../ca.pem"
}
hold "deletes" {
  endpoints = [endpoint.shop]
  verbs     = ["delete"]
  require   = sql.has_where
}
`

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(path, text string) error { return os.WriteFile(path, []byte(text), 0o600) }

func TestFilesBesideThePolicyAreCompared(t *testing.T) {
	t.Chdir(t.TempDir())
	git := func(args ...string) error { return exec.CommandContext(t.Context(), "git", args...).Run() }
	compare := func() string {
		before, err := policydiff.Load(t.Context(), "HEAD", "policy")
		after, errToo := policydiff.Load(t.Context(), "policy", "")
		check(t, err, errToo)
		return policydiff.Compare(before, after).Text()
	}
	check(t, os.Mkdir("policy", 0o700), write("policy/p.hcl", shop), write("ca.pem", "ours\n"), write("policy/shop.catalog.jsonl", "{}\n"),
		git("init"), git("add", "."), git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Begin"),
		write("ca.pem", "ours\r\n"))
	if got := compare(); got != "Nothing changes.\n" {
		t.Error(got)
	}
	check(t, write("ca.pem", "theirs\n"), os.Remove("policy/shop.catalog.jsonl"))
	const want = `Widenings (1)
    endpoint "postgres" "shop": the content of its ca_file differs

Other changes (1)
    the snapshot of endpoint shop differs, and with it what tests see through
`
	if got := compare(); got != want {
		t.Error(got)
	}
}

func TestReplaySettlesConditionsOnSQL(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, write("old.hcl", shop), write("new.hcl", strings.Replace(shop, "sql.has_where", `sql.kind == "delete"`, 1)))
	before, err := policydiff.Load(t.Context(), "old.hcl", "")
	after, errToo := policydiff.Load(t.Context(), "new.hcl", "")
	check(t, err, errToo)
	effect, err := before.Endpoints["shop"].Effect("delete", "public.orders")
	log, errToo := audit.Open("log", audit.Options{})
	check(t, err, errToo)
	for _, text := range []string{`DELETE FROM orders WHERE id = $1 -- ,"kind":"outcome"`, "DELETE FROM orders WHERE id = 1; DELETE FROM orders", "EXECUTE p"} {
		action := &policy.Action{Agent: "coder", Endpoint: "shop", Text: text, Effects: []policy.Effect{effect}}
		_, err = log.Decided(t.Context(), &audit.Entry{Action: action, Protocol: "postgres", Decision: policy.Decision{Effect: &effect}})
		check(t, err)
	}
	check(t, log.Close())
	lines, err := policydiff.Replay(before, after, "log")
	for _, want := range []string{`deny -> hold by hold "deletes": 1,`, "holds per day: 1.0 -> 2.0", "actions: 3, of which 1 are left out"} {
		if got := strings.Join(lines, "\n"); err != nil || !strings.Contains(got, want) {
			t.Errorf("no %q (%v) in\n%s", want, err, got)
		}
	}
}

func TestWhatNoVerdictShowsStillWidens(t *testing.T) {
	t.Chdir(t.TempDir())
	const before = shop + `gateway {
}
approver "webhook" "desk" {
  url    = "https://desk.test"
  secret = env("SECRET")
}
allow "granted" {
  endpoints = [endpoint.shop]
  verbs     = ["update"]
  granted   = true
}
`
	for anchor, added := range map[string]string{
		"gateway {":        `wireguard { advertise = "gateway.test" }`,
		"granted   = true": "approvers = [approver.desk]",
	} {
		check(t, write("old.hcl", before), write("new.hcl", strings.Replace(before, anchor, anchor+"\n"+added, 1)))
		old, err := policydiff.Load(t.Context(), "old.hcl", "")
		now, errToo := policydiff.Load(t.Context(), "new.hcl", "")
		check(t, err, errToo)
		if report := policydiff.Compare(old, now); len(report.Widenings) != 1 {
			t.Errorf("with %s:\n%s", added, report.Text())
		}
	}
}
