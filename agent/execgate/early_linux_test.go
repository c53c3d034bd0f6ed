package execgate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// again starts the same program without end, so the next is likely to be loaded before its verdict.
const again = `echo ready; n=0; while n=$((n+1)); busy "[$n]"; do :; done; echo "ended at $n"`

func (r *rig) startAgain(line string) *job {
	r.script("busy", "#!/bin/echo\n")
	j := r.start("PATH=$PWD:$PATH; " + line)
	j.await("[3]")
	return j
}

func (r *rig) addRule(verdict, when string) {
	r.Reconfigure(`endpoint "exec" "shell" {}` + rules + verdict + ` "busy" {
		endpoints = [endpoint.shell]
		verbs     = ["exec"]
		targets   = ["**/busy"]
		` + when + "\n}")
}

// lastNeverRan fails the test if the command that ended the loop printed its number.
func lastNeverRan(t *testing.T, output string) {
	t.Helper()
	_, last, ended := strings.Cut(output, "ended at ")
	if !ended || strings.Contains(output, "["+strings.TrimSpace(last)+"]\n") {
		t.Errorf("the output ends with:\n%s", output[max(0, len(output)-500):])
	}
}

func TestAProgramThatWasJustAllowedIsStillJudged(t *testing.T) {
	r := newRig(t, "")
	j := r.startAgain(again)
	r.addRule("deny", "")
	output := j.wait()
	expect(t, output, `rule "busy"`)
	lastNeverRan(t, output)
}

func TestAProgramThatWasJustAllowedCanBeHeld(t *testing.T) {
	r := newRig(t, "")
	j := r.startAgain(again)
	r.addRule("hold", "")
	held := r.AwaitHold()
	number := held.Text[strings.LastIndex(held.Text, "["):strings.LastIndex(held.Text, "]")+1] + "\n"
	expect(t, j.String(), "!"+number)
	r.Settle(held, true, "")
	j.await(number)
	r.Settle(r.AwaitHold(), false, "enough")
	lastNeverRan(t, j.wait())
}

func TestASignalEndsTheWaitOfAProgramThatIsLoaded(t *testing.T) {
	r := newRig(t, "")
	j := r.startAgain(`n=0; while n=$((n+1)); busy "[$n]" & echo $! > pid; wait $!; do :; done & read x; kill $(cat pid); wait; echo ended`)
	r.addRule("hold", "")
	r.AwaitHold()
	gatewaytest.Eventually(t, "the shell to note its child", func() bool {
		pid := strings.TrimSpace(r.read("pid"))
		return pid != "" && strings.Contains(r.read("/proc/"+pid+"/status"), "State:")
	})
	j.enter()
	expect(t, j.wait(), "ended")
}

func TestAVerdictThatTurnsOnArgumentsFailsTheCall(t *testing.T) {
	r := newRig(t, "")
	r.addRule("deny", `when = contains(exec.args, "[5]")`)
	output := r.startAgain(again).wait()
	expect(t, output, "Operation not permitted", "ended at 5", "!Killed")
	lastNeverRan(t, output)
}

func TestASpentBudgetFailsTheCall(t *testing.T) {
	r := newRig(t, "")
	r.addRule("allow", "budget_actions = 4")
	output := r.startAgain(again).wait()
	expect(t, output, "Operation not permitted", "ended at 5", "!Killed")
	lastNeverRan(t, output)
}

func (r *rig) read(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.dir, name)
	}
	text, _ := os.ReadFile(name) // a missing file reads as empty
	return string(text)
}
