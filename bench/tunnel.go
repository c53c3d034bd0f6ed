package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testnet"
)

const tunnelAPIName = "api.test"

// A place is where a client runs: beside the servers, or behind the tunnel.
type place func(ctx context.Context, script string, args ...string) (string, error)

func here(ctx context.Context, script string, args ...string) (string, error) {
	return outputOf(exec.CommandContext(ctx, "bash", append([]string{"-ec", script, "bash"}, args...)...))
}

// A site is the servers, in a network of their own.
type site struct {
	db          database
	api         runningAPI
	wireguardGo string // the one that this module pins, which has offloads
}

func (b *bench) startSite(ctx context.Context) (s site, err error) {
	dir, err := b.tempDir(nil)
	if err != nil {
		return s, err
	}
	s.wireguardGo = filepath.Join(dir, "wireguard-go")
	_, err = outputOf(exec.CommandContext(ctx, "go", "build", "-o", s.wireguardGo, "golang.zx2c4.com/wireguard"))
	if err := errors.Join(err, testnet.Prepare(dir, []string{"db.test", tunnelAPIName}, nil)); err != nil {
		return s, err
	}
	if s.db, err = b.startDatabase(ctx); err != nil {
		return s, err
	}
	s.api, err = b.startAPI(ctx, api{Name: "files"})
	s.api.Address = strings.Replace(s.api.Address, "localhost", tunnelAPIName, 1)
	return s, err
}

// benchTunnel sets a client on the servers' own loopback against one that is a
// veth pair and wg-quick away. Without a kernel module, wg-quick runs wireguard-go:
// first the pinned one, and then for a few rows the system's.
func benchTunnel(ctx context.Context, b *bench) error {
	if !testnet.Inside() {
		return testnet.Rerun(ctx, append(os.Args[1:], "-suite", "^tunnel$")...)
	}
	s, err := b.startSite(ctx)
	if err := errors.Join(err, uncache(b.binary), uncache(b.clawPatrol)); err != nil {
		return err
	}
	b.settings = fmt.Sprintf("wireguard {\n advertise = %q\n}", testnet.Host4)
	// The two policies become one, in which no two rules have the same name.
	policy := fmt.Sprintf(strings.Replace(postgresPolicy, "  database ", "  sslmode = \"disable\"\n  database ", 1), fmt.Sprint("db.test:", s.db.Port)) +
		regexp.MustCompile(`(?m)^(allow|hold|deny) "`).ReplaceAllString(fmt.Sprintf(httpsPolicy, s.api.Address), "${0}api-")
	g, err := b.startGateway(ctx, policy, map[string]string{"password": benchPassword, "token": benchToken, "api.pem": s.api.Authority})
	if err != nil {
		return err
	}
	databaseURL := strings.Replace(s.db.direct.url, "127.0.0.1", "db.test", 1)
	direct := remoteWay{databaseWay{name: "direct", url: databaseURL}, here, errand{Base: s.api.base(), Roots: filepath.Join(g.dir, "api.pem"), Token: benchToken}}
	join := func(wireguardGo string) (remoteWay, error) {
		config, err := outputOf(exec.CommandContext(ctx, b.binary, "peer", "add", "bench", "-c", g.config))
		if err != nil {
			return remoteWay{}, err
		}
		at, err := b.startMachine(ctx, config, wireguardGo)
		return remoteWay{databaseWay{"Wirelatch", databaseURL, g.pid}, at, errand{Base: s.api.base(), Roots: g.env["SSL_CERT_FILE"], Token: g.env["API_TOKEN"]}}, err
	}
	pinned, pinnedErr := join(s.wireguardGo)
	system, err := join("wireguard-go")
	if err := errors.Join(pinnedErr, err); err != nil {
		return err
	}
	ways, selects := []remoteWay{direct, pinned}, pgbenchLoads[:2]
	statements := selects
	if b.clawPatrol != "" {
		claw, err := b.startClaw(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", clawName, err)
		}
		ways, statements = slices.Insert(ways, 1, claw), pgbenchLoads
	}
	if err := b.tunnelMemory(ctx, s.db, ways[1:]); err != nil {
		return err
	}
	b.heading = "tunnel"
	works := []string{copyWork}
	for _, load := range httpsLoads() {
		works = append(works, load.work)
	}
	if err := b.compareRemote(ctx, ways, statements, works); err != nil {
		return err
	}
	bare, err := b.startBareTunnel(ctx, s)
	if err != nil {
		return err
	}
	b.heading = "tunnel, beside WireGuard alone"
	if err := b.compareRemote(ctx, []remoteWay{direct, bare, pinned}, selects, nil); err != nil {
		return err
	}
	b.heading = "tunnel, with the system's wireguard-go"
	return b.compareRemote(ctx, []remoteWay{direct, system}, selects, works[len(works)-1:])
}

func (b *bench) tunnelMemory(ctx context.Context, db database, ways []remoteWay) error {
	if !b.work.MatchString("memory") {
		return nil
	}
	b.heading = "resident memory, with a tunnel (MiB)"
	time.Sleep(b.allRounds()) // for the work of starting to end
	for _, way := range ways {
		err := b.printMemory(ctx, db, way.databaseWay, func(whileOpen func()) error {
			return b.holdRemotely(ctx, way, whileOpen)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compareRemote(ctx context.Context, ways []remoteWay, statements []pgbenchLoad, errands []string) error {
	program, err := scratchpg.Program("pgbench")
	if err != nil {
		return err
	}
	compare := func(work string, routeOf func(remoteWay) route) error {
		var routes []route
		for _, way := range ways {
			routes = append(routes, routeOf(way))
		}
		return b.compare(ctx, work, routes...)
	}
	for _, load := range statements {
		err := compare(load.String()+" (tps)", func(way remoteWay) route {
			return b.pgbenchRoute(load, way.databaseWay, func(ctx context.Context, args ...string) (string, error) {
				return way.at(ctx, program+` "$@"`, args...)
			})
		})
		if err != nil {
			return err
		}
	}
	for _, work := range errands {
		if err := compare(work, func(way remoteWay) route { return b.errandRoute(way, work) }); err != nil {
			return err
		}
	}
	return nil
}

// startMachine brings up a WireGuard client on a new machine, until the suite ends.
func (b *bench) startMachine(ctx context.Context, config, wireguardGo string) (place, error) {
	dir, err := b.tempDir(map[string]string{"wg0.conf": config})
	if err != nil {
		return nil, err
	}
	machine, err := testnet.NewMachine(dir, 1500)
	if err != nil {
		return nil, err
	}
	b.atEnd(machine.Close)
	_, err = machine.Run(ctx, `WG_QUICK_USERSPACE_IMPLEMENTATION=$1 wg-quick up ./wg0.conf`, wireguardGo)
	return machine.Run, err
}
