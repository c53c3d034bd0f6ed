//go:build linux || darwin

package audit

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const childVariable = "AUDIT_TEST_CHILD"

// child returns the command that runs this test again in dir, as a process of its own.
func child(t *testing.T, dir string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	command := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	command.Dir, command.Env = dir, append(os.Environ(), childVariable+"=1")
	return command
}

func TestKillLosesNoDecision(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		log := open(t, ".", Options{MaxFileBytes: 16 << 10})
		for {
			id := decide(t, log, allowed("coder", "SELECT 1"))
			fmt.Println(id) // stands for forwarding the action
			log.Finished(id, Outcome{Rows: 1})
		}
	}

	dir := t.TempDir()
	forwarded := map[ID]bool{}
	for round := range 4 {
		command := child(t, dir)
		out, err := command.StdoutPipe()
		must(t, err)
		must(t, command.Start())
		for lines, n := bufio.NewScanner(out), 0; lines.Scan(); n++ {
			forwarded[ID(lines.Text())] = true
			if n == 50*round {
				must(t, command.Process.Kill())
			}
		}
		if err := command.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the child ended with %v", err)
		}
	}
	if report := verified(t, dir); report.Chains != 4 {
		t.Errorf("report is %+v", report)
	}
	for _, record := range readAll(t, dir) {
		delete(forwarded, record.ID)
	}
	if len(forwarded) > 0 {
		t.Errorf("forwarded but not recorded: %v", forwarded)
	}
}

// A file size limit makes the kernel itself cut a write short.
func TestKernelCutsAWriteShort(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		dir := t.TempDir()
		if out, err := child(t, dir).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		wantRecords(t, readAll(t, dir), "before", "kept", EventFault, "after")
		verified(t, dir)
		return
	}

	log := open(t, ".", Options{})
	id := decide(t, log, allowed("coder", "before"))
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4000, Max: usual.Max}))
	log.Finished(id, Outcome{Status: "kept"})
	_, err := log.Decided(t.Context(), allowed("coder", strings.Repeat("x", 5000)))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if !errors.Is(err, syscall.EFBIG) {
		t.Fatalf("Decided = %v", err)
	}
	eventually(t, "the log recovers", func() bool { return log.Err() == nil })
	decide(t, log, allowed("coder", "after"))
}
