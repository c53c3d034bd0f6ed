package config

import (
	"os"
	"strings"
	"testing"
)

func TestAnotherUsersStateIsRefused(t *testing.T) {
	own, others := Settings{StateDir: t.TempDir()}, Settings{StateDir: "/usr"}
	if os.Geteuid() == 0 {
		others.StateDir = t.TempDir()
		if err := os.Chown(others.StateDir, 54321, 54321); err != nil {
			t.Fatal(err)
		}
	}
	if err := own.MakeStateDir(); err != nil {
		t.Error(err)
	}
	if err := others.MakeStateDir(); err == nil || !strings.Contains(err.Error(), "(sudo -u ") {
		t.Errorf("got %v, want the user to run as", err)
	}
}
