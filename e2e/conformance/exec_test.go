package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

// execCommand has no upstream: its action is done once the program has run.
func execCommand(t *testing.T) subject {
	project, home := t.TempDir(), t.TempDir()
	return subject{
		hcl: `endpoint "exec" "shell" {}`, endpoint: "shell", verb: "exec", otherUse: "exec", otherScope: `targets = ["/usr/bin/true"]`,
		connect: func(g *gatewaytest.Gateway) func() error {
			command := exec.CommandContext(t.Context(), testprograms.Wirelatch(t), "run", "-c", g.ConfigPath, "coder", "--", "touch", marker)
			command.Dir, command.Env = project, []string{"HOME=" + home, "PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
			return func() error {
				if output, err := command.CombinedOutput(); err != nil {
					return fmt.Errorf("%w: %s", err, output)
				}
				return nil
			}
		},
		reached: func() bool {
			_, err := os.Stat(filepath.Join(project, marker))
			return err == nil
		},
	}
}
