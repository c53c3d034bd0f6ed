package audit

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A disk passes calls on to the real file, counts them, and fails on demand.
type disk struct {
	storage
	mu            sync.Mutex
	room          int
	syncErr       error
	syncGate      chan struct{} // if set, Sync waits for it
	writes, syncs int
}

func attachDisk(log *Log) *disk {
	log.writer.mu.Lock()
	defer log.writer.mu.Unlock()
	d := &disk{storage: log.writer.file.storage, room: math.MaxInt}
	log.writer.file.storage = d
	return d
}

func (d *disk) set(room int, syncErr error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.room, d.syncErr = room, syncErr
}

func (d *disk) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writes++
	n, err := d.storage.Write(p[:min(len(p), d.room)])
	d.room -= n
	if err == nil && n < len(p) {
		err = syscall.ENOSPC
	}
	return n, err
}

func (d *disk) Sync() error {
	if d.syncGate != nil {
		<-d.syncGate
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.syncs++
	return d.syncErr
}

func (d *disk) want(t *testing.T, when string, writes, syncs int) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.writes != writes || d.syncs != syncs {
		t.Errorf("%s: %d writes and %d syncs, want %d and %d", when, d.writes, d.syncs, writes, syncs)
	}
}

// withDisk runs test on a fake clock, with a new log in dir.
func withDisk(t *testing.T, test func(t *testing.T, dir string, log *Log, d *disk)) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "audit")
		log := open(t, dir, Options{})
		test(t, dir, log, attachDisk(log))
	})
}

func ticks(n time.Duration) {
	time.Sleep(n * tickInterval)
	synctest.Wait()
}

func wantRefusal(t *testing.T, log *Log, entry *Entry) {
	t.Helper()
	if id, err := log.Decided(t.Context(), entry); err == nil || id != "" || log.Err() == nil {
		t.Fatalf("Decided = %q, %v and Err = %v, want errors", id, err, log.Err())
	}
}

func approved(text string) *Entry {
	entry := allowed("coder", text)
	entry.AnsweredBy = "cli:root"
	return entry
}

func TestWritesAndSyncs(t *testing.T) {
	withDisk(t, func(t *testing.T, dir string, log *Log, d *disk) {
		for range 2 {
			log.Finished(decide(t, log, allowed("coder", "query")), Outcome{Status: "done"})
		}
		d.want(t, "after two actions", 2, 0)
		wantRecords(t, readAll(t, dir), "query", "done", "query")
		ticks(1)
		d.want(t, "after a tick", 3, 1)
		ticks(100)
		d.want(t, "when idle", 3, 1)
		decide(t, log, approved("query"))
		d.want(t, "after an approval", 4, 2)
	})
}

func TestSlowSyncDoesNotHoldUpDecisions(t *testing.T) {
	withDisk(t, func(t *testing.T, _ string, log *Log, d *disk) {
		d.syncGate = make(chan struct{})
		decide(t, log, allowed("coder", "first"))
		ticks(1)
		decide(t, log, allowed("coder", "second"))
		d.want(t, "during the sync", 2, 0)
		close(d.syncGate)
	})
}

func TestOutcomesDoNotPileUp(t *testing.T) {
	withDisk(t, func(t *testing.T, dir string, log *Log, _ *disk) {
		id := decide(t, log, allowed("coder", "query"))
		for range 1000 {
			log.Finished(id, Outcome{Error: strings.Repeat("e", 5000)})
			if queued := len(log.writer.queue); queued > maxQueuedBytes {
				t.Fatalf("%d bytes are queued", queued)
			}
		}
		must(t, log.Close())
		if report := verified(t, dir); report.Records != 1001 {
			t.Errorf("report is %+v", report)
		}
	})
}

func TestDiskFillsAtAnyPointOfAWrite(t *testing.T) {
	withDisk(t, func(t *testing.T, dir string, log *Log, d *disk) {
		var want []string
		for room := range 500 { // two outcomes and part of a decision
			first, second := decide(t, log, allowed("coder", "a")), decide(t, log, allowed("coder", "b"))
			log.Finished(first, Outcome{Status: "A"})
			log.Finished(second, Outcome{Status: "B"})
			d.set(room, nil)
			wantRefusal(t, log, allowed("coder", "never ran"))
			d.set(0, nil)
			ticks(2)
			wantRefusal(t, log, allowed("coder", "never ran"))
			d.set(math.MaxInt, nil)
			ticks(1)
			must(t, log.Err())
			want = append(want, "a", "b", "A", "B", EventFault)
		}
		records := readAll(t, dir)
		wantRecords(t, records, want...)
		if detail := records[len(records)-1].Detail; !strings.HasPrefix(detail, "2 refused") || !strings.Contains(detail, "no space left") {
			t.Errorf("the fault is described as %q", detail)
		}
		if report := verified(t, dir); report.Files != 1 || report.Torn != nil {
			t.Errorf("report is %+v", report)
		}
	})
}

func TestCloseOnAFullDiskSaysWhatWasLost(t *testing.T) {
	withDisk(t, func(t *testing.T, dir string, log *Log, d *disk) {
		log.Finished(decide(t, log, allowed("coder", "query")), Outcome{})
		d.set(10, nil)
		if err := log.Close(); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "1 outcomes") {
			t.Errorf("Close = %v", err)
		}
		if report := verified(t, dir); len(report.Torn) != 1 {
			t.Errorf("report is %+v", report)
		}
	})
}

func TestFailedSyncDenies(t *testing.T) {
	withDisk(t, func(t *testing.T, dir string, log *Log, d *disk) {
		d.set(math.MaxInt, syscall.EIO)
		decide(t, log, allowed("coder", "query"))
		for range 3 {
			ticks(1)
			wantRefusal(t, log, allowed("coder", "never ran"))
		}
		d.set(math.MaxInt, nil)
		ticks(1)
		must(t, log.Err())

		d.set(math.MaxInt, syscall.EIO)
		wantRefusal(t, log, approved("not synced"))
		d.set(math.MaxInt, nil)
		ticks(1)
		last, err := Tail(dir, 3)
		must(t, err)
		if last[0].Text != "not synced" || last[1].Of != last[0].ID || !strings.HasPrefix(last[1].Error, "not run") {
			t.Errorf("the log ends in %v", last)
		}
		verified(t, dir)
	})
}

// This is how any package's tests can make a live log unwritable, even as root:
// rename its folder and wait until Err is not nil. Renaming it back, or making a
// new folder, ends the fault. A plain file in the folder's place is optional.
func TestFolderMovedAway(t *testing.T) {
	for _, idleTicks := range []time.Duration{0, 10} {
		withDisk(t, func(t *testing.T, dir string, log *Log, _ *disk) {
			id := decide(t, log, allowed("coder", "before"))
			ticks(idleTicks)
			must(t, os.Rename(dir, dir+".aside"))
			ticks(1)
			wantRefusal(t, log, allowed("coder", "never ran"))
			log.Finished(id, Outcome{Status: "kept"})

			must(t, os.WriteFile(dir, nil, 0o600))
			ticks(5)
			wantRefusal(t, log, allowed("coder", "never ran"))

			must(t, errors.Join(os.Remove(dir), os.Rename(dir+".aside", dir)))
			ticks(1)
			decide(t, log, allowed("coder", "after"))
			wantRecords(t, readAll(t, dir), "before", "kept", EventFault, "after")
			verified(t, dir)
		})
	}
}

func TestFileChangedUnderTheLog(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"removed":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, 0) },
		"replaced": func(path string) error {
			return rewrite(path, strings.NewReplacer("before", "BEFORE").Replace)
		},
		"folder made anew": func(path string) error {
			return errors.Join(os.RemoveAll(filepath.Dir(path)), os.Mkdir(filepath.Dir(path), 0o700))
		},
	} {
		for _, idleTicks := range []time.Duration{0, 10} {
			t.Run(fmt.Sprint(name, " after ", idleTicks*tickInterval), func(t *testing.T) {
				withDisk(t, func(t *testing.T, dir string, log *Log, _ *disk) {
					decide(t, log, allowed("coder", "before"))
					ticks(idleTicks)
					must(t, change(fileName{1, 1}.in(dir)))
					ticks(1)
					if log.Err() == nil {
						t.Fatal("the change went unnoticed")
					}
					ticks(1)
					decide(t, log, allowed("coder", "after"))
					last, err := Tail(dir, 2)
					must(t, err)
					wantRecords(t, last, EventFault, "after")
					broken(t, dir)
				})
			})
		}
	}
}
