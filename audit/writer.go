package audit

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// maxQueuedBytes of outcomes are written without waiting for a decision.
const maxQueuedBytes = 64 << 10

// A writer appends records to one chain's files. Records wait in the queue
// without an id or hash and join the chain only as they reach the file, so a
// failed write leaves nothing to undo but a torn line.
type writer struct {
	dir          string
	maxFileBytes int64
	closed       chan struct{}

	// Both change only under mu.
	failure atomic.Pointer[error]
	ticking atomic.Bool

	// For the keeper.
	signed  bool
	synced  atomic.Pointer[checkpoint]
	written atomic.Int64 // bytes, as of the last sync

	// syncMu is held to sync or close files, and is taken before mu.
	syncMu sync.Mutex

	mu         sync.Mutex
	chain      chain
	follows    *Link // for the chain's first header
	clock      clock
	queue      buffer // the fields of one record on each line
	turns      []*turn
	alone      uint // records since two shared a write
	out        buffer
	file       *openFile
	retired    []*openFile // full, but not yet synced and closed
	dirChanged bool
	timer      *time.Timer
	unsynced   int64 // bytes
	refused    int   // records turned away since the failure
}

// openWriter calls announce, unless that is nil, before the chain has any record.
func openWriter(dir string, maxFileBytes int64, announce func(*writer) error) (*writer, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	chains, err := listChains(dir)
	if err != nil {
		return nil, err
	}
	w := &writer{dir: dir, maxFileBytes: maxFileBytes, closed: make(chan struct{}), chain: newChain(), dirChanged: true}
	if w.follows, err = lastLink(dir, chains); err != nil {
		return nil, err
	}
	first := fileName{chain: 1, part: 1}
	if len(chains) > 0 {
		first.chain += chains[len(chains)-1][0].chain
	}
	if w.file, err = createFile(dir, first, fileName{chain: 1}); err != nil {
		return nil, err
	}
	if w.signed = announce != nil; w.signed {
		if err := errors.Join(atomicfile.Sync(dir), announce(w)); err != nil {
			return nil, errors.Join(err, w.file.Close())
		}
	}
	if err := errors.Join(w.flush(), w.sync()); err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	return w, nil
}

// writeDurably is write followed by a sync.
func (w *writer) writeDurably(fields []byte) (ID, error) {
	// The kernel reports a lost write to one sync only, so no other may come between.
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	id, err := w.write(fields)
	if err != nil {
		return "", err
	}
	err = w.sync()

	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		err = w.file.check()
	}
	if err == nil {
		return id, nil
	}
	w.fail(err)
	var correction buffer
	correction.outcome(id, Outcome{Error: "not run: the decision could not be synced to disk"})
	w.enqueue(correction)
	return "", w.err()
}

// writeLater queues a record for the next write or tick.
func (w *writer) writeLater(fields []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isClosed() {
		return
	}
	w.wake()
	w.enqueue(fields)
	if len(w.queue) >= maxQueuedBytes && w.err() == nil {
		w.fail(w.flush())
	}
}

// The rest of this file runs under mu.

func (w *writer) head() checkpoint {
	return checkpoint{reachedMark, w.file.name, w.chain.name, w.chain.length, w.chain.last.String(), time.Now()}
}

func (w *writer) enqueue(fields []byte) {
	w.clock.stamp(&w.queue)
	w.queue = append(append(w.queue, fields...), '\n')
}

func (w *writer) flush() error {
	if w.file.size >= w.maxFileBytes && len(w.queue) > 0 {
		if err := w.rotate(); err != nil {
			return err
		}
	}
	if w.file.size == 0 {
		var header buffer
		w.clock.stamp(&header)
		header.header(w.chain.last, w.follows)
		if w.signed {
			header.raw(`,"signed":true`)
		}
		header.raw("\n")
		if err := w.drain(&header); err != nil {
			return err
		}
		w.follows = nil
	}
	return w.drain(&w.queue)
}

// drain chains and writes the records in queue, leaving it those that did not
// wholly reach the file.
func (w *writer) drain(queue *buffer) error {
	if len(*queue) == 0 {
		return nil
	}
	defer w.out.reset()
	before := w.chain
	for fields := range bytes.Lines(*queue) {
		w.out = w.chain.appendLine(w.out, fields[:len(fields)-1])
	}
	written, err := w.file.Write(w.out)
	if err == nil {
		w.file.size += int64(written)
		w.unsynced += int64(written)
		queue.reset()
		return nil
	}

	w.chain = before
	for range bytes.Count(w.out[:written], []byte("\n")) {
		var fields []byte
		fields, *queue, _ = bytes.Cut(*queue, []byte("\n"))
		whole := len(w.chain.appendLine(nil, fields))
		w.file.size += int64(whole)
		written -= whole
	}
	w.file.torn = written > 0
	return err
}

func (w *writer) rotate() error {
	next, err := createFile(w.dir, fileName{w.file.name.chain, w.file.name.part + 1}, fileName{part: 1})
	if err != nil {
		return err
	}
	w.retired = append(w.retired, w.file)
	w.file, w.dirChanged = next, true
	return nil
}
