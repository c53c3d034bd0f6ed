// Package audit writes, reads and verifies the record of what agents did.
//
// The record is a folder of hash-chained JSON lines. A decision is in its file
// when [Log.Decided] returns, and on disk within 100 ms. A [Log] that cannot
// write returns errors, which must deny the action, and resumes by itself once
// it can. [Verify] finds the first record that was edited, removed or moved.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	defaultMaxFileBytes   = 64 << 20
	defaultBytesPerSecond = 32 << 20

	// refusalWeight multiplies the cost of a record that no rule had to allow.
	refusalWeight = 32

	// eventSubjects is how many subjects' rates all failed logins get between them.
	// Whoever fails to log in may be able to vary the subject.
	eventSubjects = 4
)

// ErrClosed is the error of a [Log] after [Log.Close].
var ErrClosed = errors.New("the audit log is closed")

// Kinds of event. [Log.Event] takes others too.
const (
	EventStart       = "start"
	EventReload      = "reload"
	EventStop        = "stop"
	EventLoginFailed = "login-failed"
	EventRetention   = "audit-retention"
	EventFault       = "audit-fault" // the log's own account of a time when it could not write
)

// An ID names one record: its chain, a dash, and its place in the chain.
type ID string

// Options are a log's limits. Zero means the default.
type Options struct {
	// MaxFileBytes is the size at which a new file is begun: 64 MiB.
	MaxFileBytes int64

	// AgentBytesPerSecond is how fast one agent may grow the log: 32 MiB.
	// Refused and held actions and failed logins count 32 times their size.
	AgentBytesPerSecond int64

	// Sign gives the log a keeper, which signs checkpoints, prints them to Log,
	// indexes while little is written, and applies Retention.
	Sign Signer
	Log  *slog.Logger

	// Retention is how long records are kept at least: for ever.
	Retention time.Duration
}

// An Entry is a decision to record. A held action has two: the hold, and then
// the allow or deny that ended it, both with the same HoldID.
type Entry struct {
	Action     *policy.Action
	Protocol   string
	Client     string // the remote address
	TokenID    string
	Decision   policy.Decision
	HoldID     string
	AnsweredBy string
	Note       string
	Trace      string // a W3C traceparent

	// Repeated, if set, is shared by entries that differ only in their text, parameters and note.
	Repeated *Repeated
}

// Repeated keeps the encoding of what several entries have in common. It is not safe for concurrent use.
type Repeated struct{ who, why []byte }

// An Outcome is how an allowed action ended.
type Outcome struct {
	Duration time.Duration
	Rows     int64
	Status   string // a command tag or an HTTP status
	Error    string

	// Where rows are counted, cascades included: Changed by the statements that
	// succeeded, and RolledBack by one that was then undone for passing a limit.
	Changed, RolledBack int64
}

// A Log appends to a chain of its own. It is safe for concurrent use, and
// several processes may each have one in the same folder.
type Log struct {
	writer *writer
	keeper *keeper // nil without Options.Sign

	// Subjects are kept apart from agents, so that failing to log in under an
	// agent's name does not slow that agent down.
	agents, subjects, logins *limiter
}

// Open begins a new chain in dir, which it creates if need be.
func Open(dir string, options Options) (*Log, error) {
	if options.MaxFileBytes < 0 || options.AgentBytesPerSecond < 0 {
		return nil, errors.New("the audit log's limits cannot be negative")
	}
	var (
		k        *keeper
		announce func(*writer) error
	)
	if options.Sign != nil {
		k = &keeper{sign: options.Sign, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), retention: options.Retention}
		announce = func(w *writer) error { // so that no crash leaves a signed chain without a checkpoint
			k.writer = w
			return k.save(w.chain.name, w.head())
		}
	} else if options.Retention != 0 {
		return nil, errors.New("the audit log cannot expire without a key to sign for what it deletes")
	}
	w, err := openWriter(dir, cmp.Or(options.MaxFileBytes, defaultMaxFileBytes), announce)
	if err != nil {
		return nil, fmt.Errorf("opening the audit log: %w", err)
	}
	if k != nil {
		k.start()
	}
	rate := float64(cmp.Or(options.AgentBytesPerSecond, defaultBytesPerSecond))
	return &Log{
		writer:   w,
		keeper:   k,
		agents:   newLimiter(rate, w.closed),
		subjects: newLimiter(rate, w.closed),
		logins:   newLimiter(rate*eventSubjects, w.closed),
	}, nil
}

// Decided waits until the agent is within its byte rate, then writes e to the
// file, and syncs it too if a person answered. After an error the action must
// not run. ctx limits only the wait.
func (l *Log) Decided(ctx context.Context, e *Entry) (ID, error) {
	body := newBuffer()
	defer body.release()
	body.decision(e)

	cost := len(*body) + lineOverhead
	if e.Decision.Verdict != policy.Allow {
		cost *= refusalWeight
	}
	if err := l.agents.wait(ctx, e.Action.Agent, cost); err != nil {
		return "", err
	}
	if e.AnsweredBy != "" {
		return l.writer.writeDurably(*body)
	}
	return l.writer.write(*body)
}

// Finished records how the action that [Log.Decided] called id ended. The
// record goes out with the next decision, or within 100 ms. While the log
// cannot write it waits in memory, which is bounded because no action starts.
func (l *Log) Finished(id ID, o Outcome) {
	if id == "" {
		return
	}
	body := newBuffer()
	defer body.release()
	body.outcome(id, o)
	l.writer.writeLater(*body)
}

// Event records something other than an action. Unless it is the gateway's own
// start, reload or stop, it first waits until subject is within its byte rate.
func (l *Log) Event(ctx context.Context, kind, subject, detail string) error {
	body := newBuffer()
	defer body.release()
	body.event(kind, subject, detail)

	if kind != EventStart && kind != EventReload && kind != EventStop {
		cost := (len(*body) + lineOverhead) * refusalWeight
		if err := l.subjects.wait(ctx, subject, cost); err != nil {
			return err
		}
		// Anyone can fail to log in, and must not so delay an answer or a stop.
		if kind == EventLoginFailed {
			if err := l.logins.wait(ctx, "", cost); err != nil {
				return err
			}
		}
	}
	_, err := l.writer.write(*body)
	return err
}

// Err says why the log cannot be written, or is nil. It makes no system call
// while the log is busy, and one when it is idle.
func (l *Log) Err() error {
	return l.writer.health()
}

// Close writes and syncs what is waiting. Call it after the last action has
// finished: later outcomes have nowhere to go.
func (l *Log) Close() error {
	if l.keeper != nil {
		return l.keeper.close()
	}
	return l.writer.close()
}
