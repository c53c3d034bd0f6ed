package audit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
)

// ErrNoRecord is the error for a place that a [Source] did not give out, or no longer has.
var ErrNoRecord = errors.New("the audit log has no such record")

// A Source is somewhere that records can be searched. [Folder] is one.
type Source interface {
	// Search calls each for the records that match, newest first, and stops at its first error.
	Search(ctx context.Context, q Query, each func(Found) error) (Result, error)

	// Get returns the record at a place, and its outcome if it has one.
	Get(ctx context.Context, place string) (found Found, outcome *Record, err error)
}

// Found is a record and its place, which fits in a URL and means something only to where it came from.
type Found struct {
	Record
	Place string
}

// A Result says how a search ended.
type Result struct {
	Next    string    // the [Query.Before] of the next page, if there is one
	Bounded bool      // the budget ran out, so older records were not looked at
	Oldest  time.Time // how far back the search got
	Damaged int       // lines that are not records
}

// A place is the end of a line of a folder.
type place struct {
	file   fileName
	offset int64
}

func (p place) String() string { return fmt.Sprintf("%s.%d", p.file.stem(), p.offset) }

func parsePlace(text string) (place, error) {
	stem, digits, _ := strings.Cut(text, ".")
	file, ok := parseFileName(stem + fileSuffix)
	offset, err := strconv.ParseInt(digits, 10, 62)
	if !ok || err != nil || offset < 0 {
		return place{}, ErrNoRecord
	}
	return place{file, offset}, nil
}

// After yields the records of dir that follow a place, or all if that is empty,
// file by file, and stops at the first error. A follower calls it again with the
// last place that it got. It misses none as long as one process at a time writes
// to dir, as a gateway's lock ensures.
func After(dir, after string) iter.Seq2[Found, error] {
	return func(yield func(Found, error) bool) {
		var from place
		files, err := listFiles(dir)
		if err == nil && after != "" {
			from, err = parsePlace(after)
		}
		if err != nil {
			yield(Found{}, err)
			return
		}
		for _, name := range files {
			at := place{file: name}
			if order := name.compare(from.file); order < 0 {
				continue
			} else if order == 0 {
				at = from
			}
			for line, err := range linesFrom(name.in(dir), at.offset) {
				at.offset += int64(len(line))
				record, err := parseLine(name.in(dir), line, err)
				if record.Kind != KindHeader && (!yield(Found{record, at.String()}, err) || err != nil) {
					return
				}
			}
		}
	}
}
