package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"time"
)

// A position is the end of the last whole line that a reader has seen of a chain.
type position struct {
	part   int
	offset int64
}

// Read yields every record in dir, oldest first, and stops at the first error.
// It does not check hashes: [Verify] does.
func Read(dir string) iter.Seq2[Record, error] {
	return readAfter(dir, map[int]position{}, true)
}

// ReadWithoutOutcomes is [Read] for those who need only what was decided. It
// does not decode the outcomes, which are half of a log.
func ReadWithoutOutcomes(dir string) iter.Seq2[Record, error] {
	return readAfter(dir, map[int]position{}, false)
}

// readAfter yields the records past seen, which it keeps up to date.
func readAfter(dir string, seen map[int]position, outcomes bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		chains, err := listChains(dir)
		if err != nil {
			yield(Record{}, err)
			return
		}
		var sources []iter.Seq2[Record, error]
		for _, files := range chains {
			sources = append(sources, chainAfter(dir, files, seen, outcomes))
		}
		for record, err := range merge(sources) {
			if record.Kind != KindHeader && !yield(record, err) {
				return
			}
		}
	}
}

// chainAfter yields one chain's records past seen. Of its headers it yields
// only the first, which tells merge when the chain began.
func chainAfter(dir string, files []fileName, seen map[int]position, outcomes bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for _, name := range files {
			at := seen[name.chain]
			if name.part < at.part {
				continue
			}
			if name.part > at.part {
				at = position{part: name.part}
			}
			path := name.in(dir)
			for line, err := range linesFrom(path, at.offset) {
				if errors.Is(err, fs.ErrNotExist) { // it has expired meanwhile
					break
				}
				at.offset += int64(len(line))
				seen[name.chain] = at
				// No text that an agent wrote has this in it, since its quotes are escaped.
				if !outcomes && err == nil && bytes.Contains(line, []byte(`,"kind":"outcome"`)) {
					continue
				}
				record, err := parseLine(path, line, err)
				if record.Kind == KindHeader && name != files[0] {
					continue
				}
				if !yield(record, err) {
					return
				}
			}
		}
	}
}

func parseLine(path string, line []byte, readErr error) (Record, error) {
	if readErr != nil {
		return Record{}, readErr
	}
	record, err := Parse(line)
	if err != nil {
		return Record{}, fmt.Errorf("%s: %w (`wirelatch audit verify` finds the line)", path, err)
	}
	return record, nil
}

// merge interleaves chains by time, up to the first error. A chain begins after
// the one before it did, so it is not opened while that one's header is to come.
func merge(chains []iter.Seq2[Record, error]) iter.Seq2[Record, error] {
	type cursor struct {
		head Record
		next func() (Record, error, bool)
		stop func()
	}
	return func(yield func(Record, error) bool) {
		var open []*cursor
		defer func() {
			for _, c := range open {
				c.stop()
			}
		}()
		for waiting := chains; len(open)+len(waiting) > 0; {
			var c *cursor
			if len(waiting) > 0 && (len(open) == 0 || open[len(open)-1].head.Kind != KindHeader) {
				c = new(cursor)
				c.next, c.stop = iter.Pull2(waiting[0])
				open, waiting = append(open, c), waiting[1:]
			} else {
				c = slices.MinFunc(open, func(a, b *cursor) int { return byTime(a.head, b.head) })
				if !yield(c.head, nil) {
					return
				}
			}
			head, err, more := c.next()
			if err != nil {
				yield(Record{}, err)
				return
			}
			if c.head = head; !more {
				open = slices.DeleteFunc(open, func(other *cursor) bool { return other == c })
			}
		}
	}
}

func byTime(a, b Record) int { return a.Time.Compare(b.Time) }

// Tail returns the last n records in dir, oldest first. It reads only the ends
// of files.
func Tail(dir string, n int) ([]Record, error) {
	records, _, err := tail(dir, n)
	return records, err
}

// tail also returns where each chain ended.
func tail(dir string, n int) ([]Record, map[int]position, error) {
	chains, err := listChains(dir)
	if err != nil {
		return nil, nil, err
	}
	var newest []Record // newest first
	ends := map[int]position{}
	for _, files := range slices.Backward(chains) {
		last := files[len(files)-1]
		end, err := wholeSize(last.in(dir))
		if err != nil {
			return nil, nil, err
		}
		ends[last.chain] = position{last.part, end}

		// Each record goes after those of its own chain, even if the clock was set back.
		var merged []Record
		for record, err := range chainBackward(dir, files, end) {
			if err != nil {
				return nil, nil, err
			}
			for len(newest) > 0 && byTime(newest[0], record) >= 0 {
				merged, newest = append(merged, newest[0]), newest[1:]
			}
			if len(merged) >= n {
				break
			}
			if record.Kind != KindHeader {
				merged = append(merged, record)
			}
		}
		newest = append(merged, newest...)
		newest = newest[:min(len(newest), max(n, 0))]
	}
	slices.Reverse(newest)
	return newest, ends, nil
}

// chainBackward yields a chain's records, newest first, from end in its last file.
func chainBackward(dir string, files []fileName, end int64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for i, name := range slices.Backward(files) {
			if i < len(files)-1 {
				var err error
				if end, err = wholeSize(name.in(dir)); err != nil {
					yield(Record{}, err)
					return
				}
			}
			for line, err := range linesBackward(name.in(dir), end) {
				if !yield(parseLine(name.in(dir), line, err)) {
					return
				}
			}
		}
	}
}

// Follow yields the last n records in dir and then each new one, across
// rotations and restarts, until ctx ends or there is an error.
func Follow(ctx context.Context, dir string, n int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		records, seen, err := tail(dir, n)
		if err != nil {
			yield(Record{}, err)
			return
		}
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
		for {
			for record, err := range readAfter(dir, seen, true) {
				if !yield(record, err) || err != nil || ctx.Err() != nil {
					return
				}
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(tickInterval):
			}
		}
	}
}
