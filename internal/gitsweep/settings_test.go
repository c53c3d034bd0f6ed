package gitsweep

import (
	"os/exec"
	"strings"
	"testing"
)

func TestWhatGitReadsInDisarmedSettings(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"harmless", "[core]\r\n\tBare = false\r\n[remote \"a b\"]\n url = x", "core.bare=false\nremote.a b.url=x\n"},
		{"a program", "[core]\nfsmonitor = x\nbare\n[include]\npath = x\n", "core.bare\n"},
		{"beside its heading", "[user]\n[core] pager = x\nname = y\n", ""},
		{"a continued line", "[user]\nname = x\\\n[core]\npager = x\n", ""},
		{"a continued heading", "[alias]\n[user \"\\\"]\nname = !x\n", ""},
		{"an old heading", "[remote]\n[filter.x]\nurl = x\nclean = x\n", ""},
		{"a lone carriage return", "[core]\nbare\rpager = x\n", ""},
		{"after a comment", "[core]\n# x\\\npager = x\n", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			git := exec.Command("git", "config", "--file", "-", "--list")
			git.Stdin = strings.NewReader(disarmed(tt.text, func(setting) bool { return false }))
			if got, err := git.CombinedOutput(); err != nil || string(got) != tt.want {
				t.Errorf("git read %q (%v), want %q", got, err, tt.want)
			}
		})
	}
}
