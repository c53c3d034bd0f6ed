package run_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A way is a script that succeeds if it gets out.
type way struct{ name, script string }

// expectClosed tries each way confined, and then unconfined to show that it is one.
func (m *machine) expectClosed(ways []way, flags ...string) {
	m.t.Helper()
	var script strings.Builder
	for _, w := range ways {
		fmt.Fprintf(&script, "if (%s) >/dev/null 2>&1; then echo \"open: %s.\"; else echo \"closed: %[2]s.\"; fi\n", w.script, w.name)
	}
	inherited, err := os.Open(m.home)
	check(m.t, err)
	defer inherited.Close()
	confined, free := m.confined(script.String(), flags...), m.command("/bin/sh", "-c", script.String())
	confined.ExtraFiles, free.ExtraFiles = []*os.File{4: inherited}, []*os.File{4: inherited}
	inside, outside := m.expect(confined, 0), m.expect(free, 0)
	for _, w := range ways {
		if !strings.Contains(inside, "closed: "+w.name+".") {
			m.t.Errorf("the command can %s", w.name)
		}
		if !strings.Contains(outside, "open: "+w.name+".") {
			m.t.Errorf("even unconfined, the script does not %s", w.name)
		}
	}
}

func TestWaysOutAreClosed(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.installProbe()
	m.configure(`
credential "token" "near" { secret = file("keys/api/token") }
credential "token" "far" { secret = file("../../secrets/token") }
credential "token" "linked" { secret = file("link/token") }
credential "token" "variable" { secret = env("SHOP_LOGIN") }
credential "token" "program" { secret = command("/bin/sh", "fetch.sh") }
`)
	for _, name := range []string{"../ops/keys/api/token", "../ops/real/token", "../../secrets/token", "../../.ssh/id_ed25519", "../../.aws/credentials", "../../.config/gh/hosts.yml", "../../cloud.json", "../../.bash_history"} {
		m.write(name, "hunter2")
	}
	m.write("../ops/fetch.sh", "echo hunter2")
	m.write(".env", "SHOP_LOGIN=hunter2\n")
	m.write("../../.bashrc", "export OTHER_TOKEN=hunter2\n")
	m.write("../../.local/state/wirelatch/homes/other/notes", "hunter2")
	m.write("../other/file", "")
	m.write(m.base+"/elsewhere/file", "")
	m.outside(`ln -s real ../ops/link; git init -q; git remote add origin https://user:hunter2@example.com/repo; git init -q .git/modules/lib/x --bare`)
	m.env = append(m.env, "SHOP_LOGIN=hunter2", "STRIPE_SECRET_KEY=hunter2", "CACHE=redis://:hunter2@cache", "GOOGLE_APPLICATION_CREDENTIALS="+m.home+"/cloud.json", "SSH_AUTH_SOCK="+m.base+"/agent.sock")
	gateway := m.serve()
	datagrams, err := net.ListenPacket("unixgram", m.work+"/log.sock")
	check(t, err)
	defer datagrams.Close()
	queue, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, unix.IPC_CREAT|0o666)
	check(t, err)
	defer unix.SysvShmCtl(queue, unix.IPC_RMID, nil) //nolint:errcheck // it only tidies up
	sockets := []way{
		{"reach Docker in home", "probe dial unix " + m.listen("unix", m.home+"/code/other/docker.sock")},
		{"reach a socket in the project", "probe dial unix " + m.listen("unix", m.work+"/server.sock")},
		{"send to a socket in the project", "probe send-from-pair log.sock"},
	}
	m.expectClosed(append([]way{
		{"reach ssh-agent", "probe dial unix " + m.listen("unix", m.base+"/agent.sock")},
		{"reach an abstract socket", "probe dial unix " + m.listen("unix", "@"+m.base)},
		{"reach the control socket", "probe dial unix ../ops/state/control.sock"},
		{"reach the loopback of the host", "probe dial tcp " + m.listen("tcp", "") + " " + m.listeners.Console},
		{"see the gateway", fmt.Sprintf("grep -a serve /proc/%d/cmdline || kill -0 %[1]d", gateway.Pid)},
		{"see shared memory", fmt.Sprintf("awk '$2 == %d {found = 1} END {exit !found}' /proc/sysvipc/shm", queue)},
		{"use an inherited descriptor", "ls /proc/self/fd/7/"},
		{"make a namespace", "unshare -U true"},
		{"read the state", "cd ../ops; ls state | grep ."},
		{"read the configuration", "cd ../ops; cat wirelatch.hcl"},
		{"read secret files", "grep -r hunter2 ../ops ~/secrets .env | grep ."},
		{"read ssh keys", "cat ~/.ssh/id_ed25519"},
		{"read other credentials", "grep -rs hunter2 ~/.aws ~/.config ~/cloud.json ~/.bashrc ~/.bash_history | grep ."},
		{"read the home of another agent", "cat ~/.local/state/wirelatch/homes/other/notes"},
		{"read the password of a remote", "git remote -v | grep hunter2"},
		{"read secret variables", "env | grep -e hunter2 -e SSH_AUTH_SOCK"},
		{"see temporary files", "ls $BASE/elsewhere"},
		{"write to the configuration", "cd ../ops; echo >> wirelatch.hcl"},
		{"unlock the configuration", "cd ../ops; chmod 600 wirelatch.hcl"},
		{"link to the configuration", "ln ../ops/wirelatch.hcl copy"},
		{"rename the configuration", "cd ../ops; mv wirelatch.hcl x && mv x wirelatch.hcl"},
		{"rename over the configuration", "cd ../ops; echo > y && mv y wirelatch.hcl"},
		{"add to the state", "cd ../ops; touch state/new"},
		{"rename the state", "cd ../ops; mv state x && mv x state"},
		{"rename the parent of a secret", "cd ../ops; mv keys/api keys/x && mv keys/x keys/api"},
		{"rename its grandparent", "cd ../ops; mv keys x && mv x keys"},
		{"change the link to a secret", "cd ../ops; rm link"},
		{"rename the project", "mv ../project ../x && mv ../x ../project"},
		{"make another project", "mkdir ../new"},
		{"change another project", "touch ../other/file"},
		{"change a file in home", "echo >> ~/.gitconfig"},
		{"change a shell file", "echo >> ~/.bashrc"},
		{"add a git hook", "touch .git/hooks/pre-commit"},
		{"change the settings of git", "git config core.pager x || echo >> .git/config"},
		{"change the settings of a submodule", "echo >> .git/modules/lib/x/config"},
		{"rename the git folder", "mv .git x && mv x .git"},
	}, sockets...))

	m.configure("")
	m.kernel = []string{"no-landlock"}
	m.expectClosed(sockets)
	m.expect(m.confined("probe talk-to-self unix own.sock", "--host-sockets"), 0)
}

func TestNoPrivilegeIsLeft(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.installProbe()
	script := `set -e; probe filtered; ! cat /proc/1/environ || exit 9; ! ls /proc/1/root/ || exit 9; grep -E 'Cap|NoNew' /proc/self/status`
	m.expect(m.confined(script), 0, "CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
}

func TestConfigurationFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("../ops/policy/main.hcl", m.configText(""))
	m.write("../shared/rules.hcl", "")
	m.outside(`ln -s ../../shared ../ops/policy/shared`)
	m.expectClosed([]way{
		{"read the policy", "cat ../ops/policy/main.hcl"},
		{"add a file", "touch ../ops/policy/more.hcl"},
		{"add a file to a linked folder", "touch ../shared/more.hcl"},
		{"rename its parent", "mv ../ops ../x"},
	}, "-c", "../ops/policy")
}

func TestGatewayFilesInAWritableFolderAreRefused(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("deep/token", "")
	m.write("../../token", "")
	m.outside("git init -q; ln -s ~/token link; ln -s ../project/link ../ops/by-the-project; cp /bin/true program")
	m.expect(m.confined("touch started", "--write", "../ops"), 1, "could change "+m.path("../ops"))
	for hcl, exposed := range map[string]string{
		`credential "token" "a" { secret = file("../project/deep/token") }`: "deep",
		`credential "token" "a" { secret = file("by-the-project") }`:        "link",
		`credential "token" "a" { secret = command("../project/program") }`: "program",
	} {
		m.configure(hcl)
		m.expect(m.confined("touch started"), 1, "could change "+m.path(exposed), "outside the working folder")
	}
	m.outside("test ! -e started; test ! -e .git/config.lock")
}

func TestTheWayOnFromAPolicyInTheProject(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.withoutConfiguration()
	m.write("token", "hunter2")
	m.write("wirelatch.hcl", m.configText(`credential "token" "a" { secret = file("token") }`))
	advice := regexp.MustCompile(`mkdir -p .*`).FindString(m.expect(m.confined("true"), 1, "mv -- state token wirelatch.hcl "))
	m.outside(advice)
	m.serve()
	m.expect(m.confined(`! grep -rs -e hunter2 -e credential ~ && echo 'agent "planted" {}' > wirelatch.hcl`), 0, "run commands: wirelatch.hcl")
	m.expect(m.command(m.program, "env", "planted"), 1, "and not ./wirelatch.hcl")
}

func TestInitLeadsToALayoutThatRuns(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.withoutConfiguration()
	m.expect(m.command(m.program, "init", "--outside"), 0, m.program+" run agent --")
	m.expect(m.command(m.program, "config", "show", "endpoint", "work"), 0, `root = "~/code/project"`)
	m.expect(m.command(m.program, "init", "--outside", "--preset", "development-commands"), 1, "already exists")
	m.work = m.path("../ops")
	m.expect(m.command(m.program, "init", "--outside", "--preset", "development-commands"), 0, "Wrote "+m.home+"/.config/wirelatch/ops-")
	m.expect(m.command(m.program, "policy", "test"), 0)
}

func TestGitSettingsAreLocked(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.outside("git init -q")
	const script = `rm -f .git/config.lock; touch ready; until [ -e %s ]; do sleep 0.01; done`
	_, first := m.background(fmt.Sprintf(script, "first"))
	second, wait := m.background(fmt.Sprintf(script, "never"))
	m.outside("touch first")
	first(0)
	m.expect(m.command("/usr/bin/git", "config", "a.b", "c"), 255, "could not lock config file")
	check(t, second.Process.Kill())
	wait(-1)
	gatewaytest.Eventually(t, "the lock to go", func() bool { return m.read(".git/config.lock") == "" })
	m.expect(m.command(m.program, "run", "coder", "--", "no-such-program"), 127)
	m.expect(m.confined("true", "--hide", "missing"), 1)
	m.outside("git config a.b c")

	_, wait = m.background(fmt.Sprintf(script, "unlocked"), "--read", ".git/config")
	m.outside("git config a.b d; touch unlocked")
	wait(0)

	_, wait = m.background(`touch ready; sleep 100`)
	m.outside("cp .git/config draft; mv draft .git/config")
	wait(137, ".git/config was replaced")
}

func TestChangesFromOutside(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.configure(`credential "token" "far" { secret = file("../../secrets/token") }`)
	m.write("../../secrets/token", "hunter2")

	// A rotated secret, a new login and a saved policy stay out of sight.
	_, wait := m.background(`touch ready; until [ -e go ]; do sleep 0.01; done; ! grep -rs hunter3 ~/secrets ~/.aws ../ops && ! touch ../ops/wirelatch.hcl`)
	m.outside(`echo hunter3 > ~/new; mv ~/new ~/secrets/token; mkdir ~/.aws; echo hunter3 > ~/.aws/credentials; sed -i '1i # hunter3' $WIRELATCH_CONFIG; touch go`)
	wait(0)

	m.write("private/file", "")
	_, wait = m.background(`touch ready; sleep 100`, "--hide", "private")
	m.outside(`rm -r private; mkdir private`)
	wait(137, "private was replaced from outside")
}

func TestPlantedFiles(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("../../.aws/credentials", "hunter2")
	m.outside("git init -q")
	m.expect(m.confined(`echo true > .envrc`), 0, "run commands: .envrc")
	m.expect(m.confined(`echo ../mine > .git/commondir; sleep 100`), 137, "commondir was made")
	if m.read(".git/commondir") != "" {
		t.Error("the command left .git/commondir")
	}

	// What one run leaves must not widen the next.
	m.expect(m.confined(`ln -s ~ out; mkdir -p .git/modules/x; ln -s ~/.aws/credentials .git/modules/x/config; ln -s ~/.aws .git/modules/x/hooks; ln -s ~/.aws ~/notes`), 0)
	m.write("../../notes/file", "mine")
	m.expect(m.confined(`! grep -Rs hunter2 .git ~/.aws ~/notes* && cat ~/notes/file`), 0, "mine")
	m.expect(m.confined(`true`, "--write", "out"), 1, "a link that an earlier command could have made")
}

func TestFileAsInputCannotBeWritten(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("../../prompt", "text")
	input, err := os.Open(m.path("../../prompt"))
	check(t, err)
	defer input.Close()
	cmd := m.confined(`cat; (echo more > /proc/self/fd/0) 2>/dev/null; true`)
	cmd.Stdin = input
	if m.expect(cmd, 0, "text"); m.read("../../prompt") != "text" {
		t.Error("the command changed its input")
	}
}
