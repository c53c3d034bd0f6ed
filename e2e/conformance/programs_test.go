package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// programSubject is for a call that, if it runs, makes the file at path.
func programSubject(s subject, path string, call func(*client.Client) (agentapi.Output, error)) subject {
	s.connect = func(g *gatewaytest.Gateway) func() error {
		agent := client.New("http://"+g.Settings.Proxy, g.Token("coder"), nil)
		return func() error {
			_, err := call(agent)
			return err
		}
	}
	s.reached = func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
	return s
}

func gitAdd(t *testing.T) subject {
	root := t.TempDir()
	if output, err := exec.Command("sh", "-ec", `cd "$0"; git init --template=; touch `+marker, root).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	s := subject{hcl: fmt.Sprintf(`endpoint "files" "work" { root = %q }
allow "files" {
  endpoints = [endpoint.work]
  verbs     = ["read", "write"]
}`, root), endpoint: "work", verb: "git-write", otherUse: "git-read"}
	return programSubject(s, filepath.Join(root, ".git", "index"), func(agent *client.Client) (agentapi.Output, error) {
		return agent.Git(t.Context(), agentapi.GitCall{Repository: "work", Args: []string{"add", marker}})
	})
}

func toolRun(t *testing.T) subject {
	path := filepath.Join(t.TempDir(), marker)
	s := subject{hcl: "endpoint \"tool\" \"touch\" {\n command = [\"touch\"]\n unsandboxed = true\n}", endpoint: "touch", verb: "run", otherUse: "inspect"}
	return programSubject(s, path, func(agent *client.Client) (agentapi.Output, error) {
		return agent.RunTool(t.Context(), agentapi.ToolCall{Tool: "touch", Args: []string{path}})
	})
}
