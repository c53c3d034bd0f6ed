package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/testnet"
)

const (
	clawName      = "Claw Patrol"
	clawDashboard = "127.0.0.1:8080"

	// It knows a protocol by its usual port, and dials the address that the client did.
	// So clawTarget, from a range for documentation, has the servers at those ports.
	clawTarget = "198.51.100.1"
	clawRoutes = `ip route add local $1 dev lo src 127.0.0.1
nft "add table ip claw; add chain ip claw out { type nat hook output priority -100; }"
nft add rule ip claw out tcp dport 5432 redirect to :$2
nft add rule ip claw out tcp dport 443 redirect to :$3`

	clawConfig = `schema_version = 1
gateway {
  state_dir        = "state"
  dashboard_listen = "` + clawDashboard + `"
  telemetry        = false
  wireguard {
    subnet_cidr = "10.55.0.0/24"
    listen_port = 51821
    endpoint    = "` + testnet.Host4 + `:51821"
  }
}
endpoint "postgres" "db" {
  host    = "` + clawTarget + `:5432"
  sslmode = "disable"
}
endpoint "https" "api" { hosts = ["` + tunnelAPIName + `"] }
credential "postgres_credential" "db" {
  endpoint = postgres.db
  user     = "app"
}
credential "bearer_token" "api" { endpoint = https.api }
profile "default" { credentials = [postgres_credential.db, bearer_token.api] }
`
)

// clawRules has ten rules for each endpoint. It allows what no rule matches.
func clawRules() string {
	var text strings.Builder
	for i, name := range strings.Fields("api_keys ledger billing vault admin hooks exports payroll sessions tokens") {
		const rule = "rule \"%s%d\" {\n endpoint = %s\n condition = %q\n verdict = \"deny\"\n}\n"
		fmt.Fprintf(&text, rule, "sql", i, "postgres.db", "'"+name+"' in sql.tables")
		fmt.Fprintf(&text, rule, "http", i, "https.api", "http.path.startsWith('/"+name+"')")
	}
	return text.String()
}

// startClaw needs a network with no way out: Claw Patrol fetches a list of models
// when it starts, and no setting stops that. It returns a machine that has joined it.
func (b *bench) startClaw(ctx context.Context, s site) (remoteWay, error) {
	if !testnet.Inside() {
		return remoteWay{}, errors.New("not in a network of its own")
	}
	dir, err := b.tempDir(map[string]string{"gateway.hcl": clawConfig + clawRules(), "api.pem": s.api.Authority})
	if err != nil {
		return remoteWay{}, err
	}
	_, apiPort, _ := strings.Cut(s.api.Address, ":")
	if _, err := here(ctx, clawRoutes, clawTarget, fmt.Sprint(s.db.Port), apiPort); err != nil {
		return remoteWay{}, err
	}
	command := exec.CommandContext(ctx, b.clawPatrol, "gateway", "gateway.hcl")
	command.Dir, command.Env = dir, []string{"HOME=" + dir, "DO_NOT_TRACK=1", "SSL_CERT_FILE=api.pem",
		"CLAWPATROL_SECRET_DB=" + benchPassword, "CLAWPATROL_SECRET_API=" + benchToken}
	p, err := b.startProcess(command, filepath.Join(dir, "log"), clawDashboard)
	if err != nil {
		return remoteWay{}, err
	}
	config, authority, err := joinClaw(ctx)
	if err != nil {
		return remoteWay{}, err
	}
	// Its hooks would rewrite resolv.conf, and the client needs no names.
	config = regexp.MustCompile(`(?m)^Post(Up|Down) .*$`).ReplaceAllString(config, "")
	config = strings.Replace(config, "0.0.0.0/0, ::/0", clawTarget+"/32", 1)
	at, err := b.startMachine(ctx, config, s.wireguardGo)
	return remoteWay{
		databaseWay{clawName, "postgres://app:placeholder@" + clawTarget + "/bench?sslmode=disable", p.pid}, at,
		errand{Base: "https://" + tunnelAPIName, Dial: clawTarget + ":443", Roots: filepath.Join(dir, "ca.pem"), Token: "placeholder"},
	}, errors.Join(err, writeFiles(dir, map[string]string{"ca.pem": authority}))
}

// joinClaw does what an operator does on a new dashboard: sets its password, and approves a device.
func joinClaw(ctx context.Context) (wireguardConfig, authority string, err error) {
	jar, _ := cookiejar.New(nil) // never fails
	client := http.Client{Jar: jar, Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	read := func(response *http.Response, failure error) (body []byte) {
		if failure == nil {
			defer response.Body.Close()
			if body, failure = io.ReadAll(response.Body); response.StatusCode >= http.StatusBadRequest {
				failure = fmt.Errorf("%s: %s: %.200s", response.Request.URL.Path, response.Status, body)
			}
		}
		err = errors.Join(err, failure)
		return body
	}
	const base = "http://" + clawDashboard
	send := func(path string, form url.Values) []byte { return read(client.PostForm(base+path, form)) } //nolint:bodyclose // read does
	var device struct {
		Secret string `json:"device_code"`
		Code   string `json:"user_code"`
		Config string `json:"auth_key"`
	}
	decode := func(body []byte) { err = errors.Join(err, json.Unmarshal(body, &device)) }
	password := rand.Text()
	send("/__login", url.Values{"password": {password}, "confirm": {password}})
	decode(send("/api/onboard/start?hostname=bench", nil))
	send("/api/onboard/approve?profile=default&code="+device.Code, nil)
	for end := time.Now().Add(patience); err == nil && device.Config == ""; time.Sleep(50 * time.Millisecond) {
		answer := send("/api/onboard/poll?device_code="+device.Secret, nil)
		if decode(answer); time.Now().After(end) || ctx.Err() != nil {
			err = fmt.Errorf("the device was not let in: %s", answer)
		}
	}
	authority = string(read(client.Get(base + "/ca.crt"))) //nolint:bodyclose // read does
	return device.Config, authority, err
}
