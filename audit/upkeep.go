package audit

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// This file is the writer's work off the hot path: syncing, noticing that the
// log cannot be written, and recovering.

// tickInterval is the time from a record to its sync. The timer runs only while
// there is something to sync or to repair.
const tickInterval = 100 * time.Millisecond

func (w *writer) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (w *writer) isClosed() bool { return errors.Is(w.err(), ErrClosed) }

// health is err, after a look at the file if no tick is due to take one.
func (w *writer) health() error {
	if !w.ticking.Load() && w.err() == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.fail(w.file.check())
	}
	return w.err()
}

// fail refuses records until a tick has repaired the log. It ignores nil, and
// keeps the first cause. It runs under mu.
func (w *writer) fail(cause error) {
	if cause == nil || w.err() != nil {
		return
	}
	err := fmt.Errorf("the audit log cannot be written: %w; it resumes once its folder is in place and has room", cause)
	w.failure.Store(&err)
	w.schedule()
}

// wake makes sure that a tick is coming. Nothing has watched the file since the
// last one, so it looks first. It runs under mu.
func (w *writer) wake() {
	if !w.ticking.Load() && w.err() == nil {
		w.fail(w.file.check())
		w.schedule()
	}
}

func (w *writer) schedule() {
	if !w.ticking.Swap(true) {
		w.timer = time.AfterFunc(tickInterval, w.tick)
	}
}

// tick gets everything onto the disk. A log that had failed is back in service
// once that works.
func (w *writer) tick() {
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	if w.isClosed() {
		return
	}

	w.mu.Lock()
	w.ticking.Store(false)
	repairing := w.err() != nil
	if !repairing {
		w.fail(w.file.check()) // repaired by the next tick, so that Err shows it
	}
	var err error
	if repairing || w.err() == nil {
		err = w.catchUp()
		w.fail(err)
	}
	w.mu.Unlock()

	err = errors.Join(err, w.sync())

	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
	if repairing && err == nil {
		w.failure.Store(nil)
	}
	if w.err() != nil || len(w.queue) > 0 {
		w.schedule()
	}
}

// catchUp writes the queue. After a failure it first mends the file, and adds a
// record of what went wrong. It does not make a missing folder, which may be a
// volume that has gone away. It runs under mu.
func (w *writer) catchUp() error {
	cause := errors.Unwrap(w.err())
	if cause == nil {
		return w.flush()
	}
	if w.file.torn {
		if err := w.file.Truncate(w.file.size); err != nil {
			return err
		}
		w.file.torn = false
	}
	if w.file.check() != nil {
		if err := w.rotate(); err != nil {
			return err
		}
	}
	var fault buffer
	fault.event(EventFault, "", fmt.Sprintf("%d refused without a record after: %v", w.refused, cause))
	if err := w.flushWith(fault); err != nil {
		return err
	}
	w.refused = 0
	return nil
}

// sync makes what has been written durable. It runs under syncMu, and lets
// writes go on meanwhile.
func (w *writer) sync() error {
	w.mu.Lock()
	file, retired, dirChanged := w.file, w.retired, w.dirChanged
	head := w.head()
	w.written.Add(w.unsynced)
	w.retired, w.dirChanged, w.unsynced = nil, false, 0
	w.mu.Unlock()

	var err error
	for _, full := range retired {
		err = errors.Join(err, full.Sync(), full.Close())
	}
	err = errors.Join(err, file.Sync())
	if dirChanged {
		err = errors.Join(err, atomicfile.Sync(w.dir))
	}
	if err == nil {
		w.synced.Store(&head)
	}
	if err != nil && dirChanged {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dirChanged = true
	}
	return err
}

func (w *writer) close() error {
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	if w.isClosed() {
		return nil
	}

	w.mu.Lock()
	w.fail(w.file.check())
	err := w.catchUp()
	if err != nil {
		err = fmt.Errorf("closing the audit log with %d outcomes unwritten: %w", bytes.Count(w.queue, []byte("\n")), err)
	}
	w.failure.Store(&ErrClosed)
	close(w.closed)
	if w.timer != nil {
		w.timer.Stop()
	}
	w.mu.Unlock()

	return errors.Join(err, w.sync(), w.file.Close())
}
