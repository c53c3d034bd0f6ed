package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

// A gateway is the real binary, serving the agent "bench".
type gateway struct {
	env     map[string]string // what `wirelatch env` gave the agent
	dir     string
	process *exec.Cmd
}

// startGateway serves hcl, which may name the files given beside it.
func (b *bench) startGateway(ctx context.Context, hcl string, files map[string]string) (_ *gateway, err error) {
	g := &gateway{}
	if g.dir, err = os.MkdirTemp("", "wirelatch-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.stop()
		}
	}()
	postgres, postgresErr := scratchpg.FreePort()
	proxy, proxyErr := scratchpg.FreePort()
	console, consoleErr := scratchpg.FreePort()
	path := filepath.Join(g.dir, "wirelatch.hcl")
	hcl = fmt.Sprintf("gateway {\n postgres = \"127.0.0.1:%d\"\n proxy = \"127.0.0.1:%d\"\n console = \"127.0.0.1:%d\"\n%s\n}\nagent \"bench\" {}\n%s", postgres, proxy, console, b.settings, hcl)
	err = errors.Join(postgresErr, proxyErr, consoleErr, os.WriteFile(path, []byte(hcl), 0o600))
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(g.dir, name), []byte(content), 0o600))
	}
	if err != nil {
		return nil, err
	}
	env := exec.CommandContext(ctx, b.binary, "env", "bench", "-c", path, "--format", "json", "--dir", filepath.Join(g.dir, "agent"))
	var complaints strings.Builder
	env.Stderr = &complaints
	output, err := env.Output()
	if err != nil {
		return nil, fmt.Errorf("wirelatch env: %w\n%s", err, &complaints)
	}
	if err := json.Unmarshal(output, &g.env); err != nil {
		return nil, err
	}
	serve := exec.CommandContext(ctx, b.binary, "serve", "-c", path)
	serve.Stderr = &complaints
	if err := serve.Start(); err != nil {
		return nil, err
	}
	g.process = serve
	for range 500 {
		if conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", proxy)); err == nil {
			return g, conn.Close()
		}
		time.Sleep(20 * time.Millisecond)
	}
	g.stop()
	return nil, fmt.Errorf("the gateway did not start:\n%s", &complaints)
}

func (g *gateway) environ() (environ []string) {
	for name, value := range g.env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// stop only tidies up, so it has no error worth reporting.
func (g *gateway) stop() {
	if g.process != nil {
		_ = g.process.Process.Signal(os.Interrupt)
		_ = g.process.Wait()
	}
	_ = os.RemoveAll(g.dir)
}
