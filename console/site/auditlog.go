package site

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	blockBytes = 256 << 10

	// maxLineBytes is the largest record that a page will load.
	maxLineBytes = 8 << 20
)

var auditFile = regexp.MustCompile(`^\d{6,}-\d{6,}\.jsonl$`)

// A place is an offset in one file of the audit log. A record goes by the place of its end.
type place struct {
	file   string
	offset int64
}

func (p place) String() string {
	return fmt.Sprintf("%s.%d", strings.TrimSuffix(p.file, ".jsonl"), p.offset)
}

func parsePlace(text string) (place, error) {
	name, digits, _ := strings.Cut(text, ".")
	offset, err := strconv.ParseInt(digits, 10, 62)
	if name += ".jsonl"; err != nil || offset < 0 || !auditFile.MatchString(name) {
		return place{}, errNoPage
	}
	return place{name, offset}, nil
}

// A line is one record as stored. Its bytes last only until the next is read.
type line struct {
	bytes []byte
	end   place

	// partial marks a piece of a record over maxLineBytes. Only the first piece starts with its fields.
	partial bool
}

func (l line) start() place { return place{l.end.file, l.end.offset - int64(len(l.bytes))} }

// field returns one of the short strings that begin a record, without decoding
// the rest. No value can pose as one, since a value's quotes are escaped.
func (l line) field(name string) []byte {
	const headBytes = 1024
	_, rest, _ := bytes.Cut(l.bytes[:min(len(l.bytes), headBytes)], []byte(`,"`+name+`":"`))
	return rest[:max(0, bytes.IndexByte(rest, '"'))]
}

// linesBefore yields the log's lines from a place backwards, or from its end if
// that is zero. It reads only as far as it is asked to.
func linesBefore(dir string, from place) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			yield(line{}, err)
			return
		}
		for _, entry := range slices.Backward(entries) {
			end := place{entry.Name(), 1 << 62}
			if !auditFile.MatchString(end.file) || (from.file != "" && end.file > from.file) {
				continue
			}
			if end.file == from.file {
				end = from
			}
			more, err := fileBackward(dir, end, func(l line) bool { return yield(l, nil) })
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // old files may be moved away at any time
				yield(line{}, err)
				return
			}
			if err == nil && !more {
				return
			}
		}
	}
}

// fileBackward reports whether it reached the start of the file.
func fileBackward(dir string, end place, yield func(line) bool) (bool, error) {
	file, err := os.Open(filepath.Join(dir, end.file)) //nolint:gosec // the name has matched auditFile
	if err != nil {
		return false, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	end.offset = min(end.offset, size)
	for buffer := make([]byte, blockBytes); end.offset > 0; {
		start := max(end.offset-int64(len(buffer)), 0)
		block := buffer[:end.offset-start]
		if _, err := file.ReadAt(block, start); err != nil {
			return false, err
		}
		for whole := len(block); len(block) > 0; {
			cut := bytes.LastIndexByte(block[:len(block)-1], '\n') + 1
			beginsEarlier := cut == 0 && start > 0
			if beginsEarlier && len(block) < whole {
				break
			}
			if beginsEarlier && len(buffer) < maxLineBytes {
				buffer = make([]byte, 2*len(buffer))
				break
			}
			unended := block[len(block)-1] != '\n'
			torn := unended && end.offset == size // being written, or cut by a crash: its action has not run
			if !torn && !yield(line{block[cut:], end, beginsEarlier || unended}) {
				return false, nil
			}
			block, end.offset = block[:cut], start+int64(cut)
		}
	}
	return true, nil
}
