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

// A place is where a client runs: beside the servers, or behind the tunnel.
type place func(ctx context.Context, script string) (string, error)

func here(ctx context.Context, script string) (string, error) {
	output, err := exec.CommandContext(ctx, "bash", "-ec", script).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return string(output), err
}

// benchTunnel sets a client on the servers' own loopback against one that is a
// veth pair and wg-quick away. Without a kernel module, wg-quick runs wireguard-go:
// the system's, and the one that this module pins, which has offloads.
func benchTunnel(ctx context.Context, b *bench) error {
	if !testnet.Inside() {
		return testnet.Rerun(ctx, append(os.Args[1:], "-suite", "^tunnel$")...)
	}
	dir, err := os.MkdirTemp("", "wirelatch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	const apiName = "example.com" // httptest's certificate has it
	pinned := filepath.Join(dir, "wireguard-go")
	_, err = here(ctx, "go build -o "+pinned+" golang.zx2c4.com/wireguard")
	if err := errors.Join(err, testnet.Prepare(dir, []string{"db.test", apiName}, nil)); err != nil {
		return err
	}
	server, direct, err := startBenchDatabase(ctx)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // it only tidies up
	upstream, err := api{Name: "files"}.start(ctx)
	if err != nil {
		return err
	}
	defer upstream.stop()
	apiHost := strings.Replace(upstream.Address, "127.0.0.1", apiName, 1)
	b.settings = fmt.Sprintf("wireguard {\n advertise = %q\n}", testnet.Host4)
	policy := strings.Replace(postgresPolicy, "  database ", "  sslmode = \"disable\"\n  database ", 1) + tunnelPolicy
	g, err := b.startGateway(ctx, fmt.Sprintf(policy, fmt.Sprint("db.test:", server.Port), apiHost),
		map[string]string{"password": benchPassword, "token": benchToken, "api.pem": upstream.Certificate})
	if err != nil {
		return err
	}
	defer g.stop()
	program, err := scratchpg.Program("pgbench")
	if err != nil {
		return err
	}

	selects := func(name string, at place, clients int) route {
		return route{name, func(ctx context.Context) (float64, error) {
			output, err := at(ctx, fmt.Sprintf("%s --no-vacuum --select-only --client=%d --time=%.0f '%s'",
				program, clients, max(1, b.duration.Seconds()), strings.Replace(direct, "127.0.0.1", "db.test", 1)))
			if err != nil {
				return 0, err
			}
			return rateIn([]byte(output))
		}}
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
		there := func(ctx context.Context, script string) (string, error) { return machine.Run(ctx, script) }
		for _, clients := range []int{1, 8} {
			work := fmt.Sprintf("select-only, %d clients, %s (tps)", clients, client.name)
			if err := b.compare(ctx, work, selects("direct", here, clients), selects("tunnel", there, clients)); err != nil {
				return err
			}
		}
		err = b.compare(ctx, fmt.Sprintf("64 MiB download, %s (MiB/s)", client.name),
			downloads("direct", here, filepath.Join(g.dir, "api.pem"), benchToken), downloads("tunnel", there, g.env["SSL_CERT_FILE"], g.env["API_TOKEN"]))
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) startPeer(ctx context.Context, g *gateway, dir, wireguardGo string) (*testnet.Machine, error) {
	config, err := exec.CommandContext(ctx, b.binary, "peer", "add", "bench", "-c", filepath.Join(g.dir, "wirelatch.hcl")).Output()
	if err := errors.Join(err, os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "wirelatch.conf"), config, 0o600)); err != nil {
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
