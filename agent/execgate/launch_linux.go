package execgate

import (
	"context"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// likelyFor is how long a verdict that did not turn on the arguments is expected again.
const likelyFor = time.Second

// A launch takes a planned call from the question to its first instruction.
//
// If it is likely to be allowed, the kernel loads the program while the gateway decides.
// That runs none of it, but a refusal then comes too late to fail the call, and kills.
type launch struct {
	*caller
	plan *plan

	early, anyArguments bool
	stop                *stop // once it is loaded
}

// run returns an error only if the call still waits.
func (l *launch) run(ctx context.Context) (err error) {
	w, paths := l.worker, l.plan.paths()
	l.early = !l.traced && w.isLikely(paths)
	verdict := w.Gateway.judge(ctx, agentapi.FrameJudge, l.plan.payload, l)
	w.noteLikely(paths, verdict == nil && l.anyArguments)
	switch {
	case l.stop != nil:
	case verdict != nil:
		w.noteRefused(l.caller, l.plan)
		return verdict
	case l.traced: // a process has one tracer, and the gateway has accepted that
		w.listener.Proceed(l.Call)
		return nil
	default:
		if l.stop, err = w.load(l.caller, l.plan); err != nil {
			return err
		}
	}
	if !l.stop.loaded || l.stop.asPlanned && verdict == nil {
		l.stop.resume()
		return nil
	}
	if !l.stop.asPlanned {
		verdict = w.Gateway.judge(ctx, agentapi.FrameSwapped, l.plan.payload, silent{})
	}
	if verdict != nil {
		l.tell(inWords(verdict))
	}
	l.stop.kill()
	return nil
}

func (l *launch) meanwhile() {
	if l.early {
		l.early = false
		l.stop, _ = l.worker.load(l.caller, l.plan) // an error is met again after the verdict
	} else if l.stop == nil {
		l.openCmdline()
	}
}

func (l *launch) allowed(anyArguments bool) { l.anyArguments = anyArguments }

// present looks for the signals that end a wait, since a stopped process takes none.
func (l *launch) present() bool {
	if l.stop == nil {
		return l.caller.present()
	}
	const ending = 1<<(unix.SIGHUP-1) | 1<<(unix.SIGINT-1) | 1<<(unix.SIGQUIT-1) | 1<<(unix.SIGKILL-1) | 1<<(unix.SIGTERM-1)
	field := l.status()
	pending, err := strconv.ParseUint(field("ShdPnd"), 16, 64)
	ignored, _ := strconv.ParseUint(field("SigIgn"), 16, 64) // none, if it cannot be read
	return l.stop.loaded && err == nil && pending&^ignored&ending == 0
}

// paths are what a command's targets are made of.
func (p *plan) paths() string {
	var paths []string
	for _, program := range p.command.Programs {
		paths = append(paths, program.Path, program.Called)
	}
	return strings.Join(paths, "\x00")
}

func (s *supervisor) isLikely(paths string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.likely[paths]) < likelyFor
}

// noteLikely forgets all when one is not as expected, since the policy has then changed.
func (s *supervisor) noteLikely(paths string, likely bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, expected := s.likely[paths]; expected && !likely || len(s.likely) == maxRemembered {
		clear(s.likely)
	}
	if likely {
		s.likely[paths] = time.Now()
	}
}
