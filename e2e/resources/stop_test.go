package resources_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/processtest"
)

const (
	slowToolPolicy = `
agent "coder" {}
endpoint "tool" "slow" { backend = "laptop" }
allow "slow" {
  endpoints = [endpoint.slow]
  verbs     = ["run"]
}`
	slowTool = `
endpoint "tool" "slow" {
  command     = ["sh", "-c", "echo $$ >%s; exec sleep 600"]
  timeout     = "10m"
  unsandboxed = true
}`
)

func TestASecondSignalEndsABackendAndItsToolAtOnce(t *testing.T) {
	t.Parallel()
	check := processtest.T{T: t}
	gateway, laptop := newMachine(t).serve(slowToolPolicy), newMachine(t)
	laptop.write("projects/README.md", "")
	laptop.env = append(laptop.env, "WIRELATCH_CONFIG="+laptop.path("backend/backend.hcl"))
	code := parse[struct{ Code string }](t, gateway.run("wirelatch", "backend", "add", "laptop", "--json")).Code
	start := func(args ...string) *processtest.Process {
		backend := processtest.Start(t, laptop.command("wirelatch", append([]string{"backend"}, args...)...))
		check.Soon("connected", backend.Logs)
		return backend
	}
	start("--join", code, "--root", "work="+laptop.path("projects")).Stop(syscall.SIGTERM)
	patient := strings.Replace(laptop.read("backend/backend.hcl"), "gateway {", "gateway {\ndrain_timeout = \"1h\"", 1)
	laptop.write("backend/backend.hcl", patient+fmt.Sprintf(slowTool, laptop.path("pid")))

	backend := start()
	processtest.Start(t, gateway.agent("coder").command("wirelatch", "tool", "slow"))
	check.Soon("\n", func() string { return laptop.read("pid") })
	tool, err := strconv.Atoi(strings.TrimSpace(laptop.read("pid")))
	check.Must(err)

	// With no pause between them, and of two kinds, since the kernel merges two of one.
	check.Must(backend.Signal(syscall.SIGTERM))
	backend.Stop(os.Interrupt)
	if syscall.Kill(tool, 0) == nil {
		t.Error("the tool outlived its backend")
	}
	contains(t, laptop.run("wirelatch", "audit", "verify"), "is intact")
}
