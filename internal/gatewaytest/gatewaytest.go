// Package gatewaytest runs a whole gateway inside a test, on loopback.
package gatewaytest

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/server"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 30 * time.Second

// A Gateway runs until its test ends.
type Gateway struct {
	*gateway.Gate
	Settings   config.Settings
	ConfigPath string

	t      testing.TB
	header string
	log    syncBuffer
}

// Start serves the given configuration, which must have no gateway block.
func Start(t testing.TB, hcl string) *Gateway {
	t.Helper()
	return StartWith(t, hcl, gateway.Dialer{})
}

// StartWith is [Start] with a resolver or a way to connect of the test's own.
func StartWith(t testing.TB, hcl string, dialer gateway.Dialer) *Gateway {
	t.Helper()
	return start(t, "", hcl, dialer)
}

// StartSet is [Start] with more lines in the gateway block.
func StartSet(t testing.TB, settings, hcl string) *Gateway {
	t.Helper()
	return start(t, settings, hcl, gateway.Dialer{})
}

func start(t testing.TB, settings, hcl string, dialer gateway.Dialer) *Gateway {
	t.Helper()
	g := &Gateway{t: t, ConfigPath: filepath.Join(t.TempDir(), "wirelatch.hcl")}
	options := server.Options{ConfigPath: g.ConfigPath, Dialer: dialer, Log: slog.New(slog.NewTextHandler(&g.log, nil))}
	var (
		s   *server.Server
		err error
	)
	for range 3 { // another process may take a port first
		g.header = FreeListeners(t).Block(settings)
		g.WriteConfig(hcl)
		if s, err = server.Open(t.Context(), options); err == nil {
			break
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	g.Gate, g.Settings = s.Gate, s.Gate.Config().Gateway
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-done; err != nil && g.Audit.Err() == nil {
			t.Errorf("the gateway ended with: %v", err)
		}
		if t.Failed() {
			t.Logf("the gateway's log:\n%s", g.Logs())
		}
	})
	return g
}

// Listeners are a gateway's addresses.
type Listeners struct{ Postgres, Proxy, Console string }

// FreeListeners picks each with [FreeAddress].
func FreeListeners(t testing.TB) Listeners {
	t.Helper()
	return Listeners{FreeAddress(t), FreeAddress(t), FreeAddress(t)}
}

// Block is a gateway block, with any more settings in it.
func (l Listeners) Block(settings string) string {
	if settings != "" {
		settings += "\n"
	}
	return fmt.Sprintf("gateway {\n postgres = %q\n proxy = %q\n console = %q\n%s}\n", l.Postgres, l.Proxy, l.Console, settings)
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	port, err := scratchpg.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return "127.0.0.1:" + strconv.Itoa(port)
}

// File writes a temporary file and returns its path.
func File(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !Within(Patience, condition) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// Within reports whether a condition comes to hold. It does not count the time that the test is suspended.
func Within(patience time.Duration, condition func() bool) bool {
	for waited, last := time.Duration(0), time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if waited, last = waited+min(time.Since(last), time.Second), time.Now(); waited > patience {
			return false
		}
	}
	return true
}

// WriteConfig replaces the configuration file.
func (g *Gateway) WriteConfig(hcl string) {
	g.t.Helper()
	if err := os.WriteFile(g.ConfigPath, []byte(g.header+hcl), 0o600); err != nil {
		g.t.Fatal(err)
	}
}

// Reconfigure replaces the configuration file and waits until it is in force.
func (g *Gateway) Reconfigure(hcl string) {
	g.t.Helper()
	before := strings.Count(g.Logs(), "configuration reloaded")
	g.WriteConfig(hcl)
	Eventually(g.t, "a reload", func() bool { return strings.Count(g.Logs(), "configuration reloaded") > before })
}

// Token mints an hour's token for the agent.
func (g *Gateway) Token(agent string) string {
	g.t.Helper()
	token, err := g.Access.Mint(context.Background(), agent, time.Hour)
	if err != nil {
		g.t.Fatal(err)
	}
	return token
}

// DatabaseURL is how the agent reaches a Postgres endpoint.
func (g *Gateway) DatabaseURL(agent, endpoint string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", agent, g.Token(agent), g.Settings.Postgres, endpoint)
}

// ProxyURL is the agent's HTTPS_PROXY.
func (g *Gateway) ProxyURL(agent string) *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword(agent, g.Token(agent)), Host: g.Settings.Proxy}
}

// Roots trust the gateway's own CA.
func (g *Gateway) Roots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(g.Authority.CertificatePEM())
	return roots
}

// Pending lists the holds that wait for an answer.
func (g *Gateway) Pending() []approvals.Hold {
	g.t.Helper()
	holds, err := g.Holds.Pending(g.t.Context())
	if err != nil {
		g.t.Fatal(err)
	}
	return holds
}

// AwaitHold returns the oldest pending hold, once there is one.
func (g *Gateway) AwaitHold() approvals.Hold {
	g.t.Helper()
	var holds []approvals.Hold
	Eventually(g.t, "a hold", func() bool {
		holds = g.Pending()
		return len(holds) > 0
	})
	return holds[0]
}

// Settle answers a hold.
func (g *Gateway) Settle(hold approvals.Hold, approve bool, note string) {
	g.t.Helper()
	if _, err := g.Answer(g.t.Context(), hold.ID, approvals.Answer{Approve: approve, By: "test", Note: note}); err != nil {
		g.t.Fatal(err)
	}
}

// BreakAudit makes the audit log unwritable, even for root.
func (g *Gateway) BreakAudit() {
	g.t.Helper()
	dir := g.Settings.AuditDir()
	if err := os.Rename(dir, dir+".moved"); err != nil {
		g.t.Fatal(err)
	}
	if err := os.WriteFile(dir, nil, 0o600); err != nil {
		g.t.Fatal(err)
	}
	Eventually(g.t, "the audit log to fail", func() bool {
		return g.Audit.Event(g.t.Context(), "test", "test", "") != nil && g.Audit.Err() != nil
	})
}

// AuditText is every audit file, as it is on disk.
func (g *Gateway) AuditText() string {
	g.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(g.Settings.AuditDir(), "*.jsonl"))
	var text strings.Builder
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			g.t.Fatal(err)
		}
		text.Write(content)
	}
	return text.String()
}

// Logs is all that the gateway has told its operator.
func (g *Gateway) Logs() string { return g.log.String() }

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
