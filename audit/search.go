package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

// PageBudget is a [Query.Budget] that takes a fraction of a second to spend.
const PageBudget = 32 << 20

// A search is the state of one [Folder.Search].
type search struct {
	indexer
	Query
	plan   plan
	each   func(Found) error
	result Result
	shown  int
	rows   []row
}

// Search implements [Source]. Its order is that of the files, last first. It
// holds one block in memory at a time, and reads only the records that it returns.
func (f Folder) Search(ctx context.Context, q Query, each func(Found) error) (Result, error) {
	var from place
	if q.Before != "" {
		var err error
		if from, err = parsePlace(q.Before); err != nil {
			return Result{}, err
		}
	}
	s := &search{indexer: indexer{Folder: f}, Query: q, plan: planFor(q), each: each}
	spent := false
	err := s.walk(ctx, from, fileName{}, s.plan.needs, func(file *logFile, b *block, at place) (bool, error) {
		if spent {
			s.result.Bounded, s.result.Next = true, cmp.Or(s.result.Next, at.String())
			return false, nil
		}
		if b.First <= b.Last {
			s.result.Oldest = time.UnixMicro(b.First).UTC()
		}
		s.result.Damaged += int(b.Damaged)
		err := s.visit(file, b, at.offset)
		spent = q.Budget > 0 && s.read >= q.Budget
		return s.result.Next == "" || s.Count != nil, err
	})
	return s.result, err
}

// visit deals with the matches that end no later than end.
func (s *search) visit(file *logFile, b *block, end int64) error {
	since, until := s.period()
	if b.Last < since || b.First >= until {
		return nil
	}
	matches := s.plan.candidates(b)
	if matches.empty() {
		return nil
	}
	s.rows = b.appendRows(append(s.rows[:0], row{end: b.Start}))
	rows := s.rows[1:] // so that s.rows[i] is the one before rows[i]
	if end < b.End || b.First < since || b.Last >= until {
		for i := range matches.backward() {
			if r := rows[i]; r.end > end || r.micros < since || r.micros >= until {
				matches.drop(i)
			}
		}
	}

	unsure := b.none()
	if len(s.words()) > 0 {
		unsure = b.with(longSection, longTerm)
	}
	for i := range matches.backward() {
		if s.result.Next != "" && unsure.empty() {
			break
		}
		at, full := place{file.name, rows[i].end}, s.Limit > 0 && s.shown >= s.Limit
		var record Record
		if !full || unsure.has(i) {
			var err error
			if record, err = file.record(s.rows[i].end, at.offset); err != nil {
				return err
			}
			s.read += int64(len(record.JSON))
			if unsure.drop(i); !s.Matches(record) {
				matches.drop(i)
				continue
			}
		}
		if full {
			s.result.Next = cmp.Or(s.result.Next, at.String())
			continue
		}
		s.shown++
		if err := s.each(Found{record, at.String()}); err != nil {
			return err
		}
	}

	if s.Count != nil {
		for _, verdict := range []policy.Verdict{policy.Allow, policy.Hold, policy.Deny} {
			for i := range b.with(verdictSection, verdict.String()).keep(matches).backward() {
				s.Count(time.UnixMicro(rows[i].micros).Unix(), verdict)
			}
		}
	}
	return nil
}

func (f *logFile) record(start, end int64) (Record, error) {
	line := make([]byte, end-start)
	_, err := f.ReadAt(line, start)
	return parseLine(f.Name(), line, err)
}

// Get implements [Source].
func (f Folder) Get(ctx context.Context, where string) (Found, *Record, error) {
	at, err := parsePlace(where)
	if err != nil {
		return Found{}, nil, err
	}
	file, err := f.open(at.file)
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNoRecord
	}
	if err != nil {
		return Found{}, nil, err
	}
	defer file.Close()
	if at.offset == 0 || at.offset > file.size {
		return Found{}, nil, ErrNoRecord
	}
	start, err := lineStart(file.File, at.offset-1)
	if err != nil {
		return Found{}, nil, err
	}
	record, err := file.record(start, at.offset)
	if err != nil {
		return Found{}, nil, ErrNoRecord
	}
	var outcome *Record
	if record.Verdict == policy.Allow.String() {
		outcome, err = f.outcome(ctx, record.ID, at)
	}
	return Found{record, at.String()}, outcome, err
}

// outcome looks just after a decision, where nearly every outcome is, and then asks the index.
func (f Folder) outcome(ctx context.Context, id ID, after place) (outcome *Record, _ error) {
	const nearBytes = 4 << 20
	read, of := 0, []byte(`,"of":"`+id+`"`) // no agent's text has this, since its quotes are escaped
	for line, err := range linesFrom(after.file.in(f.Dir), after.offset) {
		if read += len(line); err != nil || read > nearBytes {
			break
		}
		if bytes.Contains(line, of) {
			if record, err := Parse(line); err == nil {
				return &record, nil
			}
		}
	}
	found := errors.New("found")
	_, err := f.Search(ctx, Query{ID: id, Kinds: []Kind{KindOutcome}, Budget: PageBudget}, func(f Found) error {
		outcome = &f.Record
		return found
	})
	if errors.Is(err, found) {
		err = nil
	}
	return outcome, err
}
