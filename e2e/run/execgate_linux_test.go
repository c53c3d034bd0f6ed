package run_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/starter"
)

// gatedMachine has the preset, and in place of each dangerous program one that only prints.
func gatedMachine(t *testing.T) *machine {
	t.Parallel()
	m := newMachine(t)
	preset, err := starter.Presets([]string{"development-commands"})
	check(t, err)
	m.configure(strings.Replace(preset, `agent "coder" {}`, "", 1))
	m.write("stand-ins/cli.js", "#!/usr/bin/env sh\necho stand-in \"$@\"\n")
	m.outside("cd stand-ins; chmod +x cli.js; ln -s cli.js npm; cp /bin/echo rm; cp /bin/echo sudo")
	return m
}

func TestTheExecGate(t *testing.T) {
	m := gatedMachine(t)
	m.expect(m.confined("echo it ran"), 1, "could not be judged")
	m.serve()
	m.expect(m.confined(`echo gate=$WIRELATCH_EXEC_GATE; git init -q other; stand-ins/rm -rf other; stand-ins/rm -rf ~; echo status $?
		cp /bin/echo /tmp/only-inside; /tmp/only-inside private; /proc/self/exe -c 'echo again'`), 0,
		"gate=1\n", "-rf other\n", `(rule "remove-home-or-root")`, "status 126\n", "private\n", "again\n")
	m.expect(m.command(m.program, "run", "coder", "--", "stand-ins/sudo", "ls"), 126, `(rule "other-users")`)

	// What git runs for itself is not held.
	m.expect(m.confined(`set -e; git init -q repo; cd repo; echo 1 >a; git add a; git commit -qm a; echo 2 >a; touch b; git stash -qu; git gc -q`), 0)

	_, wait := m.background(`touch ready; stand-ins/npm publish --otp 123456`)
	var id string
	gatewaytest.Eventually(t, "a hold", func() bool {
		match := regexp.MustCompile(`"id": "(\S+)"`).FindStringSubmatch(m.outside(m.program + " holds list --json"))
		if match != nil {
			id = match[1]
		}
		return match != nil
	})
	m.expect(m.command(m.program, "holds", "show", id), 0, "stand-ins/npm publish --otp '[redacted]'")
	m.outside(m.program + " holds approve " + id)
	wait(0, "until a person answers", "stand-in publish --otp 123456")

	// The log has all that a replay needs, and what learning does.
	m.outside(`sed 's/contains(exec.places, "home") ||/contains(exec.places, "inside") ||/' $WIRELATCH_CONFIG >stricter.hcl`)
	m.expect(m.command(m.program, "policy", "diff", policy, "stricter.hcl", "--audit", "../ops/state/audit"), 0, `allow -> deny by deny "remove-home-or-root": 1,`)
	m.expect(m.command(m.program, "policy", "learn", "coder", "--all"), 0, "/usr/bin/git")
	m.expect(m.command(m.program, "policy", "explain", "rm -rf ~"), 0, "Verdict   deny")
	m.expect(m.command(m.program, "doctor"), 0, "ok    kernel: `wirelatch run` can confine", "ok    endpoint commands")
}

func TestGatedCommandsOutlastARestartOfTheGateway(t *testing.T) {
	m := gatedMachine(t)
	gateway := m.serve()
	m.outside("mkfifo go")
	_, wait := m.background(`echo >ready; read x <go; /bin/echo too early; echo >ready; read x <go; /bin/echo later`)
	gateway.Stop(os.Interrupt)
	m.outside("echo >go")
	gatewaytest.Eventually(t, "the first command to end", func() bool { return m.read("ready") != "" })
	m.serve()
	m.outside("echo >go")
	wait(0, "no answer from the gateway", "Operation not permitted", "later\n")
}
