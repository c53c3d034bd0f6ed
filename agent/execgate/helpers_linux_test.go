package execgate_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/execgate"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// programs holds the starter, and stand-ins that are all echo under other names.
var programs string

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "gated" {
		os.Exit(gated(os.Args[2:]))
	}
	programs = must(filepath.EvalSymlinks(must(os.MkdirTemp("", "execgate"))))
	defer os.RemoveAll(programs)
	build := exec.Command("sh", "-ec", `cc -w -pthread -o "$0/starter" testdata/starter.c; cd "$0"
		for name in fine forbidden held1 held2 busybox; do cp /bin/echo $name; done
		ln -s forbidden innocent; ln -s fine alias-forbidden; ln -s . again`, programs)
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// gated stands where the sandbox's first process does, and adds no filter of its own.
func gated(command []string) int {
	const socket = 3
	runtime.LockOSThread()
	filter := execgate.Filter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))} //nolint:gosec // the same layout
	must(0, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, uintptr(unsafe.Pointer(&program))) //nolint:gosec // the kernel's interface
	if errno != 0 {
		panic(errno)
	}
	must(0, unix.Sendmsg(socket, []byte{0}, unix.UnixRights(int(fd)), nil, 0))
	unix.Close(int(fd))
	unix.Close(socket)
	child := exec.Command(command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := child.Run(); err != nil {
		fmt.Println(err)
	}
	return 0
}

const rules = `
agent "coder" {}
agent "ungated" {}
allow "any" {
  endpoints = [endpoint.shell]
  agents    = [agent.coder]
  verbs     = ["exec"]
}
deny "forbidden" {
  endpoints = [endpoint.shell]
  targets   = ["**/forbidden", "**/alias-forbidden", "/(unnamed)/*"]
  reason    = "not that one"
}
deny "from-xargs" {
  endpoints = [endpoint.shell]
  targets   = ["**/fine"]
  when      = contains(exec.parent_names, "xargs")
}
hold "held" {
  endpoints = [endpoint.shell]
  agents    = [agent.coder]
  verbs     = ["exec"]
  targets   = ["**/held*"]
}
`

type rig struct {
	*gatewaytest.Gateway
	t       *testing.T
	gateway *execgate.Gateway
	dir     string
}

func newRig(t *testing.T, attributes string) *rig {
	t.Parallel()
	r := &rig{t: t, dir: must(filepath.EvalSymlinks(t.TempDir()))}
	r.Gateway = gatewaytest.Start(t, `endpoint "exec" "shell" {`+attributes+"}\n"+rules)
	r.gateway = must(execgate.Connect(t.Context(), r.client("coder")))
	t.Cleanup(r.gateway.Close)
	return r
}

func (r *rig) client(agent string) *client.Client {
	return client.New("http://"+r.Settings.Proxy, r.Token(agent), nil)
}

func (r *rig) script(name, text string) {
	must(0, os.WriteFile(filepath.Join(r.dir, name+".text"), []byte(text), 0o600))
	// Another test's fork could inherit a descriptor that writes to the script, and make it busy.
	must(exec.Command("install", filepath.Join(r.dir, name+".text"), filepath.Join(r.dir, name)).Output())
}

// A job is a shell line that runs under the gate, with the programs in $P and on the PATH.
type job struct {
	t       *testing.T
	cmd     *exec.Cmd
	input   io.Writer
	endGate context.CancelFunc

	mu     sync.Mutex
	output strings.Builder
}

func (r *rig) start(line string) *job {
	pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "socket")
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*gatewaytest.Patience)
	r.t.Cleanup(cancel)
	j := &job{t: r.t, cmd: exec.CommandContext(ctx, must(os.Executable()), "gated", "/bin/sh", "-c", line)}
	j.cmd.Dir, j.cmd.ExtraFiles, j.cmd.Stdout, j.cmd.Stderr, j.cmd.WaitDelay = r.dir, []*os.File{theirs}, j, j, gatewaytest.Patience
	j.cmd.Env = []string{"P=" + programs, "PATH=/nowhere:" + programs + ":" + programs + "/again:/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
	j.input = must(j.cmd.StdinPipe())
	must(0, j.cmd.Start())
	theirs.Close()
	control := make([]byte, unix.CmsgSpace(4))
	for err := error(unix.EINTR); err != nil; {
		_, _, _, _, err = unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	}
	listener := os.NewFile(uintptr(must(unix.ParseUnixRights(&must(unix.ParseSocketControlMessage(control))[0]))[0]), "listener")
	gate, endGate := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- execgate.Supervise(gate, listener, execgate.Options{Gateway: r.gateway, Home: "/no/home", Project: r.dir})
	}()
	j.endGate = sync.OnceFunc(func() {
		endGate()
		if err := <-ended; err != nil {
			r.t.Error(err)
		}
	})
	return j
}

func (j *job) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.Write(p)
}

func (j *job) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.String()
}

func (j *job) await(text string) {
	j.t.Helper()
	gatewaytest.Eventually(j.t, text, func() bool { return strings.Contains(j.String(), text) })
}

func (j *job) enter() { must(io.WriteString(j.input, "\n")) }

func (j *job) wait() string {
	j.t.Helper()
	if err := j.cmd.Wait(); err != nil {
		j.t.Errorf("%v: %s", err, j)
	}
	j.endGate()
	return j.String()
}

func (r *rig) run(line string) string { return r.start(line).wait() }

// decisions are the recorded ones whose text starts so.
func (r *rig) decisions(text string) (records []audit.Record) {
	for record, err := range audit.ReadWithoutOutcomes(r.Settings.AuditDir()) {
		if must(record, err).Kind == audit.KindDecision && strings.HasPrefix(record.Text, text) {
			records = append(records, record)
		}
	}
	return records
}

func expect(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if unwanted, not := strings.CutPrefix(want, "!"); strings.Contains(got, unwanted) == not {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
