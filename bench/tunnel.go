package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testnet"
)

const tunnelPolicy = `
credential "token" "api" { secret = file("token") }
endpoint "http" "api" {
  hosts      = [%q]
  ca_file    = "api.pem"
  credential = credential.api
}
allow "downloads" {
  endpoints = [endpoint.api]
  verbs     = ["@read"]
}
`

const tunnelAPIName = "api.test"

// A place is where a client runs: beside the servers, or behind the tunnel.
type place func(ctx context.Context, script string, args ...string) (string, error)

func here(ctx context.Context, script string, args ...string) (string, error) {
	return outputOf(exec.CommandContext(ctx, "bash", append([]string{"-ec", script, "bash"}, args...)...))
}

// benchTunnel sets a client on the servers' own loopback against one that is a
// veth pair and wg-quick away. Without a kernel module, wg-quick runs wireguard-go:
// the system's, and the one that this module pins, which has offloads.
func benchTunnel(ctx context.Context, b *bench) error {
	if !testnet.Inside() {
		return testnet.Rerun(ctx, append(os.Args[1:], "-suite", "^tunnel$")...)
	}
	dir, err := b.tempDir(nil)
	if err != nil {
		return err
	}
	pinned := filepath.Join(dir, "wireguard-go")
	_, err = outputOf(exec.CommandContext(ctx, "go", "build", "-o", pinned, "golang.zx2c4.com/wireguard"))
	if err := errors.Join(err, testnet.Prepare(dir, []string{"db.test", tunnelAPIName}, nil)); err != nil {
		return err
	}
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	upstream, err := b.startAPI(ctx, api{Name: "files"})
	if err != nil {
		return err
	}
	apiHost := strings.Replace(upstream.Address, "localhost", tunnelAPIName, 1)
	b.settings = fmt.Sprintf("wireguard {\n advertise = %q\n}", testnet.Host4)
	policy := strings.Replace(postgresPolicy, "  database ", "  sslmode = \"disable\"\n  database ", 1) + tunnelPolicy
	g, err := b.startGateway(ctx, fmt.Sprintf(policy, fmt.Sprint("db.test:", db.Port), apiHost),
		map[string]string{"password": benchPassword, "token": benchToken, "api.pem": upstream.Authority})
	if err != nil {
		return err
	}
	program, err := scratchpg.Program("pgbench")
	if err != nil {
		return err
	}

	selects := func(name string, at place, load pgbenchLoad) route {
		way := databaseWay{name: name, url: strings.Replace(db.direct.url, "127.0.0.1", "db.test", 1)}
		return b.pgbenchRoute(load, way, func(ctx context.Context, args ...string) (string, error) {
			return at(ctx, program+` "$@"`, args...)
		})
	}
	downloads := func(name string, at place, ca, token string) route {
		const files, size = 4, 64
		script := fmt.Sprintf("curl -sSf --http1.1 --noproxy '*' --cacert %s -H 'Authorization: Bearer %s'%s", ca, token,
			strings.Repeat(fmt.Sprintf(" -o /dev/null 'https://%s%s'", apiHost, file(size*mebibyte).path), files))
		return route{name, func(ctx context.Context) (float64, error) {
			rate, err := b.repeat(ctx, func(ctx context.Context) error {
				_, err := at(ctx, script)
				return err
			})
			return rate * files * size, err
		}}
	}
	for _, client := range []struct{ name, program string }{{"pinned", pinned}, {"system", "wireguard-go"}} {
		machine, err := b.startPeer(ctx, g, filepath.Join(dir, client.name), client.program)
		if err != nil {
			return err
		}
		defer machine.Close()
		for _, load := range []pgbenchLoad{{"select-only", "simple", 1}, {"select-only", "simple", 8}} {
			if err := b.compare(ctx, fmt.Sprintf("%s, %s (tps)", load, client.name), selects("direct", here, load), selects("tunnel", machine.Run, load)); err != nil {
				return err
			}
		}
		err = b.compare(ctx, fmt.Sprintf("64 MiB download, %s (MiB/s)", client.name),
			downloads("direct", here, filepath.Join(g.dir, "api.pem"), benchToken), downloads("tunnel", machine.Run, g.env["SSL_CERT_FILE"], g.env["API_TOKEN"]))
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) startPeer(ctx context.Context, g *gateway, dir, wireguardGo string) (*testnet.Machine, error) {
	config, err := outputOf(exec.CommandContext(ctx, b.binary, "peer", "add", "bench", "-c", g.config))
	if err := errors.Join(err, writeFiles(dir, map[string]string{"wirelatch.conf": config})); err != nil {
		return nil, err
	}
	machine, err := testnet.NewMachine(dir, 1500)
	if err != nil {
		return nil, err
	}
	if _, err := machine.Run(ctx, `WG_QUICK_USERSPACE_IMPLEMENTATION=$1 wg-quick up ./wirelatch.conf`, wireguardGo); err != nil {
		machine.Close()
		return nil, err
	}
	return machine, nil
}
