package git_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/parsers/argv"
)

// hidden is in every file that the agent must never see.
const hidden = "HIDDEN-CONTENT"

const rules = `
agent "coder" {}
allow "all" {
  endpoints = [endpoint.work]
  verbs     = ["@read", "@write", "git-remote"]
}
deny "secrets" {
  endpoints = [endpoint.work]
  targets   = ["*/secrets/**"]
}
deny "ci" {
  endpoints = [endpoint.work]
  verbs     = ["write"]
  targets   = ["*/ci/**"]
}
hold "deploy" {
  endpoints = [endpoint.work]
  verbs     = ["write"]
  targets   = ["*/deploy/**"]
}
`

// A rig is a gateway whose root has a repository for each test, and an owner with a home of their own.
type rig struct {
	*gatewaytest.Gateway
	agent         *client.Client
	root, outside string
	made          int
}

func newRig(t *testing.T, more string) *rig {
	r := &rig{root: t.TempDir(), outside: t.TempDir()}
	t.Setenv("HOME", r.outside)
	t.Setenv("XDG_CONFIG_HOME", r.outside)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("OUTSIDE", r.outside)
	r.Gateway = gatewaytest.Start(t, fmt.Sprintf("endpoint \"files\" \"work\" { root = %q }\n", r.root)+rules+more)
	r.agent = client.New("http://"+r.Settings.Proxy, r.Token("coder"), nil)
	(&repo{t: t, dir: r.outside}).owner(`
		printf '[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n' >.gitconfig
		printf '#!/bin/sh\necho "$0 $*" >>%s/ran\ncat\n' "$PWD" >program; chmod +x program
		git init -q --template= template; cd template; mkdir secrets ci src
		echo one >a.txt; seq 20 >src/b.txt; echo steps >ci/build.yml; echo ` + hidden + ` >secrets/token; echo ` + hidden + ` >.npmrc
		git add .; git commit -qm first`)
	return r
}

type repo struct {
	*rig
	t         *testing.T
	name, dir string
}

// repo copies the template, and has the owner run a script in it.
func (r *rig) repo(t *testing.T, script string) *repo {
	t.Helper()
	r.made++
	name := fmt.Sprint("app", r.made)
	p := &repo{rig: r, t: t, name: "work/" + name, dir: filepath.Join(r.root, name)}
	if err := os.CopyFS(p.dir, os.DirFS(filepath.Join(r.outside, "template"))); err != nil {
		t.Fatal(err)
	}
	p.owner("git update-index -q --refresh\n" + script)
	return p
}

// owner runs a script as the owner would, with none of the gateway's care.
func (p *repo) owner(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = p.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// try runs a command as the agent, and fails the test if it shows what is hidden.
func (p *repo) try(line string) (text string, exit int, err error) {
	p.t.Helper()
	args, err := argv.Split(line)
	if err != nil {
		p.t.Fatal(err)
	}
	output, err := p.agent.Git(p.t.Context(), agentapi.GitCall{Repository: p.name, Args: args})
	text = string(output.Stdout) + string(output.Stderr) + strings.Join(output.Notes, "\n")
	if strings.Contains(fmt.Sprint(text, err), hidden) {
		p.t.Errorf("git %s showed what is hidden:\n%s %v", line, text, err)
	}
	return text, output.ExitCode, err
}

func (p *repo) ok(line string, wants ...string) string {
	p.t.Helper()
	text, exit, err := p.try(line)
	if err != nil || exit != 0 {
		p.t.Fatalf("git %s: exit %d, %v\n%s", line, exit, err, text)
	}
	for _, want := range wants {
		if !strings.Contains(text, want) {
			p.t.Errorf("git %s did not print %q:\n%s", line, want, text)
		}
	}
	return text
}

func (p *repo) refused(line, want string) {
	p.t.Helper()
	if text, _, err := p.try(line); err == nil || !strings.Contains(err.Error(), want) {
		p.t.Errorf("git %s: got %v, want a refusal with %q\n%s", line, err, want, text)
	}
}

func (p *repo) write(name, content string) error {
	_, err := p.agent.WriteFile(p.t.Context(), agentapi.FileWrite{Path: p.name + "/" + name}, strings.NewReader(content))
	return err
}

func (p *repo) mustWrite(name, content string) {
	p.t.Helper()
	if err := p.write(name, content); err != nil {
		p.t.Fatal(err)
	}
}

func (p *repo) has(script, want string) {
	p.t.Helper()
	if got := p.owner(script); got != want {
		p.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

// ran returns, and forgets, the runs of $OUTSIDE/program and its copies.
func (r *rig) ran() string {
	path := filepath.Join(r.outside, "ran")
	text, _ := os.ReadFile(path)
	os.Remove(path)
	return string(text)
}
