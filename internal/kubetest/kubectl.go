package kubetest

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func program(t testing.TB, name string) string {
	t.Helper()
	return testprograms.Path(t, "kubernetes", name)
}

// Kubectl prepares a real kubectl, which has only the given environment and is
// ended with the test or after a minute.
func Kubectl(t testing.TB, environ []string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program(t, "kubectl"), args...)
	command.Env = append([]string{}, environ...) // nil would mean this process's
	return command
}
