package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/explain"
	"github.com/wirelatch/wirelatch/internal/lint"
)

func checkConfig(_ context.Context, p *patient) (findings []Finding) {
	if _, err := os.Stat(p.ConfigPath); errors.Is(err, fs.ErrNotExist) {
		if joined, err := box.Load(); joined != nil || err != nil {
			return []Finding{found(Skipped, "there is no %s, and this box has joined a gateway elsewhere", p.ConfigPath)}
		}
	}
	cfg, problems, _ := lint.Check(p.ConfigPath) // the problems include its error
	for _, problem := range problems {
		finding := found(Warning, "%s", problem.Message)
		if cfg == nil {
			finding.Status = Failed
		}
		if problem.Line > 0 {
			finding.Subject = fmt.Sprintf("%s:%d", problem.File, problem.Line)
		}
		findings = append(findings, finding)
	}
	if cfg == nil {
		return findings
	}
	var dialer gateway.Dialer
	for _, address := range listeners(cfg.Gateway) {
		if own, err := netip.ParseAddrPort(address); err == nil {
			dialer.Listeners = append(dialer.Listeners, own)
		}
	}
	p.config, p.examiner = cfg, gateway.NewExaminer(cfg, dialer)
	loaded := found(Passed, "it loads")
	if failed := explain.RunTests(cfg).Failed; failed > 0 {
		loaded = found(Failed, "it loads, but fails %d of its %d tests", failed, len(cfg.Tests)).mend("`wirelatch policy test` shows which, and why.")
	} else if len(cfg.Tests) > 0 {
		loaded.Message += ", and passes its tests"
	}
	return append([]Finding{loaded.about(p.ConfigPath)}, findings...)
}

// listeners are by their attribute in the gateway block.
func listeners(settings config.Settings) map[string]string {
	return map[string]string{"postgres": settings.Postgres, "proxy": settings.Proxy, "console": settings.Console, "monitor": settings.Monitor}
}

func checkState(ctx context.Context, p *patient) []Finding {
	settings := p.config.Gateway
	findings := []Finding{stateOf(settings).about(settings.StateDir)}
	if settings.Shared == nil {
		return findings
	}
	shared := found(Passed, "it answers, and state_key opens its keys")
	if _, err := access.With(ctx, settings, access.Store.Orders); err != nil {
		shared = found(Failed, "%v", err).mend("See docs/replicas.md for what the database needs.")
	}
	return append(findings, shared.about("the shared database"))
}

func stateOf(settings config.Settings) Finding {
	const (
		ownFolder = "Run this as the gateway's user, or set state_dir to a folder that is that user's."
		leastFree = 256 << 20
	)
	dir := settings.StateDir
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	if err == nil && !info.IsDir() {
		err = errors.New("it is not a folder")
	}
	if err == nil {
		err = unix.Access(dir, unix.W_OK|unix.X_OK)
	}
	var disk unix.Statfs_t
	switch {
	case err != nil:
		return found(Failed, "%s cannot be written: %v", dir, err).mend(ownFolder)
	case dir != settings.StateDir:
		return found(Passed, "the first start will make it")
	case info.Mode().Perm()&0o077 != 0:
		return found(Failed, "it holds keys, and its mode %04o opens it to other users", info.Mode().Perm()).mend("chmod 700 it.")
	case unix.Statfs(dir, &disk) == nil && disk.Blocks > 0 && float64(disk.Bavail)*float64(disk.Bsize) < leastFree:
		return found(Warning, "its disk has less than 256 MiB free, and a gateway that cannot record denies everything").mend("Free some space, or set audit_retention to delete the old files of %s.", settings.AuditDir())
	}
	return found(Passed, "it is private and writable")
}

func checkGateway(ctx context.Context, p *patient) []Finding {
	_, err := console.Client{StateDir: p.config.Gateway.StateDir}.Connections(ctx)
	if p.running = err == nil; !p.running && !errors.Is(err, console.ErrNoGateway) {
		return []Finding{found(Failed, "it is running, but does not answer: %v", err).mend("See its log, and restart it.")}
	}
	problems := each(listeners(p.config.Gateway), func(address string) []Finding {
		if address == "" {
			return nil
		}
		if p.running {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return []Finding{found(Failed, "a gateway is running, but not on this address: %v", err).mend("Restart it, since a change to the gateway block waits for that.")}
			}
			conn.Close()
			return nil
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return []Finding{found(Failed, "a gateway could not start: %v", err).mend("Stop what has that address, or choose another in the gateway block.")}
		}
		listener.Close()
		return nil
	})
	switch {
	case len(problems) > 0:
		return problems
	case p.running:
		return []Finding{found(Passed, "it is running, and its listeners answer")}
	}
	return []Finding{found(Warning, "none is running, and its addresses are free").mend("Start one with `wirelatch serve`.")}
}
