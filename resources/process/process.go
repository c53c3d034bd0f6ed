// Package process runs git and tools: by argv, with only the environment that
// they are given, and within limits on time and output.
package process

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const (
	// margin is how much is kept past the limit, so that a secret which the limit
	// would cut in two can still be found.
	margin = 16 << 10

	// grace is for git to remove its lock files, and for pipes to drain.
	grace = 2 * time.Second

	exitTimedOut = 124
	exitSignal   = 128
)

// A Spec is one run of a program.
type Spec struct {
	Argv  []string // the first is the program's path
	Env   []string
	Dir   string
	Stdin []byte

	// Files become descriptors 3 and up.
	Files []*os.File

	Timeout   time.Duration
	MaxOutput int // of each stream
}

// A Result may still hold secrets. Only its [Result.Output] is for an agent.
type Result struct {
	Stdout, Stderr []byte
	ExitCode       int
	MaxOutput      int
	Notes          []string

	StdoutCut, StderrCut, TimedOut bool
}

// Run is [Start] and [Process.Wait].
func Run(ctx context.Context, spec Spec) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	p, err := Start(spec)
	if err != nil {
		return Result{}, err
	}
	return p.Wait(ctx, spec.Timeout)
}

// A Process is a program that must be waited for.
type Process struct {
	cmd            *exec.Cmd
	stop           context.CancelFunc
	stdout, stderr *capped
	mark           string
	maxOutput      int
}

// Start leaves the spec's Timeout to [Process.Wait].
func Start(spec Spec) (*Process, error) {
	keepDescriptors.Do(closeInheritedOnExec)
	running, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(running, spec.Argv[0], spec.Argv[1:]...)
	p := &Process{
		cmd: cmd, stop: stop, mark: "WIRELATCH_JOB=" + rand.Text(), maxOutput: spec.MaxOutput,
		stdout: &capped{room: spec.MaxOutput + margin}, stderr: &capped{room: spec.MaxOutput + margin},
	}
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append(slices.Clip(spec.Env), p.mark), spec.Dir, p.stdout, p.stderr
	cmd.ExtraFiles, cmd.WaitDelay = spec.Files, grace
	if len(spec.Stdin) > 0 {
		cmd.Stdin = bytes.NewReader(spec.Stdin)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // which also leaves it no terminal to ask at
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	return p, nil
}

// Wait waits for the program, and then kills whatever it left running. An error means that ctx ended.
func (p *Process) Wait(ctx context.Context, timeout time.Duration) (Result, error) {
	defer p.stop()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(limited, p.stop)()
	cmd, stdout, stderr := p.cmd, p.stdout, p.stderr
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the group is usually empty
	if limited.Err() != nil || errors.Is(err, exec.ErrWaitDelay) {
		killMarked(p.mark)
	}
	if ctx.Err() != nil || cmd.ProcessState == nil {
		return Result{}, errors.Join(ctx.Err(), err)
	}
	result := Result{
		Stdout: stdout.kept, Stderr: stderr.kept, StdoutCut: stdout.cut, StderrCut: stderr.cut,
		ExitCode: cmd.ProcessState.ExitCode(), MaxOutput: p.maxOutput,
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		result.ExitCode = exitSignal + int(status.Signal())
	}
	if err != nil && limited.Err() != nil {
		result.TimedOut, result.ExitCode = true, exitTimedOut
		result.Notes = []string{fmt.Sprintf("it was stopped after %s; give it less to do at once", timeout)}
	}
	return result, nil
}

var keepDescriptors sync.Once

// closeInheritedOnExec keeps what this process was started with from its programs. One
// such descriptor, of a folder or a socket, would lead out of any sandbox.
func closeInheritedOnExec() {
	open, _ := os.ReadDir("/dev/fd") // Linux and macOS both have it
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

// capped takes all that it is given, so that the program can finish.
type capped struct {
	kept []byte
	room int
	cut  bool
}

func (c *capped) Write(data []byte) (int, error) {
	fits := min(len(data), c.room-len(c.kept))
	c.kept, c.cut = append(c.kept, data[:fits]...), c.cut || fits < len(data)
	return len(data), nil
}

// Outcome is for the audit log.
func (r Result) Outcome() string {
	if r.TimedOut {
		return "timed out"
	}
	return fmt.Sprint("exit ", r.ExitCode)
}

// Output removes secrets with redact, and only then cuts each stream to its limit.
func (r Result) Output(redact func(string) string) agentapi.Output {
	output := agentapi.Output{ExitCode: r.ExitCode, TimedOut: r.TimedOut}
	clean := func(stream []byte, cut bool) []byte {
		text := redact(string(stream))
		if cut {
			text = text[:max(0, len(text)-margin)] // which may end in half a secret
		}
		output.Truncated = output.Truncated || cut || len(text) > r.MaxOutput
		return []byte(text[:min(len(text), r.MaxOutput)])
	}
	output.Stdout, output.Stderr = clean(r.Stdout, r.StdoutCut), clean(r.Stderr, r.StderrCut)
	for _, note := range r.Notes {
		output.Notes = append(output.Notes, redact(note))
	}
	if output.Truncated {
		output.Notes = append(output.Notes, fmt.Sprintf("the output was cut at %d bytes; ask for less at once", r.MaxOutput))
	}
	return output
}

// Inherit returns those of the named variables that this process has.
func Inherit(names ...string) (env []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
