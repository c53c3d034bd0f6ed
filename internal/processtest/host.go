package processtest

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/atomicfile"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

// A Host is the folder in which an operator keeps a configuration, and runs the program.
type Host struct {
	T
	gatewaytest.Listeners
	Dir string

	// Env and Attributes are given to each command, as in [exec.Cmd].
	Env        []string
	Attributes *syscall.SysProcAttr

	// Gateway is the last that was started.
	Gateway *Process
}

// NewHost has no configuration yet.
func NewHost(t *testing.T, listeners gatewaytest.Listeners) *Host {
	return &Host{T: T{t}, Listeners: listeners, Dir: t.TempDir()}
}

// Path is that of a file in the folder.
func (h *Host) Path(name string) string { return filepath.Join(h.Dir, name) }

// Write replaces a file in one step, since a gateway may be watching it.
func (h *Host) Write(name, content string) {
	h.Helper()
	h.Must(atomicfile.WriteUnsynced(h.Path(name), []byte(content), 0o600))
}

// Configure writes a gateway block with more settings in it, and then the rest.
func (h *Host) Configure(settings, rest string) {
	h.Helper()
	h.Write("wirelatch.hcl", h.Block(settings)+rest)
}

// Command runs wirelatch with those arguments.
func (h *Host) Command(args ...string) *exec.Cmd {
	return h.Program(testprograms.Wirelatch(h), args...)
}

// Program is [Host.Command] for another program, such as one that wraps wirelatch.
func (h *Host) Program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.Dir, h.Env, h.Attributes
	return cmd
}

// Operate returns the standard output of a command that must succeed.
func (h *Host) Operate(args ...string) string {
	h.Helper()
	return Succeeds(h, h.Command(args...))
}

// Refuses returns all the output of a command that must exit with status 1.
func (h *Host) Refuses(args ...string) string {
	h.Helper()
	cmd := h.Command(args...)
	output := Fails(h, cmd)
	if cmd.ProcessState.ExitCode() != 1 {
		h.Fatalf("%v ended with %v:\n%s", args, cmd.ProcessState, output)
	}
	return output
}

// Launch makes the command the host's gateway, and does not wait for it.
func (h *Host) Launch(cmd *exec.Cmd) *Process {
	h.Helper()
	h.Gateway = Start(h.T.T, cmd)
	return h.Gateway
}

// Serve starts a gateway, and waits until it listens.
func (h *Host) Serve() {
	h.Helper()
	h.Launch(h.Command("serve")).AwaitListening()
}

// Logs is all that the gateway has printed.
func (h *Host) Logs() string { return h.Gateway.Logs() }

// Pending lists the holds that wait for an answer.
func (h *Host) Pending() (holds []approvals.Hold) {
	h.Helper()
	h.Must(json.Unmarshal([]byte(h.Operate("holds", "list", "--json")), &holds))
	return holds
}

// A Login is what an agent keeps of `wirelatch env`.
type Login struct {
	Agent, Token       string
	CAFile, Kubeconfig string
	Roots              *x509.CertPool
}

// Login runs `wirelatch env`, with any more flags.
func (h *Host) Login(agent string, flags ...string) Login {
	h.Helper()
	var env struct {
		Token      string `json:"WIRELATCH_TOKEN"`
		Kubeconfig string `json:"KUBECONFIG"`
	}
	dir := h.TempDir()
	h.Must(json.Unmarshal([]byte(h.Operate(append([]string{"env", agent, "--format", "json", "--dir", dir}, flags...)...)), &env))
	l := Login{Agent: agent, Token: env.Token, CAFile: filepath.Join(dir, "ca.pem"), Kubeconfig: env.Kubeconfig, Roots: x509.NewCertPool()}
	bundle, err := os.ReadFile(l.CAFile)
	h.Must(err)
	l.Roots.AppendCertsFromPEM(bundle)
	return l
}

// DatabaseURL leads to the endpoint "db", without TLS. The login may be from another replica.
func (h *Host) DatabaseURL(l Login) string {
	return fmt.Sprintf("postgres://%s:%s@%s/db?sslmode=disable", l.Agent, l.Token, h.Postgres)
}

// ProxyURL is the agent's HTTPS_PROXY.
func (h *Host) ProxyURL(l Login) *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword(l.Agent, l.Token), Host: h.Proxy}
}
