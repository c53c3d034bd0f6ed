package execgate_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/agent/execgate"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const refused = `(rule "forbidden"): not that one`

func loader() string { return must(filepath.Glob("/lib*/ld-linux-*.so.*"))[0] }

func TestEveryWayToStartIsJudged(t *testing.T) {
	r := newRig(t, "")
	ways := []string{
		"%s", "$P/%s", "cd $P && ./%s", "/../$P/again/../" + filepath.Base(programs) + "/%s", "env %s", "cd $P && /proc/self/cwd/%s",
		"starter search %s", "starter thread $P/%s", "starter vfork $P/%s", "starter descriptor $P/%s", "starter folder $P/%s",
		"starter proc $P/%s", "starter dev $P/%s", loader() + " --inhibit-cache --argv0 x $P/%s",
	}
	if runtime.GOARCH == "amd64" {
		ways = append(ways, "starter i386 $P/%s")
		expect(t, r.run("starter x32 $P/forbidden it ran"), refused, "!it ran")
	}
	for _, way := range ways {
		t.Log(way)
		expect(t, r.run(fmt.Sprintf(way+" it ran; "+way+" so did this", "fine", "forbidden")), "it ran\n", refused, "!so did this")
	}
}

func TestAProgramIsJudgedByAllItsNames(t *testing.T) {
	r := newRig(t, "")
	for _, line := range []string{"innocent", "alias-forbidden", "busybox forbidden", "ln -s $P/busybox x; bash -c 'exec -a forbidden ./x \"$0\" \"$1\"'"} {
		expect(t, r.run(line+" it ran"), refused, "!it ran")
	}
	expect(t, r.run("starter memory $P/fine it ran"), "exec /(unnamed)/memfd:_.._usr_bin_ls", "Operation not permitted", "!it ran")
}

func TestScriptsAreJudgedWithTheirInterpreters(t *testing.T) {
	r := newRig(t, "")
	r.script("plain", "#! "+programs+"/fine  one  argument \t\n")
	r.script("nested", "#!"+r.dir+"/plain\n")
	r.script("unended", "#!"+programs+"/fine x ")
	r.script("bare", "echo no first line\n")
	r.script("bad", "#!"+programs+"/forbidden\n")
	r.script("forbidden", "#!/bin/sh\necho it ran\n")
	r.script("windows", "#!/bin/sh\r\n")
	expect(t, r.run("./plain a; ./nested b; ./unended; ./bare; starter descriptor ./plain c; ./windows; ./plain.text; ./missing"),
		"one  argument ./plain a\n", "one  argument "+r.dir+"/plain ./nested b\n", "x  ./unended\n", "no first line\n", "one  argument /dev/fd/3 c\n",
		"./windows: not found", "./plain.text: Permission denied", "./missing: not found", "!wirelatch")
	if effects := r.decisions(r.dir + "/nested")[0].Effects; len(effects) != 3 || effects[2].Target != programs+"/fine" {
		t.Errorf("a nested script has the effects %v", effects)
	}
	expect(t, r.run("./bad"), refused, "!./bad\n")
	expect(t, r.run("./forbidden"), refused, "!it ran")
}

func TestAPathSearchAsksOnce(t *testing.T) {
	r := newRig(t, "")
	if output := r.run("forbidden; starter search fine"); strings.Count(output, refused) != 1 {
		t.Errorf("want one refusal in:\n%s", output)
	}
	if records := r.decisions(programs); len(records) != 3 {
		t.Errorf("want a decision each on forbidden, starter and fine, got %v", records)
	}
}

func TestTheSettingIsJudgedAndRecorded(t *testing.T) {
	r := newRig(t, "")
	expect(t, r.run(`echo it ran | xargs sh -c 'fine "$0" "$1"; true'`), `rule "from-xargs"`, "!it ran")
	shell := "parent=" + must(filepath.EvalSymlinks("/bin/sh"))
	want := []string{"dir=" + r.dir, "project=" + r.dir, "home=/no/home", shell, "parent=/usr/bin/xargs", shell}
	if got := r.decisions(programs + "/fine")[0].Params; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnusualArgumentsArriveWhole(t *testing.T) {
	r := newRig(t, "")
	expect(t, r.run(`fine $(seq 50000) | wc -w; fine "" "$(printf '\377')" "$(printf %0100000d 1)" | wc -c`), "50000\n", "100004\n", "!wirelatch")
}

func TestAFailedExecLeavesItsProcessAsItWas(t *testing.T) {
	expect(t, newRig(t, "").run("starter retry $P/fine it ran"), "it ran\n")
}

func TestAHeldCommandBlocksNoOther(t *testing.T) {
	r := newRig(t, "")
	j := r.start("held1 first ran & read x; held2 second ran & read x; fine meanwhile; wait")
	first := r.AwaitHold()
	j.await("until a person answers. Hold " + first.ID)
	j.enter()
	gatewaytest.Eventually(t, "two holds", func() bool { return len(r.Pending()) == 2 })
	j.enter()
	j.await("meanwhile")
	expect(t, j.String(), "!first ran", "!second ran")
	r.Settle(first, true, "")
	j.await("first ran")
	r.Settle(r.AwaitHold(), false, "not today")
	expect(t, j.wait(), "not today", "!second ran")
	if first.Text != programs+"/held1 first ran" || first.Params[0] != "dir="+r.dir {
		t.Errorf("the card is %+v", first.Card)
	}
}

func TestAnInterruptEndsTheWait(t *testing.T) {
	r := newRig(t, "")
	j := r.start("held1 it ran & read x; kill $!; wait; fine after")
	r.AwaitHold()
	j.enter()
	gatewaytest.Eventually(t, "the gateway to hear of it", func() bool { return strings.Contains(r.AuditText(), "the client left") })
	expect(t, j.wait(), "after", "!it ran")
}

func TestWhatChangesAfterTheVerdictIsKilled(t *testing.T) {
	r := newRig(t, "")
	r.script("held-script", "#!/bin/echo\n")
	r.script("other", "#!/bin/echo\n")
	for way, program := range map[string]string{"argument": "$P/held1", "program": "$P/held1", "folder": "$P/held1", "script": "./held-script"} {
		j := r.start("starter change-" + way + " " + program + " it ran")
		hold := r.AwaitHold()
		if way == "script" {
			must(0, os.Rename(r.dir+"/other", r.dir+"/held-script"))
		}
		j.enter()
		j.await("changed")
		r.Settle(hold, true, "")
		expect(t, j.wait(), "what the kernel loaded is not the command that was allowed", "Killed", "!t ran")
	}
	if kills := strings.Count(r.AuditText(), "the process was killed"); kills != 4 {
		t.Errorf("%d kills are on record, want 4", kills)
	}
}

func TestNothingStartsOnceTheGateHasEnded(t *testing.T) {
	r := newRig(t, "")
	j := r.start("starter listen $P/fine it ran; for i in 1 2 3 4; do fine it ran; done; starter listen $P/fine")
	j.await("ready")
	j.endGate()
	j.enter()
	expect(t, j.wait(), "listener: Device or resource busy", "starter: Function not implemented", "!it ran")
}

func TestNothingStartsWithoutAVerdict(t *testing.T) {
	r := newRig(t, "")
	j := r.start("echo ready; read x; fine it ran")
	j.await("ready")
	r.Reconfigure(`agent "coder" {}`)
	j.enter()
	expect(t, j.wait(), "the agent has no exec endpoint", "!it ran")
}

func TestDebuggersAreRefusedByDefault(t *testing.T) {
	expect(t, newRig(t, "").run("strace -o /dev/null fine it ran"), "debuggers = true", "!it ran")
}

func TestWhatADebuggerStartsIsJudged(t *testing.T) {
	r := newRig(t, "debuggers = true")
	expect(t, r.run("strace -f -o /dev/null sh -c 'fine it ran; forbidden so did this'"), "it ran\n", refused, "!so did this")
	expect(t, strings.Join(r.decisions(programs + "/fine")[0].Params, " "), "traced=true")
}

func TestAsk(t *testing.T) {
	r := newRig(t, "")
	if err := execgate.Ask(t.Context(), r.client("coder"), []string{"ls"}, r.dir); err != nil {
		t.Error(err)
	}
	err := execgate.Ask(t.Context(), r.client("coder"), []string{"./innocent"}, programs)
	if refusal, ok := errors.AsType[*execgate.Refusal](err); !ok || !strings.Contains(refusal.Text, refused) {
		t.Errorf("got %v, want a refusal", err)
	}
	if err := execgate.Ask(t.Context(), r.client("ungated"), []string{"ls"}, r.dir); !errors.Is(err, execgate.ErrNoEndpoint) {
		t.Errorf("got %v for an agent with no exec endpoint", err)
	}
}
