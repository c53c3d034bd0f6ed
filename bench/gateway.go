package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/console"
)

const gatewayBlock = `gateway {
  postgres = %q
  proxy    = %q
  console  = %q
  %s
}
agent "bench" {}
`

// A gateway is the real binary, serving the agent "bench".
type gateway struct {
	process
	env    map[string]string // what `wirelatch env` gave the agent
	dir    string
	config string
}

// startGateway serves hcl, which may name the files given beside it, until the suite ends.
func (b *bench) startGateway(ctx context.Context, hcl string, files map[string]string) (*gateway, error) {
	dir, dirErr := b.tempDir(files)
	listeners, err := freeAddresses(3)
	if err := errors.Join(dirErr, err); err != nil {
		return nil, err
	}
	g := &gateway{dir: dir, config: filepath.Join(dir, "wirelatch.hcl")}
	hcl = fmt.Sprintf(gatewayBlock, listeners[0], listeners[1], listeners[2], b.settings) + withEnoughRules(hcl)
	if err := writeFiles(dir, map[string]string{"wirelatch.hcl": hcl}); err != nil {
		return nil, err
	}
	env, err := outputOf(exec.CommandContext(ctx, b.binary, "env", "bench", "-c", g.config, "--format", "json", "--dir", filepath.Join(dir, "agent")))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(env), &g.env); err != nil {
		return nil, err
	}
	g.process, err = b.startProcess(exec.CommandContext(ctx, b.binary, "serve", "-c", g.config), filepath.Join(dir, "log"), listeners[1])
	return g, err
}

func (g *gateway) environ() (environ []string) {
	for name, value := range g.env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

func (g *gateway) operator() console.Client {
	return console.Client{StateDir: filepath.Join(g.dir, "state")}
}

func (g *gateway) agent() *client.Client {
	return client.New(g.env["WIRELATCH_URL"], g.env["WIRELATCH_TOKEN"], nil)
}
