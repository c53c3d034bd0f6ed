// Package processtest runs the real program, and others, as processes of a test.
// None outlives its test, and a test that fails shows what they printed.
package processtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// Succeeds returns the command's standard output.
func Succeeds(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var problems strings.Builder
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &problems)
	}
	return string(output)
}

// Fails returns all that the command printed.
func Fails(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("%s succeeded:\n%s", cmd, output)
	}
	return string(output)
}

// A Process runs in the background.
type Process struct {
	*os.Process

	t      T
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start leaves the command running until the test ends.
func Start(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: T{t}, cmd: cmd, log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	p.t.Must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	p.t.Must(cmd.Start())
	p.Process = cmd.Process
	go func() {
		_ = cmd.Wait() // its state is read by whoever cares
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			const kept = 4000 // of each end: a crash says why first, and a log last
			text := p.Logs()
			if len(text) > 2*kept {
				text = text[:kept] + "\n…\n" + text[len(text)-kept:]
			}
			t.Logf("%.200s printed:\n%s", cmd, text)
		}
	})
	return p
}

// Logs is all that it has printed.
func (p *Process) Logs() string {
	text, err := os.ReadFile(p.log)
	p.t.Must(err)
	return string(text)
}

// Memory is one line of Linux's account of the process, such as "VmHWM", in bytes.
func (p *Process) Memory(kind string) int {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	p.t.Must(err)
	_, rest, _ := strings.Cut(string(status), kind+":")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	p.t.Must(err)
	return kibibytes << 10
}

// AwaitListening waits for a gateway's greeting.
func (p *Process) AwaitListening() {
	p.t.Helper()
	p.t.Soon("is listening", p.Logs)
}

// Kill returns once the process is gone.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have exited
	<-p.exited
}

// Wait fails the test unless the process ends soon.
func (p *Process) Wait() *os.ProcessState {
	p.t.Helper()
	gatewaytest.Eventually(p.t, "the process to end", func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	return p.cmd.ProcessState
}

// AwaitSuccess is [Process.Wait] for a process that must end with status 0.
func (p *Process) AwaitSuccess() {
	p.t.Helper()
	if state := p.Wait(); !state.Success() {
		p.t.Fatalf("%.200s ended with %v", p.cmd, state)
	}
}

// Stop sends a signal, on which the process must end with status 0.
func (p *Process) Stop(signal os.Signal) {
	p.t.Helper()
	p.t.Must(p.Signal(signal))
	p.AwaitSuccess()
}
