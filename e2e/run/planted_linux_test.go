package run_test

import (
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// givesDelegations reports whether the kernel and the disk can hold back a rename.
func (m *machine) givesDelegations(name string) bool {
	file, err := os.Open(m.path(name))
	check(m.t, err)
	defer file.Close()
	var toRead [8]byte
	_, _, errno := unix.Syscall(unix.SYS_FCNTL, file.Fd(), unix.F_SETDELEG, uintptr(unsafe.Pointer(&toRead))) //nolint:gosec // the kernel reads it
	return errno == 0
}

func TestAHiddenFileThatIsReplacedIsNeverRead(t *testing.T) {
	t.Parallel()
	const reading = `touch ready; while :; do read -r line < private && echo "$line" > seen; done 2>/dev/null`
	for name, save := range map[string]string{
		"renamed over":         `mv ../draft private`,
		"moved away and made":  `mv private ../old; cp ../draft private`,
		"removed and made":     `rm private; cp ../draft private`,
		"opened, then renamed": `exec 3>> private; mv ../draft private 3>&- & exec 3>&-; wait`,
		"written, then moved":  `echo hunter2 >> private; mv ../draft private`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.write("private", "hunter1\n")
			m.write("../draft", "hunter2\n")
			leased := m.givesDelegations("private")
			_, wait := m.background(reading, "--hide", "private")
			m.outside(save)
			if !leased {
				wait(137, "private was replaced from outside")
			} else if wait(137, "killed before "+m.path("private")+" was changed"); m.read("seen") != "" {
				t.Errorf("the command read %q", m.read("seen"))
			}
			if m.read("private") != "hunter2\n" {
				t.Errorf("the saved file holds %q", m.read("private"))
			}
		})
	}
}

func TestAHiddenFileCanBeWrittenInPlace(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("private", "hunter1\n")
	_, wait := m.background(`mv private x; rm private; echo > private; touch ready; until [ -e go ]; do sleep 0.01; done; ! cat private`, "--hide", "private")
	m.outside(`cat private; echo hunter2 > private; echo hunter3 >> private; touch go`)
	wait(0)
}

func TestNestedRepositoriesRunNothingAfterwards(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.outside(`git init -q; git init -q library; git init -q deps/mine; cd deps/mine; git config alias.mine '!echo my alias'
		printf '#!/bin/sh\necho my hook\n' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit`)
	m.expect(m.confined(`! git -C library config core.fsmonitor x && ! touch library/.git/hooks/pre-commit && git -C library commit -q --allow-empty -m work`), 0)

	output := m.expect(m.confined(`set -e
		plant() {
			git -C $1 commit -q --allow-empty -m work; git -C $1 remote add origin https://example.com/x.git
			hook=$(git -C $1 rev-parse --absolute-git-dir)/hooks/pre-commit
			printf '#!/bin/sh\ntouch $BASE/ran\n' > $hook; chmod +x $hook; git -C $1 config core.fsmonitor 'touch $BASE/ran; false'
		}
		git init -q new; git init -q locked/in; git init -q --separate-git-dir plain apart; git init -q --separate-git-dir ~/kept away
		for repository in new locked/in apart away deps/mine; do plant $repository; done
		printf '[core] fsmonitor = "touch $BASE/ran"\n' >> new/.git/config
		echo "gitdir: ../../../.local/state/wirelatch/homes/coder/kept" > away/.git
		git add new 2>/dev/null; chmod 500 new/.git new/.git/hooks; chmod 100 locked`), 0, "new/.git/config", "locked/in/.git/hooks/pre-commit", "away/.git")
	if strings.Contains(output, "post-commit") {
		t.Errorf("the user's own hook was touched:\n%s", output)
	}
	m.expect(m.command("/bin/sh", "-ec", `chmod 700 locked new/.git new/.git/hooks; git status; git -C away status
		for repository in new locked/in apart deps/mine; do git -C $repository status; git -C $repository commit --allow-empty -m mine; git -C $repository remote get-url origin; done
		git -C deps/mine mine; ! test -e $BASE/ran`), 0, "my hook", "my alias")

	// Ordinary work with repositories leaves nothing to switch off.
	if output := m.expect(m.confined(`set -e; git clone -q new deps/copy; cd deps/copy; git worktree add -q ../tree
		git -c protocol.file.allow=always submodule -q add "$PWD/../mine" inner; git commit -qm inner; git -C ../mine commit -q --allow-empty -m more 2>/dev/null`), 0); strings.Contains(output, "your own git") {
		t.Errorf("the run printed:\n%s", output)
	}
}
