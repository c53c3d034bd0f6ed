package execgate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/seccomp"
)

const (
	// Each call is answered by a thread that does nothing else meanwhile.
	maxWorkers = 512

	// A process that asks again for what it was refused within searchTime is
	// trying the next folder on its PATH.
	searchTime = time.Second
)

type supervisor struct {
	Options
	listener seccomp.Listener
	bell     *bell
	formats  []format
	end      context.CancelCauseFunc
	self     int
	top      atomic.Int64 // the child of self that every caller descends from, once known

	// byExtension is set if a file's name can give it an interpreter.
	byExtension bool

	// debugged is set once a gated process may have a tracer. Until then none is looked for.
	debugged atomic.Bool

	mu        sync.Mutex
	workers   int
	listening bool                  // one of them is
	refused   map[int]refusal       // by thread
	likely    map[string]time.Time  // by [plan.paths]; see [launch]
	watched   map[int]chan struct{} // by thread; see [supervisor.load]
}

type refusal struct {
	command string
	at      time.Time
}

var errNobodyLeft = errors.New("every gated process has ended")

// Supervise answers the listener of a [Filter] until ctx ends, and closes it. After
// that, no gated process can start a program.
//
// This process must be able to trace the gated ones, must not be the parent of
// any, and must not wait for children other than by their number.
func Supervise(ctx context.Context, notices *os.File, options Options) (err error) {
	s := &supervisor{Options: options, self: os.Getpid(), formats: readFormats(formatsDir), refused: map[int]refusal{}, watched: map[int]chan struct{}{}}
	s.likely = map[string]time.Time{}
	s.byExtension = slices.ContainsFunc(s.formats, func(f format) bool { return f.extension != "" })
	s.Home, s.Project = realPath(s.Home), realPath(s.Project)
	if s.listener, err = newListener(notices); err != nil {
		return err
	}
	if s.bell, err = newBell(s.listener); err != nil {
		unix.Close(int(s.listener))
		return fmt.Errorf("watching the exec gate: %w", err)
	}
	working, end := context.WithCancelCause(ctx)
	defer end(nil)
	s.end, s.workers, s.listening = end, 1, true
	context.AfterFunc(working, s.bell.close)
	go s.work(working)
	for s.bell.await() {
		s.hire(working)
	}
	if err = context.Cause(working); ctx.Err() != nil || errors.Is(err, errNobodyLeft) {
		<-ctx.Done()
		return nil
	}
	return fmt.Errorf("the exec gate has stopped, so nothing more can start: %w", err)
}

// work answers calls on one thread, which ptrace and capabilities both belong to.
// One worker listens at a time, so commands that come in turn wake no other thread.
func (s *supervisor) work(ctx context.Context) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread() // ending the thread would signal any child that it once started
	defer s.leave()
	restore, err := keepOnlyPtrace()
	if err != nil {
		s.end(err)
		return
	}
	defer restore()
	w, err := s.newWorker()
	if err != nil {
		s.end(err)
		return
	}
	defer w.close()
	for stay := true; stay; {
		n, err := nextCall(s.listener)
		if n == nil {
			err = errNobodyLeft
		}
		if err != nil {
			s.end(err)
			return
		}
		s.engage()
		errno := unix.ENOSYS // as from the kernel, once the listener is closed
		if ctx.Err() == nil {
			errno = w.answer(ctx, n)
		}
		// The next step of a PATH search comes at once, and should find this worker listening.
		if stay = ctx.Err() == nil && s.listenAgain(); errno != 0 {
			s.listener.Fail(n, errno)
		}
		w.breathe()
	}
}

// hire adds a worker for a call that came while all were busy.
func (s *supervisor) hire(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.listening && s.workers < maxWorkers && ctx.Err() == nil {
		s.workers, s.listening = s.workers+1, true
		go s.work(ctx)
	}
}

func (s *supervisor) engage() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listening = false
	s.bell.arm(true)
}

// listenAgain reports false if another worker has taken over.
func (s *supervisor) listenAgain() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listening {
		return false
	}
	s.listening = true
	s.bell.arm(false)
	return true
}

// leave closes the listener after the last worker.
func (s *supervisor) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workers--; s.workers == 0 {
		unix.Close(int(s.listener))
	}
}

// keepOnlyPtrace leaves this thread no right over files that the agent lacks, even as root.
func keepOnlyPtrace() (restore func(), _ error) {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var before [2]unix.CapUserData
	if err := unix.Capget(header, &before[0]); err != nil {
		return nil, err
	}
	after := before
	after[0].Effective, after[1].Effective = before[0].Effective&(1<<unix.CAP_SYS_PTRACE), 0
	return func() { _ = unix.Capset(header, &before[0]) }, unix.Capset(header, &after[0]) // failing leaves it with fewer
}

// answer returns what the call is to fail with, or zero if it has been let go.
func (w *worker) answer(ctx context.Context, n *seccomp.Call) unix.Errno {
	if w.isWatched(n) {
		return restartCall
	}
	if abiOf(n).ptrace == n.Number {
		w.debugged.Store(true)
		w.listener.Proceed(n)
		return 0
	}
	looked := w.debugged.Load()
	c, err := w.openCaller(n)
	if err != nil {
		return unix.EPERM
	}
	defer c.close()
	p, err := w.plan(c)
	if errno, ok := errors.AsType[kernelError](err); ok {
		return unix.Errno(errno) // nothing could have started, so nobody is asked
	}
	if err == nil {
		if !c.present() || w.wasRefused(c, p) {
			return unix.EPERM
		}
		if err = (&launch{caller: c, plan: p}).run(ctx); err == nil {
			return 0
		} else if errors.Is(err, errUntraceable) && !looked && c.status()("TracerPid") != "0" {
			w.debugged.Store(true) // by a process outside the gate
			return w.answer(ctx, n)
		}
	}
	if c.present() {
		c.tell(inWords(err))
	}
	return unix.EPERM
}

func inWords(err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Text
	}
	return "wirelatch stopped this command: " + err.Error()
}

func (s *supervisor) wasRefused(c *caller, p *plan) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, ok := s.refused[c.tid]
	return ok && time.Since(last.at) < searchTime && last.command == p.sameOnAnyPath()
}

func (s *supervisor) noteRefused(c *caller, p *plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tid, old := range s.refused {
		if time.Since(old.at) >= searchTime {
			delete(s.refused, tid)
		}
	}
	s.refused[c.tid] = refusal{p.sameOnAnyPath(), time.Now()}
}
