package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/server"
)

var (
	//go:embed demo.hcl.tmpl
	policyText string
	//go:embed shop.sql
	shopSQL string
)

// A stage is a database, an API and a gateway in front of both, all on loopback.
// Its exported fields fill in the policy.
type stage struct {
	Database, API                        string
	PostgresPort, ProxyPort, ConsolePort int

	dir     string
	gate    *gateway.Gate
	agent   *agentenv.Environment
	psqlDir string
	undo    []func() error
}

func (s *stage) configPath() string { return filepath.Join(s.dir, "wirelatch.hcl") }
func (s *stage) agentDir() string   { return filepath.Join(s.dir, "agent") }

func (s *stage) write(name string, content []byte) error {
	return os.WriteFile(filepath.Join(s.dir, name), content, 0o600)
}

// open starts everything. Whatever it returns, call close.
func (s *stage) open(ctx context.Context, logger *slog.Logger) error {
	psql, err := scratchpg.Program("psql")
	if err != nil {
		return err
	}
	s.psqlDir = filepath.Dir(psql)
	if _, err := exec.LookPath("curl"); err != nil {
		return errors.New("curl was not found; install it (on Debian: apt-get install curl)")
	}
	if err := forgetOtherServers(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "wirelatch-demo-"); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(s.dir) })
	if err := s.startDatabase(ctx); err != nil {
		return err
	}
	if err := s.startAPI(logger); err != nil {
		return err
	}
	if err := s.startGateway(ctx, logger); err != nil {
		return err
	}
	s.agent, err = agentenv.New(s.gate.Config(), agentenv.Options{Agent: "agent", TTL: agentenv.DefaultTTL, Dir: s.agentDir()})
	return err
}

func (s *stage) close() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// forgetOtherServers keeps the user's own PG variables from steering the demo's connections.
func forgetOtherServers() error {
	err := agentenv.Forget()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return err
}

func (s *stage) startDatabase(ctx context.Context) error {
	// A cancelled initdb would leave its child writing into the folder being removed.
	database, err := scratchpg.Start(context.WithoutCancel(ctx), scratchpg.Options{})
	if err != nil {
		return err
	}
	s.Database, s.undo = database.Address(), append(s.undo, database.Stop)
	password := rand.Text()
	if err := database.Exec(ctx, database.URL("postgres", database.Password, "postgres"),
		fmt.Sprintf("create role shop login password '%s'", password), "create database shop owner shop"); err != nil {
		return err
	}
	if err := database.Exec(ctx, database.URL("shop", password, "shop"), shopSQL); err != nil {
		return err
	}
	return s.write("shop.password", []byte(password))
}

func (s *stage) startAPI(logger *slog.Logger) error {
	authority, err := credentials.OpenAuthority(filepath.Join(s.dir, "billing"))
	if err != nil {
		return err
	}
	certificate, err := authority.Leaf("127.0.0.1")
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	token := rand.Text()
	api := &http.Server{
		Handler:           billingAPI(token),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	go api.ServeTLS(listener, "", "") //nolint:errcheck // it ends at Close; any sooner, and the gateway reports a dead upstream
	s.API, s.undo = listener.Addr().String(), append(s.undo, api.Close)
	return errors.Join(s.write("billing.token", []byte(token)), s.write("billing-ca.pem", authority.CertificatePEM()))
}

func (s *stage) startGateway(ctx context.Context, logger *slog.Logger) error {
	gateway, err := s.openGateway(ctx, logger)
	for tries := 1; errors.Is(err, syscall.EADDRINUSE) && tries < 5; tries++ { // someone took a port first
		gateway, err = s.openGateway(ctx, logger)
	}
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	done := make(chan error)
	go func() { done <- gateway.Run(ctx) }()
	s.gate, s.undo = gateway.Gate, append(s.undo, func() error {
		stop()
		return <-done
	})
	return nil
}

func (s *stage) openGateway(ctx context.Context, logger *slog.Logger) (_ *server.Server, err error) {
	for _, port := range []*int{&s.PostgresPort, &s.ProxyPort, &s.ConsolePort} {
		if *port, err = scratchpg.FreePort(); err != nil {
			return nil, err
		}
	}
	var policy bytes.Buffer
	if err := template.Must(template.New("").Parse(policyText)).Execute(&policy, s); err != nil {
		return nil, err
	}
	if err := s.write("wirelatch.hcl", policy.Bytes()); err != nil {
		return nil, err
	}
	return server.Open(ctx, server.Options{ConfigPath: s.configPath(), Log: logger})
}

// asAgent prepares a shell command that has the agent's environment, and none
// of the user's own settings for psql and curl.
func (s *stage) asAgent(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+command)
	cmd.Env = s.agent.Apply([]string{"PATH=" + s.psqlDir + ":" + os.Getenv("PATH"), "HOME=" + s.dir, "PSQLRC=" + os.DevNull})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the demo to handle
	return cmd
}
