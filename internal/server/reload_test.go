package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	reloadBase = `agent "coder" {}
credential "password" "db" {
  user   = "app"
  secret = file("password")
}
endpoint "postgres" "db" {
  address    = "127.0.0.1"
  credential = credential.db
}
allow "reads" {
  endpoints = [endpoint.db]
  verbs     = ["@read"]
}
`
	reloadDeny = `deny "cards" {
  endpoints = [endpoint.db]
  targets   = ["public.cards"]
}
`
)

// followed is a server without listeners, whose clock jumps whenever all is idle.
type followed struct {
	*Server
	t   *testing.T
	dir string
}

func withFollowed(t *testing.T, hcl string, test func(*testing.T, followed)) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		f := followed{&Server{path: filepath.Join(dir, "wirelatch.hcl")}, t, dir}
		f.write("password", "first password")
		f.write("wirelatch.hcl", hcl)
		f.loaded = []config.File{{Path: f.path, Text: hcl}}
		cfg, err := config.Parse(f.loaded)
		f.must(err)
		parts := gateway.Parts{Log: slog.New(slog.DiscardHandler)}
		f.must(f.openState(t.Context(), cfg.Gateway, &parts))
		f.Gate, err = gateway.New(t.Context(), cfg, parts)
		f.must(err)
		go f.follow(t.Context())
		t.Cleanup(func() {
			synctest.Wait()
			f.must(f.close())
		})
		time.Sleep(pollInterval / 2) // so that no write ties with a poll
		test(t, f)
	})
}

func (f followed) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f followed) write(name, text string) {
	f.t.Helper()
	f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

// after checks the rules in force and the events so far, once delay has passed.
func (f followed) after(delay time.Duration, wantRules int, wantEvents string) (lastDetail string) {
	f.t.Helper()
	time.Sleep(delay)
	var events []string
	for record, err := range audit.Read(f.Gate.Config().Gateway.AuditDir()) {
		f.must(err)
		events, lastDetail = append(events, record.Event), record.Detail
	}
	if rules, events := len(f.Gate.Config().Rules), strings.Join(events, " "); rules != wantRules || events != wantEvents {
		f.t.Fatalf("%d rules after %q, want %d after %q", rules, events, wantRules, wantEvents)
	}
	return lastDetail
}

func TestAChangeIsReloadedOnce(t *testing.T) {
	withFollowed(t, reloadBase, func(_ *testing.T, f followed) {
		f.write("wirelatch.hcl", reloadBase)
		f.after(3*time.Second, 1, "")
		f.write("wirelatch.hcl", reloadBase+reloadDeny)
		f.after(400*time.Millisecond, 2, "reload")
		f.after(5*time.Second, 2, "reload")
	})
}

func TestABrokenChangeIsReportedOnceAndTheOldStays(t *testing.T) {
	withFollowed(t, reloadBase, func(t *testing.T, f followed) {
		f.write("wirelatch.hcl", reloadBase+strings.Replace(reloadDeny, "public.", "", 1))
		if detail := f.after(5*time.Second, 1, "reload-failed"); !strings.Contains(detail, "wirelatch.hcl:16: ") {
			t.Errorf("the report lacks the place: %s", detail)
		}
		f.must(os.Remove(f.path))
		f.after(5*time.Second, 1, "reload-failed reload-failed")
		f.write("wirelatch.hcl", reloadBase+reloadDeny)
		f.after(400*time.Millisecond, 2, "reload-failed reload-failed reload")
	})
}

func TestAChangeWaitsForItsSecret(t *testing.T) {
	withFollowed(t, reloadBase, func(_ *testing.T, f followed) {
		f.write("wirelatch.hcl", strings.Replace(reloadBase, `file("password")`, `file("new")`, 1)+reloadDeny)
		f.after(5*time.Second, 1, "reload-failed")
		f.write("new", "second password")
		f.after(time.Second, 2, "reload-failed reload")
	})
}

func TestAHalfWrittenFileIsNotPutInForce(t *testing.T) {
	withFollowed(t, reloadBase+reloadDeny, func(_ *testing.T, f followed) {
		for _, part := range []string{"", reloadBase, reloadBase + reloadDeny} {
			f.write("wirelatch.hcl", part)
			f.after(1800*time.Millisecond, 2, "")
		}
		f.must(os.Rename(f.path, f.path+"~"))
		f.after(pollInterval, 2, "")
		f.write("wirelatch.hcl", reloadBase)
		f.after(2200*time.Millisecond, 1, "reload") // it was meant after all
	})
}

func TestAStreamEndsSoonAfterItsTokenExpires(t *testing.T) {
	withFollowed(t, reloadBase, func(t *testing.T, f followed) {
		expires := time.Now().Add(3 * time.Second)
		request := &gateway.Request{Identity: &gateway.Identity{Agent: "coder", Expires: expires}, Endpoint: f.Gate.Config().Endpoints["db"]}
		permit, refusal := f.Gate.Admit(t.Context(), request)
		if refusal != nil {
			t.Fatal(refusal)
		}
		ended := make(chan time.Time, 1)
		permit.Watch(request, nil, func(error) { ended <- time.Now() })
		select {
		case at := <-ended:
			if at.Before(expires) {
				t.Errorf("it ended %v early", expires.Sub(at))
			}
		case <-time.After(4 * time.Second):
			t.Error("it outlived its token by a second")
		}
	})
}
