package tunnel_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/processtest"
	"github.com/wirelatch/wirelatch/internal/testnet"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) {
	if testnet.Inside() {
		pgtest.Main(m)
	} else if err := testnet.Rerun(context.Background(), os.Args[1:]...); err != nil {
		fmt.Fprintln(os.Stderr, "running the tests in a network namespace:", err)
		os.Exit(1)
	}
}

const apiToken = "the-real-api-token-0123456789"

// A world is the real program, and what it guards.
type world struct {
	dir     string
	program string
	db      pgtest.Database
	cluster kubetest.Namespace
	large   []byte
	serving *exec.Cmd
}

func newWorld(t *testing.T) *world {
	w := &world{dir: t.TempDir(), large: make([]byte, 3<<20)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(w.large)
	must(t, testnet.Prepare(w.dir, []string{"db.test", "kubernetes"}, []string{"api.test", "plain.test", "pinned.test", "a.wild.test"}))
	var starting sync.WaitGroup
	t.Cleanup(kubetest.Stop)
	etcd, apiServer := testprograms.Path(t, "kubernetes", "etcd"), testprograms.Path(t, "kubernetes", "kube-apiserver")
	starting.Go(func() { _, _ = kubetest.Start(etcd, apiServer) }) // New reports a failure
	w.program = testprograms.Wirelatch(t)
	w.db = pgtest.New(t, "create table orders (item text); insert into orders values ('teapot')")
	starting.Wait()
	w.cluster = kubetest.New(t)
	w.cluster.RunPod(t, "web")
	w.serveAPI(t)
	w.write(t, "token", apiToken)
	w.write(t, "password", pgtest.Password)
	w.write(t, "cluster-token", kubetest.Token)
	t.Cleanup(func() {
		if w.stop(t); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(w.dir, "log"))
			t.Logf("the gateway's log:\n%s\nthe errors on record:\n%s", log, regexp.MustCompile(`"error":.*\n`).FindAllString(w.audit(t), 20))
		}
	})
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) write(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

// serveAPI answers on ports 443 and 80.
func (w *world) serveAPI(t *testing.T) {
	authority, err := credentials.OpenAuthority(filepath.Join(w.dir, "upstream"))
	must(t, err)
	leaf, err := authority.Leaf("api.test", "pinned.test", "a.wild.test", testnet.Host4, testnet.Host6)
	must(t, err)
	w.write(t, "upstream.pem", string(authority.CertificatePEM()))
	server := &http.Server{
		ReadHeaderTimeout: gatewaytest.Patience,
		// Unless h2 is listed, Serve turns it off if it starts first, and ServeTLS offers it all the same.
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{*leaf}, NextProtos: []string{"h2", "http/1.1"}},
		Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/large":
				_, _ = out.Write(w.large)
			case "/digest":
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintf(out, "%x", sha256.Sum256(body))
			default:
				fmt.Fprintf(out, "host %s, logged in %t", r.Host, r.Header.Get("Authorization") == "Bearer "+apiToken)
			}
		}),
	}
	must(t, os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)) // of this namespace alone
	secure, err := net.Listen("tcp", ":443")                                               //nolint:gosec // likewise
	must(t, err)
	plain, err := net.Listen("tcp", ":80") //nolint:gosec // likewise
	must(t, err)
	go func() { _ = server.ServeTLS(secure, "", "") }()
	go func() { _ = server.Serve(plain) }()
	t.Cleanup(func() { server.Close() })
}

// configure writes testdata/wirelatch.hcl, with replacements.
func (w *world) configure(t *testing.T, replacements ...string) {
	text, err := os.ReadFile("testdata/wirelatch.hcl")
	must(t, err)
	w.write(t, "wirelatch.hcl", strings.NewReplacer(append(replacements,
		"DB_PORT", fmt.Sprint(w.db.Port), "DB_NAME", w.db.Name, "CLUSTER_URL", w.clusterURL(), "CLUSTER_CA", w.cluster.CAFile, "NAMESPACE", w.cluster.Name,
	)...).Replace(string(text)))
}

func (w *world) clusterURL() string {
	return strings.Replace(w.cluster.URL, "127.0.0.1", "kubernetes", 1)
}

func (w *world) start(t *testing.T) {
	log, err := os.Create(filepath.Join(w.dir, "log"))
	must(t, err)
	defer log.Close()
	w.serving = exec.Command(w.program, "serve")
	w.serving.Dir, w.serving.Stdout, w.serving.Stderr = w.dir, log, log
	must(t, w.serving.Start())
	w.awaitLog(t, "listening")
}

func (w *world) awaitLog(t *testing.T, text string) {
	t.Helper()
	gatewaytest.Eventually(t, text, func() bool {
		log, _ := os.ReadFile(filepath.Join(w.dir, "log"))
		return bytes.Contains(log, []byte(text))
	})
}

func (w *world) stop(t *testing.T) {
	if serving := w.serving; serving != nil {
		w.serving = nil
		must(t, serving.Process.Signal(os.Interrupt))
		if err := serving.Wait(); err != nil {
			t.Errorf("the gateway ended with: %v", err)
		}
	}
}

// operate runs a command beside the gateway, and returns its standard output.
func (w *world) operate(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), w.program, args...)
	command.Dir = w.dir
	return processtest.Succeeds(t, command)
}

func (w *world) audit(t *testing.T) (text string) {
	paths, _ := filepath.Glob(filepath.Join(w.dir, "state", "audit", "*.jsonl"))
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		text += string(content)
	}
	return text
}

// awaitRecord waits for a line of the audit log that has all the parts.
func (w *world) awaitRecord(t *testing.T, parts ...string) {
	t.Helper()
	gatewaytest.Eventually(t, fmt.Sprint("a record of ", parts), func() bool {
	lines:
		for line := range strings.Lines(w.audit(t)) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return true
		}
		return false
	})
}

// A machine is an agent's, with ordinary programs and no proxy variables.
type machine struct {
	*testnet.Machine
	preamble string
}

func (w *world) newMachine(t *testing.T, mtu int) *machine {
	m, err := testnet.NewMachine(t.TempDir(), mtu)
	must(t, err)
	t.Cleanup(m.Close)
	for name, target := range map[string]string{
		"bin/wirelatch": w.program, "bin/kubectl": testprograms.Path(t, "kubernetes", "kubectl"), "upstream.pem": filepath.Join(w.dir, "upstream.pem"),
	} {
		must(t, os.Symlink(target, filepath.Join(m.Dir, name)))
	}
	return &machine{Machine: m, preamble: fmt.Sprintf("export GORACE=atexit_sleep_ms=0 DB_PORT=%d DB_NAME=%s; exec 2>&1\n", w.db.Port, w.db.Name)}
}

func (m *machine) try(t *testing.T, script string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*gatewaytest.Patience)
	defer cancel()
	return m.Run(ctx, m.preamble+script)
}

// says requires the script to succeed, with output that matches the pattern.
func (m *machine) says(t *testing.T, script, pattern string) {
	t.Helper()
	if output, err := m.try(t, script); err != nil {
		t.Fatal(err)
	} else if !regexp.MustCompile(pattern).MatchString(output) {
		t.Errorf("%s\nprinted %q, want a match for %q", script, output, pattern)
	}
}

// fails requires the script to fail, with output that matches the pattern.
func (m *machine) fails(t *testing.T, script, pattern string) {
	t.Helper()
	if output, err := m.try(t, script); err == nil || !regexp.MustCompile(pattern).MatchString(output) {
		t.Errorf("%s\nprinted %q (%v), want a failure that matches %q", script, output, err, pattern)
	}
}

// begin runs a script in the background. Its result comes on the channel.
func (m *machine) begin(t *testing.T, script string) <-chan string {
	result := make(chan string, 1)
	go func() {
		output, _ := m.try(t, script)
		result <- output
	}()
	return result
}
