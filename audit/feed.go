package audit

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

const (
	batchRecords, batchBytes = 1000, 1 << 20

	// lastDelivery is how long a gateway that is stopping goes on sending.
	lastDelivery = 3 * time.Second
)

// A Feed sends a folder's records elsewhere, in order and at least once. No action
// waits for it, and one that has fallen behind catches up from the files.
type Feed struct {
	Name     string
	Dir      string
	Bookmark string // the file that says how far it has come
	Every    time.Duration
	Log      *slog.Logger

	// Send takes a batch. What it returns leads the next batch, even after a
	// restart. After an error the whole batch comes again.
	Send func(ctx context.Context, records []Found) (unfinished []Found, err error)

	// Dropped counts damaged lines, and whatever Send adds to it.
	Failures, Dropped atomic.Uint64

	place      string
	unfinished []Found
	reached    atomic.Int64 // all before this time, in Unix nanoseconds, has been sent
}

// A Later is an error of [Feed.Send] that asks for a pause.
type Later struct {
	Err   error
	Pause time.Duration
}

func (l Later) Error() string { return l.Err.Error() }

// Open reads the bookmark, and must come before the log is opened. Without a
// bookmark the feed begins with the oldest record if history is set, else the next.
func (f *Feed) Open(history bool) error {
	f.reached.Store(time.Now().UnixNano())
	files, err := listFiles(f.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var next place // before whatever is written from now on
	if len(files) > 0 {
		next.file = fileName{chain: files[len(files)-1].chain + 1, part: 1}
	}
	text, err := os.ReadFile(f.Bookmark)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err != nil && !history && len(files) > 0:
		return f.mark(next.String(), nil)
	}
	places := append(strings.Fields(string(text)), "")
	if at, err := parsePlace(places[0]); err != nil || at.file.compare(next.file) > 0 || (at.file == next.file && at.offset > 0) {
		return f.mark("", nil) // it is not about this log, which may have been begun anew
	}
	f.place = places[0]
	for _, text := range places[1:] {
		if found, ok := recordAt(f.Dir, text); ok {
			f.unfinished = append(f.unfinished, found)
		}
	}
	return nil
}

func recordAt(dir, text string) (Found, bool) {
	if at, err := parsePlace(text); err == nil {
		for line, err := range linesBackward(at.file.in(dir), at.offset) {
			record, err := parseLine(at.file.in(dir), line, err)
			return Found{record, text}, err == nil
		}
	}
	return Found{}, false
}

// Lag is the age of the oldest record that may not have been sent.
func (f *Feed) Lag() time.Duration { return max(time.Since(time.Unix(0, f.reached.Load())), 0) }

// Run sends new records until ctx ends.
func (f *Feed) Run(ctx context.Context) {
	for failing := false; ; {
		err := f.catchUp(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			f.Log.Warn("a copy of the audit log is falling behind, and will catch up", "to", f.Name, "error", err)
		case err == nil && failing:
			f.Log.Info("a copy of the audit log has caught up", "to", f.Name)
		}
		if failing = err != nil; failing {
			f.Failures.Add(1)
		}
		later, _ := errors.AsType[Later](err)
		select {
		case <-time.After(cmp.Or(later.Pause, f.Every)):
		case <-ctx.Done():
			return
		}
	}
}

// Close sends what is left, if that is quick. Call it after Run has ended and the log has closed.
func (f *Feed) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastDelivery)
	defer cancel()
	if err := f.catchUp(ctx); err != nil {
		f.Log.Warn("the last records will be sent when this state_dir is next used", "to", f.Name, "dir", f.Dir, "error", err)
	}
	return nil
}

func (f *Feed) catchUp(ctx context.Context) error {
	for {
		began := time.Now()
		records, end, more, err := f.read()
		if err != nil {
			return err
		}
		unfinished := f.unfinished
		if len(records) > 0 {
			f.reached.Store(records[0].Time.UnixNano())
			if unfinished, err = f.Send(ctx, slices.Concat(unfinished, records)); err != nil {
				return err
			}
		}
		if end != f.place {
			if err := f.mark(end, unfinished); err != nil {
				return err
			}
		}
		if !more {
			f.reached.Store(began.UnixNano())
			return nil
		}
	}
}

// read returns the next batch, and the place after it.
func (f *Feed) read() (records []Found, end string, more bool, _ error) {
	end, size := f.place, 0
	if at, err := parsePlace(end); err == nil { // a power cut can take back lines that were sent
		if whole, err := wholeSize(at.file.in(f.Dir)); err == nil && whole < at.offset {
			end = place{at.file, whole}.String()
		}
	}
	for found, err := range After(f.Dir, end) {
		switch {
		case err != nil && len(records) > 0:
			return records, end, true, nil
		case err != nil && found.Place != "" && !errors.As(err, new(*fs.PathError)): // a damaged line must not keep back all after it
			f.Log.Error("a line of the audit log was left out of a copy", "to", f.Name, "error", err)
			f.Dropped.Add(1)
			return nil, found.Place, true, nil
		case err != nil:
			return nil, "", false, err
		}
		records, end, size = append(records, found), found.Place, size+len(found.JSON)
		if len(records) >= batchRecords || size >= batchBytes {
			return records, end, true, nil
		}
	}
	return records, end, false, nil
}

// mark moves on even if the bookmark cannot be saved, or a full disk would have one batch sent without end.
func (f *Feed) mark(end string, unfinished []Found) error {
	f.place, f.unfinished = end, unfinished
	text := []byte(end)
	for _, found := range unfinished {
		text = append(append(text, '\n'), found.Place...)
	}
	return atomicfile.WriteUnsynced(f.Bookmark, text, 0o600)
}
