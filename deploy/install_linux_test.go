package deploy_test

import (
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func checkout(t *testing.T) string {
	dir, err := filepath.Abs("..")
	must(t, err)
	return dir
}

// runsDemo hides the checkout from the program.
func runsDemo(t *testing.T, program string) {
	has(t, succeeds(t, bubblewrap(t, "--dev-bind", "/", "/", "--tmpfs", checkout(t), "--chdir", "/", program, "demo", "--once")), "wirelatch denied delete public.orders", "cancelled")
}

func TestEveryPolicyLoads(t *testing.T) {
	found := 0
	must(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".hcl" {
			found++
			output, err := exec.Command(testprograms.Wirelatch(t), "policy", "check", "-c", path).CombinedOutput()
			if err != nil || strings.Contains(strings.ToLower(string(output)), "warning") {
				t.Errorf("%s: %v\n%s", path, err, output)
			}
		}
		return err
	}))
	if found == 0 {
		t.Error("no policy was found")
	}
}

func TestPackages(t *testing.T) {
	t.Parallel()
	out, root := t.TempDir(), t.TempDir()
	dist := exec.Command("../scripts/dist", out, "v1.2.3-rc.1")
	dist.Env = append(os.Environ(), "PROGRAM="+testprograms.Wirelatch(t), "DPKG_DEB_COMPRESSOR_TYPE=none")
	succeeds(t, dist)
	name := "wirelatch_1.2.3-rc.1_linux_" + runtime.GOARCH
	deb := "wirelatch_1.2.3-rc.1_" + runtime.GOARCH + ".deb"
	in := func(dir string, argv ...string) string {
		t.Helper()
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = dir
		return succeeds(t, cmd)
	}
	has(t, in(out, "sha256sum", "--check", "SHA256SUMS"), name+".tar.gz: OK", deb+": OK")
	has(t, in(out, "tar", "-tf", name+".tar.gz"), name+"/bin/wirelatch\n", "/LICENSE\n", "/THIRD-PARTY\n", "/man1/wirelatch-holds-approve.1\n",
		"/completions/wirelatch\n", "/_wirelatch\n", "/wirelatch.fish\n", "/lib/systemd/system/wirelatch.service\n")
	has(t, in(out, "dpkg-deb", "--field", deb), "Version: 1.2.3~rc.1\n", "Depends: libc6 (>= ")

	in(out, "dpkg-deb", "--raw-extract", deb, root)
	in(root, "md5sum", "--check", "DEBIAN/md5sums")
	has(t, read(t, root+"/DEBIAN/conffiles"), "/etc/wirelatch/gateway.hcl\n")
	has(t, read(t, root+"/usr/share/doc/wirelatch/THIRD-PARTY"), "==== Go go1.", "LICENSE.POSTGRESQL", "Mozilla Public License")
	has(t, in(root, "zcat", "usr/share/man/man1/wirelatch-env.1.gz"), `wirelatch-env \- Mint a token`, `\fB\-\-ttl duration\fR`, `.SH EXAMPLES`)
	runsDemo(t, root+"/usr/bin/wirelatch")
}

func TestABadVersionPacksNothing(t *testing.T) {
	has(t, fails(t, exec.Command("../scripts/dist", t.TempDir(), "1.2")), "make dist VERSION=v1.2.3")
}

// The clone is mounted where the checkout is, as Go would compile another folder anew.
func TestGoInstallFromAClone(t *testing.T) {
	t.Parallel()
	testprograms.Wirelatch(t)
	clone, bin := t.TempDir(), t.TempDir()
	succeeds(t, exec.Command("git", "clone", "--depth=1", "file://"+checkout(t), clone))
	succeeds(t, bubblewrap(t, "--dev-bind", "/", "/", "--proc", "/proc", "--bind", clone, checkout(t), "--chdir", checkout(t),
		"--setenv", "GOBIN", bin, "go", "install", "-ldflags=-w", "./cmd/wirelatch"))
	runsDemo(t, bin+"/wirelatch")
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	// The thresholds are tenths, on a scale from 0, the safest, to 10.
	for dropIn, threshold := range map[string]string{"": "16", read(t, "systemd/tools.conf"): "35"} {
		unit := write(t, filepath.Join(t.TempDir(), "wirelatch.service"), read(t, "systemd/wirelatch.service")+dropIn)
		complaints, err := bubblewrap(t, "--dev-bind", "/", "/", "--ro-bind", filepath.Dir(testprograms.Wirelatch(t)), "/usr/local/bin",
			"systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit).CombinedOutput()
		if err != nil || len(complaints) > 0 {
			t.Errorf("systemd-analyze verify: %v\n%s", err, complaints)
		}
		succeeds(t, exec.Command("systemd-analyze", "security", "--offline=true", "--threshold="+threshold, unit))
	}
}

func TestServeTellsSystemdThatItIsReady(t *testing.T) {
	const socket = "@wirelatch-test-notify"
	systemd, err := net.ListenPacket("unixgram", socket)
	must(t, err)
	defer systemd.Close()
	gateway := newContainer(t, imageUser)
	gateway.env = append(gateway.env, imageConfig, "NOTIFY_SOCKET="+socket)
	gateway.mount("systemd/gateway.hcl", "/etc/wirelatch/gateway.hcl", true)
	gateway.mount(folder(t, imageUser, imageUser, 0o700), "/var/lib/wirelatch", false)
	gateway.start(t, "wirelatch", "serve")

	must(t, systemd.SetDeadline(time.Now().Add(gatewaytest.Patience)))
	message := make([]byte, 100)
	n, _, err := systemd.ReadFrom(message)
	must(t, err)
	has(t, string(message[:n]), "READY=1")
	succeeds(t, gateway.command(t, "wirelatch", "console", "link"))
}

func TestTheReleaseWorkflowIsValid(t *testing.T) {
	t.Parallel()
	succeeds(t, exec.Command(testprograms.Path(t, "ship", "actionlint"), "../.github/workflows/release.yml"))
}
