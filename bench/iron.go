package main

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
)

const (
	ironName        = "iron-proxy"
	ironPlaceholder = "bench-placeholder-0123456789abcd" // as a token and as a password

	// Everything listens on loopback. Its default refuses to dial loopback, where the servers are.
	ironSettings = `
dns: {enabled: false}
proxy:
  tunnel_listen: %q
  http_listen: %q
  https_listen: %q
  upstream_deny_cidrs: [169.254.0.0/16, "fc00::/7"]
metrics: {listen: %q}
tls: {ca_cert: ca.crt, ca_key: ca.key}
log: {level: info}
`
	// Ten rules, as in https.hcl, but it has only rules that allow.
	ironHTTPS = `
transforms:
  - name: allowlist
    config:
      rules:
        - {host: localhost, methods: [CONNECT]}
        - {host: localhost, methods: [GET, HEAD], paths: ["/files/*"]}
        - {host: localhost, methods: [GET], paths: ["/issues", "/issues/*"]}
        - {host: localhost, methods: [POST], paths: ["/issues/*/comments"]}
        - {host: localhost, methods: [POST], paths: ["/issues"]}
        - {host: localhost, methods: [PATCH], paths: ["/issues/*"]}
        - {host: localhost, methods: [GET], paths: ["/billing/*"]}
        - {host: localhost, methods: [GET], paths: ["/hooks/*"]}
        - {host: localhost, methods: [GET], paths: ["/users/*"]}
        - {host: localhost, methods: [GET], paths: ["/search"]}
  - name: secrets
    config:
      secrets:
        - source: {type: env, var: SECRET}
          replace: {proxy_value: ` + ironPlaceholder + `, match_headers: [Authorization]}
          rules: [{host: localhost}]
`
	// Its policy for Postgres is a role, which it parses statements to keep the client in.
	ironPostgres = `
postgres:
  listen: %q
  client: {user: bench, password_env: PLACEHOLDER}
  upstreams:
    - {database: bench, role: app, dsn: {type: env, var: SECRET}}
`
)

// An iron is a running iron-proxy.
type iron struct {
	process
	dir   string
	proxy *url.URL
}

// startIron serves config, which finds the real secret in $SECRET. Nothing else of
// our environment reaches it, so it has no control plane, exporter or proxy to call.
func (b *bench) startIron(ctx context.Context, config, secret, upstreamCA string, listeners ...string) (*iron, error) {
	own, err := freeAddresses(4)
	if err != nil {
		return nil, err
	}
	config = fmt.Sprintf(ironSettings, own[0], own[1], own[2], own[3]) + config
	dir, err := b.tempDir(map[string]string{"proxy.yaml": config, "upstream.pem": upstreamCA})
	if err != nil {
		return nil, err
	}
	if err := runProgram(ctx, nil, dir, b.ironProxy, "generate-ca", "-alg", "ed25519"); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, b.ironProxy, "-config", "proxy.yaml")
	command.Dir, command.Env = dir, []string{"SECRET=" + secret, "PLACEHOLDER=" + ironPlaceholder, "SSL_CERT_FILE=upstream.pem"}
	p, err := b.startProcess(command, filepath.Join(dir, "log"), append(listeners, own[0])...)
	return &iron{process: p, dir: dir, proxy: &url.URL{Scheme: "http", Host: own[0]}}, err
}

func (b *bench) ironToAPI(ctx context.Context, server runningAPI) (httpWay, error) {
	i, err := b.startIron(ctx, ironHTTPS, benchToken, server.Authority)
	if err != nil {
		return httpWay{}, err
	}
	roots, err := readRoots(filepath.Join(i.dir, "ca.crt"))
	return httpWay{name: ironName, base: server.base(), proxy: i.proxy, roots: roots, token: ironPlaceholder}, err
}

func (b *bench) ironToDatabase(ctx context.Context, db database) (databaseWay, error) {
	listener, err := freeAddresses(1)
	if err != nil {
		return databaseWay{}, err
	}
	i, err := b.startIron(ctx, fmt.Sprintf(ironPostgres, listener[0]), db.direct.url, "", listener...)
	if err != nil {
		return databaseWay{}, err
	}
	return databaseWay{ironName, fmt.Sprintf("postgres://bench:%s@%s/bench?sslmode=disable", ironPlaceholder, listener[0]), i.pid}, nil
}
