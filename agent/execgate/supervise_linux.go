package execgate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const (
	// Each call is answered by a thread that does nothing else meanwhile.
	spareWorkers = 2
	maxWorkers   = 512

	// A process that asks again for what it was refused within searchTime is
	// trying the next folder on its PATH.
	searchTime = time.Second
)

type supervisor struct {
	Options
	listener listener
	formats  []format
	end      context.CancelCauseFunc

	mu            sync.Mutex
	workers, idle int
	refused       map[int]refusal       // by thread
	watched       map[int]chan struct{} // by thread; see [supervisor.launch]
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
	s := &supervisor{Options: options, formats: readFormats(formatsDir), refused: map[int]refusal{}, watched: map[int]chan struct{}{}}
	s.Home, s.Project = realPath(s.Home), realPath(s.Project)
	if s.listener, err = newListener(notices); err != nil {
		return err
	}
	working, end := context.WithCancelCause(ctx)
	defer end(nil)
	s.end, s.workers, s.idle = end, 1, 1
	go s.work(working)
	<-working.Done()
	if err = context.Cause(working); ctx.Err() != nil || errors.Is(err, errNobodyLeft) {
		<-ctx.Done()
		return nil
	}
	return fmt.Errorf("the exec gate has stopped, so nothing more can start: %w", err)
}

// work answers calls on one thread, which ptrace and capabilities both belong to.
func (s *supervisor) work(ctx context.Context) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread() // ending the thread would signal any child that it once started
	restore, err := keepOnlyPtrace()
	if err != nil {
		s.end(err)
	} else {
		defer restore()
	}
	for stay := true; stay; stay = s.rest(ctx) {
		n, err := s.listener.next()
		if n == nil {
			err = errNobodyLeft
		}
		if err != nil {
			s.end(err)
		}
		s.engage(ctx)
		switch {
		case ctx.Err() == nil:
			s.answer(ctx, n)
		case err == nil:
			s.listener.fail(n.id, unix.ENOSYS) // as the kernel does once the listener is closed
		}
	}
}

// engage sees to it that another worker is listening.
func (s *supervisor) engage(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle--; s.idle == 0 && s.workers < maxWorkers && ctx.Err() == nil {
		s.workers, s.idle = s.workers+1, 1
		go s.work(ctx)
	}
}

// rest reports whether the worker is still needed. The last to leave closes the listener.
func (s *supervisor) rest(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() == nil && s.idle < spareWorkers {
		s.idle++
		return true
	}
	if s.workers--; s.workers == 0 {
		unix.Close(int(s.listener))
	}
	return false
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

func (s *supervisor) answer(ctx context.Context, n *notice) {
	if s.restartIfWatched(n) {
		return
	}
	c, err := openCaller(s.listener, n)
	if err != nil {
		s.listener.fail(n.id, unix.EPERM)
		return
	}
	defer c.close()
	p, err := s.plan(c)
	if errno, ok := errors.AsType[kernelError](err); ok {
		s.listener.fail(n.id, unix.Errno(errno)) // nothing could have started, so nobody is asked
		return
	}
	if err == nil && !c.present() {
		return
	}
	if err == nil && s.wasRefused(c, p) {
		s.listener.fail(n.id, unix.EPERM)
		return
	}
	if err == nil {
		if err = s.Gateway.judge(ctx, agentapi.FrameJudge, p.payload, c); err != nil {
			s.noteRefused(c, p)
		}
	}
	if err == nil {
		err = s.launch(ctx, c, p)
	}
	if err != nil {
		if c.present() {
			c.tell(inWords(err))
		}
		s.listener.fail(n.id, unix.EPERM)
	}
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
