package config

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings are the gateway block. Changing them takes a restart.
type Settings struct {
	StateDir string

	// Shared is nil for a gateway that keeps all of its state in StateDir.
	Shared *SharedState

	// The addresses to listen on.
	Postgres, Proxy string

	// Monitor is where metrics and health checks are served, if anywhere.
	Monitor string

	// OTLP is nil unless the audit log is exported.
	OTLP *OTLP

	// Advertise is the host that agents dial, if not that of the listeners.
	Advertise string

	// Plaintext lets agents off loopback connect without TLS.
	Plaintext bool

	// AuditRate is how many bytes a second one agent may add to the audit log.
	// Zero means the log's default.
	AuditRate int64

	// AuditRetention is how long audit records are kept. Zero means for ever.
	AuditRetention time.Duration

	// DrainTimeout is how long work under way may go on after a signal to stop.
	DrainTimeout time.Duration

	// SilenceTimeout is how long an agent's or upstream's machine may acknowledge nothing.
	SilenceTimeout time.Duration

	WireGuard WireGuard

	ConsoleSettings
}

// MakeStateDir makes sure that the state folder exists and is its owner's alone.
// It will not take over a shared folder that holds other things, such as /tmp.
func (s Settings) MakeStateDir() error {
	if err := s.CheckStateOwner(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.StateDir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(s.StateDir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(s.StateDir)
	if err != nil {
		return err
	}
	// The default place is beside a policy that lives in git.
	const ignoreAll = "*\n"
	ignore := filepath.Join(s.StateDir, ".gitignore")
	unused := !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() != "lost+found" })
	if info.Mode().Perm() != 0o700 {
		if text, _ := os.ReadFile(ignore); !unused && string(text) != ignoreAll {
			return fmt.Errorf("state_dir %s holds other files and is open to other users; name a folder of its own, or chmod 700 it", s.StateDir)
		}
		if err := os.Chmod(s.StateDir, 0o700); err != nil { //nolint:gosec // a folder needs its x bit
			return err
		}
	}
	if !unused {
		return nil
	}
	return os.WriteFile(ignore, []byte(ignoreAll), 0o600)
}

// AuditDir holds the audit log.
func (s Settings) AuditDir() string { return filepath.Join(s.StateDir, "audit") }

// AgentAddress is where agents dial a listener, and whether they need TLS there.
func (s Settings) AgentAddress(listener string) (address string, needsTLS bool) {
	host, port, _ := net.SplitHostPort(listener)
	if s.Advertise != "" {
		host = s.Advertise
	} else if isUnspecified(host) {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), !s.Plaintext && !IsLoopback(host)
}

// IsLoopback reports whether host can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

func isUnspecified(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "" || (err == nil && address.IsUnspecified())
}

func decodeSettings(b *block) {
	settings := Settings{
		StateDir:  b.path("state_dir", "state"),
		Postgres:  b.listenAddress("postgres", "127.0.0.1:6432"),
		Proxy:     b.listenAddress("proxy", "127.0.0.1:6480"),
		Advertise: b.text("advertise", ""),
		Plaintext: b.flag("plaintext"),
		AuditRate: b.count("audit_rate", 0),
	}
	if settings.AuditRetention = b.duration("audit_retention", 0); settings.AuditRetention != 0 && settings.AuditRetention < time.Hour {
		b.fail(b.at("audit_retention"), `audit_retention is at least "1h"; 90 days are "2160h"`)
	}
	settings.DrainTimeout = b.duration("drain_timeout", 20*time.Second)
	if settings.SilenceTimeout = b.duration("silence_timeout", 30*time.Second); settings.SilenceTimeout < 2*time.Second || settings.SilenceTimeout > time.Hour {
		b.fail(b.at("silence_timeout"), `silence_timeout is from "2s" to "1h"`)
	}
	if settings.Advertise != "" && !validHostName(settings.Advertise) {
		b.fail(b.at("advertise"), `advertise is a host name or address alone, such as "gateway.internal"`)
	}
	if b.text("monitor", ""); b.has("monitor") {
		settings.Monitor = b.listenAddress("monitor", "127.0.0.1:6489")
	}
	settings.WireGuard = decodeWireGuard(b, settings.Advertise)
	settings.ConsoleSettings = decodeConsoleSettings(b, settings.Plaintext)
	b.config.Gateway = settings
	b.config.Gateway.Shared = decodeSharedState(b) // a source must know the gateway's own addresses
	b.config.Gateway.OTLP = decodeOTLP(b)
}

func (b *block) listenAddress(name, fallback string) string {
	address := b.text(name, fallback)
	if _, port, err := net.SplitHostPort(address); err != nil || !validPort(port) {
		b.fail(b.at(name), "%s is a host and port to listen on, such as %q", name, fallback)
	}
	return address
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}
