package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func fileWrite(t *testing.T) subject {
	root := t.TempDir()
	return subject{
		hcl: fmt.Sprintf(`endpoint "files" "work" { root = %q }`, root), endpoint: "work", verb: "write", otherUse: "stat",
		connect: func(g *gatewaytest.Gateway) func() error {
			agent := client.New("http://"+g.Settings.Proxy, g.Token("coder"), nil)
			return func() error {
				_, err := agent.WriteFile(t.Context(), agentapi.FileWrite{Path: "work/new/" + marker}, strings.NewReader(marker))
				return err
			}
		},
		reached: func() bool {
			_, err := os.Stat(filepath.Join(root, "new"))
			return err == nil
		},
	}
}
