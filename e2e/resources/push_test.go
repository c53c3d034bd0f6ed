package resources_test

import (
	"os"
	"strings"
	"testing"
)

const pushPolicy = `
agent "coder" {}
endpoint "files" "work" { backend = "laptop" }
allow "edit" {
  endpoints = [endpoint.work]
  verbs     = ["@read", "@write"]
}
hold "publish" {
  endpoints = [endpoint.work]
  verbs     = ["git-remote"]
}
`

func TestEditCommitAndPushWithOneApproval(t *testing.T) {
	t.Parallel()
	gateway, laptop := newMachine(t).serve(pushPolicy), newMachine(t)
	laptop.repository("app")
	code := parse[struct{ Code string }](t, gateway.run("wirelatch", "backend", "add", "laptop", "--json")).Code
	laptop.start("connected", "backend", "-c", laptop.path("backend/backend.hcl"), "--join", code, "--root", "work="+laptop.path("projects"))
	agent := gateway.agent("coder")
	published := func() string { return laptop.run("git", "-C", "app.git", "show", "main:README.md") }

	text := agent.run("wirelatch", "file", "cat", "work/app/README.md")
	if output, status := agent.try(strings.Replace(text, "wrong", "right", 1), "wirelatch", "file", "write", "work/app/README.md"); status != 0 {
		t.Fatal(output)
	}
	contains(t, agent.run("wirelatch", "git", "work/app", "diff"), "+The total is right.")
	agent.run("wirelatch", "git", "work/app", "add", "README.md")
	agent.run("wirelatch", "git", "work/app", "commit", "-m", "Fix the total")

	var output strings.Builder
	push := agent.command("wirelatch", "git", "work/app", "push", "origin", "main")
	push.Stdout, push.Stderr = &output, &output
	if err := push.Start(); err != nil {
		t.Fatal(err)
	}
	hold := gateway.awaitHold("coder")
	contains(t, published(), "wrong")
	gateway.run("wirelatch", "holds", "approve", hold)
	if err := push.Wait(); err != nil {
		t.Fatalf("%v: %s", err, &output)
	}
	contains(t, published(), "The total is right.")
	if left, err := os.ReadDir(agent.home); err != nil || len(left) > 0 {
		t.Errorf("the agent's machine has %v, %v; want no file", left, err)
	}
	gateway.run("wirelatch", "audit", "verify")
}
