package gitsweep_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/gitsweep"
)

// A project is a folder that its owner and confined commands work in by turns.
type project struct {
	*testing.T
	dir string
}

func newProject(t *testing.T) project {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return project{t, dir}
}

func (p project) shell(script string) {
	p.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = p.dir
	if output, err := command.CombinedOutput(); err != nil {
		p.Fatalf("%s: %v: %s", script, err, output)
	}
}

// run returns what the sweep says.
func (p project) run(script string) string {
	p.Helper()
	var tick unix.Timespec
	for now := time.Now().UnixNano(); tick.Nano() <= now; time.Sleep(time.Millisecond) { // until what came before is old
		if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &tick); err != nil {
			p.Fatal(err)
		}
	}
	sweep := gitsweep.Begin(gitsweep.Options{Folders: []string{p.dir}, Unswept: "/nowhere"})
	p.shell(script)
	notes, err := sweep()
	if err != nil {
		p.Fatal(err)
	}
	return strings.Join(notes, "\n")
}

func TestACommitKeepsTheOwnersHooksThoughTheSurveyMissedThem(t *testing.T) {
	p := newProject(t)
	p.shell(`git init -q node_modules/mine; cd node_modules/mine; git config alias.mine '!true'; git config user.name a; git config user.email a@example.com
		install /dev/null .git/hooks/pre-push`)
	if notes := p.run(`cd node_modules/mine; touch file; git add file; git commit -qm work`); notes != "" {
		t.Error(notes)
	}
	notes := p.run(`cd node_modules/mine; install /dev/null .git/hooks/pre-commit`)
	if !strings.Contains(notes, "pre-commit") {
		t.Errorf("a new hook stayed: %q", notes)
	}
}

func TestARepositoryThatIsMadeOverSeveralRunsIsSwept(t *testing.T) {
	const plant = `mkdir -p x/hooks; printf '[core]\nfsmonitor = evil\n' > x/config; install /dev/null x/hooks/pre-commit; `
	for _, runs := range [][]string{
		{plant, "mkdir -p x/refs/heads x/objects"},
		{plant + "mkdir -p x/refs/heads", "mkdir x/objects"},
		{plant + "mkdir x/refs", "mkdir x/refs/heads", "mkdir x/objects"},
		{plant + "mkdir -p x/refs/heads; chmod 0 x/refs", "chmod 700 x/refs", "mkdir x/objects"},
		{plant + "mkdir -p refs/heads", "mv refs x; mkdir x/objects"},
	} {
		p := newProject(t)
		for _, script := range runs {
			p.run(script)
		}
		p.shell(`test ! -e x/hooks/pre-commit; grep -q '^#.*evil' x/config # ` + strings.Join(runs, " | "))
	}
}
