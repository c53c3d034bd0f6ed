package audit

import (
	"bytes"
	"runtime"
)

// Waiting for company only delays a lone client. So after companyExpected records
// have gone alone, just one in companySought waits.
const companyExpected, companySought = 8, 16

// A turn is a record whose author waits for it to reach the file.
type turn struct {
	fields []byte
	id     ID
	err    error
}

// write puts the queue and one more record in the file. It may first let the
// goroutines that are ready add theirs, so that one system call serves them all.
func (w *writer) write(fields []byte) (ID, error) {
	mine := &turn{fields: fields}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turns = append(w.turns, mine)
	if w.alone < companyExpected || w.alone%companySought == 0 {
		w.mu.Unlock()
		runtime.Gosched()
		w.mu.Lock()
	}
	if mine.id == "" && mine.err == nil {
		if w.alone++; len(w.turns) > 1 {
			w.alone = 0
		}
		w.wake()
		w.takeTurns()
	}
	return mine.id, mine.err
}

// takeTurns gives each waiting record its id, or the reason why it has none.
func (w *writer) takeTurns() {
	written := 0
	if w.err() == nil {
		var err error
		written, err = w.flushTurns(w.turns...)
		w.fail(err)
	}
	for i, t := range w.turns {
		if i < written {
			t.id = w.chain.id(int64(written - 1 - i))
		} else {
			t.err = w.err()
			w.refused++
		}
	}
	clear(w.turns)
	w.turns = w.turns[:0]
}

// flushWith flushes the queue and then a record of the log's own.
func (w *writer) flushWith(fields []byte) error {
	_, err := w.flushTurns(&turn{fields: fields})
	return err
}

// flushTurns flushes the queue and then the turns, and counts the turns that reached
// the file. The others are not kept for later: their authors hear that they failed.
func (w *writer) flushTurns(turns ...*turn) (written int, err error) {
	before := len(w.queue)
	for _, t := range turns {
		w.enqueue(t.fields)
	}
	added := len(w.queue) - before
	err = w.flush()
	earlier := max(0, len(w.queue)-added)
	written = len(turns) - bytes.Count(w.queue[earlier:], []byte("\n"))
	w.queue = w.queue[:earlier]
	return written, err
}
