package tool_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestARootWithTooMuchToHideIsRefused(t *testing.T) {
	r := newRig(t)
	r.owner("cd other; for i in $(seq 1501); do echo $i/seen $i/x.private; done >../list; mkdir $(seq 1501); xargs touch <../list")
	r.refused("more than 1500 paths", "read", "true")
}

func TestAnAgentsFurtherProgramsWait(t *testing.T) {
	r := newRig(t)
	most, dir := fit.ToDescriptors(64), t.TempDir()
	r.Reconfigure(`
agent "coder" {}
agent "narrow" {}
endpoint "tool" "sh" {
  command     = ["sh", "-c"]
  unsandboxed = true
  timeout     = "5m"
}
allow "runs" {
  endpoints = [endpoint.sh]
  verbs     = ["run"]
}`)
	gate, err := os.Create(filepath.Join(dir, "gate"))
	if err == nil {
		err = syscall.Flock(int(gate.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		t.Fatal(err)
	}
	var calls sync.WaitGroup
	for range most + 2 {
		calls.Go(func() {
			script := fmt.Sprintf("cd %q && echo >>started && exec flock -s gate true", dir)
			if output, err := r.agent.RunTool(t.Context(), agentapi.ToolCall{Tool: "sh", Args: []string{script}}); err != nil || output.ExitCode != 0 {
				t.Errorf("got %s (%v)", output.Stderr, err)
			}
		})
	}
	started := func() int {
		lines, _ := os.ReadFile(filepath.Join(dir, "started")) // there is none at first
		return len(lines)
	}
	gatewaytest.Eventually(t, "the calls to be admitted", func() bool { return started() >= most && len(r.Connections()) == most+2 })
	r.as(t, "narrow").prints("sh", "echo mine", "mine")
	if got := started(); got != most {
		t.Errorf("%d have started", got)
	}
	_ = gate.Close()
	calls.Wait()
}
