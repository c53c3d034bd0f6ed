package replicas_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/processtest"
)

func TestRotation(t *testing.T) {
	for name, settings := range map[string]string{"one gateway": "", "replicas": shared} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, "", "")
			a := f.machine(settings)
			b := a
			if serve(a); settings != "" {
				b = f.machine(shared)
				serve(b)
			}
			old := a.login()
			a.Operate("grant", "coder", "--endpoint", "db", "--verb", "update", "--target", "public.orders", "--ttl", "1h")
			open := b.connect(old)

			f.Has(a.Operate("keys", "rotate", "--overlap", "1h"), "work until")
			during := a.login()
			f.Soon("SELECT 1", b.reads(during))
			f.Has(processtest.Send(f.Context(), open, raise), "UPDATE 1")
			f.Has(b.ask(old, raise), "UPDATE 1")

			f.Has(a.Operate("keys", "rotate", "--now"), "stopped working")
			_, err := open.ReceiveMessage(t.Context())
			f.Has(fmt.Sprint(err), "has been replaced")
			fresh := b.login()
			f.Has(b.reads(fresh)(), "SELECT 1")
			f.Has(b.reads(processtest.Login{Token: during.Token, CAFile: fresh.CAFile})(), "not one that this gateway issued")
			f.Has(b.reads(processtest.Login{Token: fresh.Token, CAFile: during.CAFile})(), "unknown authority")
			f.Has(b.Operate("grant", "list", "--json"), "[]")
			f.Has(b.Operate("audit", "verify"), "intact")
			b.withState(func(s access.Store) { // a clock that is behind must not let old keys count
				for _, name := range []string{"token.key", "ca.key"} {
					content, err := s.Keys.Load(name, nil)
					if f.Must(err); regexp.MustCompile(`good until 2`).Match(content) {
						t.Errorf("%s has an old key that ends by the clock", name)
					}
				}
			})
		})
	}
}

const tunnel = "\nwireguard {\nlisten = \"127.0.0.1:51820\"\n}" // never bound: only `peer add` reads it

func TestMovingState(t *testing.T) {
	f := newFleet(t, "", "")
	a := f.machine("")
	serve(a)
	kept, revoked := a.login(), a.login()
	a.Operate("token", "revoke", revoked.Token)
	f.Has(a.ask(kept, "INSERT INTO log VALUES (1)"), "INSERT 0 1")
	lost := a.raises(kept)
	id := a.hold()
	a.Operate("backend", "add", "laptop")
	a.Operate("grant", "coder", "--endpoint", "db", "--verb", "update", "--target", "public.log", "--ttl", "1h")

	a.configure(shared)
	f.Has(a.Refuses("state", "move"), "already running")
	a.Gateway.Kill()
	<-lost
	a.configure(tunnel)
	gatewayKey := regexp.MustCompile(`PublicKey *= *\S+`).FindString(a.Operate("peer", "add", "coder", "--name", "devbox"))
	a.configure(shared)
	f.Has(a.Refuses("serve"), "wirelatch state move")
	f.Has(a.Operate("state", "move"), "4 keys")
	if left, _ := filepath.Glob(filepath.Join(a.Dir, "state", "*.key")); left != nil {
		t.Errorf("%v stay in use", left)
	}

	b := f.machine(shared)
	serve(b)
	f.Has(b.reads(revoked)(), "revoked")
	f.Has(b.ask(kept, "UPDATE log SET n = 2"), "UPDATE 1")
	b.Operate("holds", "approve", id)
	f.Has(b.ask(kept, raise), "UPDATE 1")
	f.Has(b.Operate("peer", "list")+b.Operate("backend", "list"), "devbox", "laptop")
	f.Has(f.state.Value(t, "select 'spent ' || sum(actions) from spending"), "spent 1")

	f.Has(gatewayKey, "PublicKey")
	f.Has(f.machine(shared+tunnel).Operate("peer", "add", "coder"), gatewayKey)

	second := f.machine("")
	second.login()
	second.configure(shared)
	f.Has(second.Refuses("state", "move"), "never overwritten")
	second.configure("")
	f.Has(second.Operate("token", "list"), "coder")
}

func TestARefreshTokenIsSpentOnce(t *testing.T) {
	var issued atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			return
		}
		var n int64
		if _, err := fmt.Sscanf(r.FormValue("refresh_token"), "refresh-token-%d", &n); err != nil || !issued.CompareAndSwap(n, n+1) {
			http.Error(w, "it has been spent", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "access-token-%d", "refresh_token": "refresh-token-%[1]d", "token_type": "bearer", "expires_in": 3600}`, n+1)
	}))
	t.Cleanup(service.Close)
	f := newFleet(t, "", oauthEndpoint(t, service.URL))
	a, b := f.machine(""), f.machine(shared)
	serve(a)
	agent := a.login()
	gets := func(m *machine) string { return m.gets(agent, service.URL) }
	f.Has(gets(a), "200")
	a.Gateway.Kill()
	a.configure(shared)
	a.Operate("state", "move")
	serve(a, b)
	other := later(func() string { return gets(b) })
	f.Has(gets(a), "200")
	f.Has(<-other, "200")
	if issued.Load() != 3 {
		t.Errorf("three gateways were issued %d tokens", issued.Load())
	}
}

func oauthEndpoint(t *testing.T, service string) string {
	return "\n" + fmt.Sprintf(`credential "oauth2" "api" {
		token_url = "%s/token"
		client_id = "gateway"
		refresh_token = file(%q)
	}
	endpoint "http" "api" {
		hosts = [%[1]q]
		credential = credential.api
	}
	allow "gets" {
		endpoints = [endpoint.api]
		verbs = ["get"]
	}`, service, gatewaytest.File(t, "refresh-token-0"))
}

func (m *machine) gets(agent processtest.Login, service string) string {
	request, _ := http.NewRequest(http.MethodGet, service+"/orders", nil)
	response, err := (&http.Transport{Proxy: http.ProxyURL(m.ProxyURL(agent)), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return response.Status
}
