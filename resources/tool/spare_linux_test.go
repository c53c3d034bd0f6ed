package tool_test

import (
	"testing"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Each call leaves a sandbox for the next, whose mounts the owner's changes drop or move.
func TestASandboxMadeAheadShowsTheFilesAsTheyAreNow(t *testing.T) {
	r := newRig(t)
	for _, change := range []string{
		"true",
		"echo " + hidden + " > new; mv new .env",
		"mv conf/secrets old; mkdir conf/secrets; mv old/token conf/secrets; rmdir old",
		"cp -a conf new; rm -r conf; mv new conf",
		"cp -a ci new; rm -r ci; mv new ci",
		"cd ..; mv app $HOME/old; cp -a $HOME/old app",
	} {
		r.prints("write", "echo before > src/main.go; touch /tmp/left", "")
		r.owner("cd app; " + change + "; echo after > " + r.root + "/app/src/main.go")
		r.prints("write", "cat .env conf/secrets/token; echo more >> ci/build; cat src/main.go ci/build; ls -A /tmp", "after\nsteps")
	}
}

func TestTheBridgePassesACallOnWhole(t *testing.T) {
	r := newRig(t)
	for range 2 {
		r.prints("both", `cat; echo " $HOME $PWD"; ls /proc/self/fd`, "input /tmp /files\n0\n1\n2\n3")
		output, err := r.agent.RunTool(t.Context(), agentapi.ToolCall{Tool: "both", Args: []string{`test -c /dev/stdin && printf '[%s]' "$0" "$1"`, "", "a\nb"}})
		if err != nil || string(output.Stdout) != "[][a\nb]" {
			t.Errorf("got %q, %v", output.Stdout, err)
		}
	}
	if _, err := r.agent.RunTool(t.Context(), agentapi.ToolCall{Tool: "both", Args: []string{"true\x00vNAME=value"}}); err == nil {
		t.Error("an argument with a NUL in it was run")
	}
}
