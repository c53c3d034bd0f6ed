package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
)

// A line counts only once it has its newline. Until then it is being written,
// or was torn by a crash, and its action has not run.

const readBytes = 64 << 10

// linesFrom yields a file's whole lines, newlines included, from offset on.
func linesFrom(path string, offset int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		file, end, err := openLines(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		size := end - offset
		if size < 0 {
			yield(nil, fmt.Errorf("%s has shrunk since it was last read; run `wirelatch audit verify`", path))
			return
		}
		reader := bufio.NewReaderSize(io.NewSectionReader(file, offset, size), int(min(size, readBytes)))
		for {
			line, err := reader.ReadBytes('\n')
			if errors.Is(err, io.EOF) || !yield(line, err) || err != nil {
				return
			}
		}
	}
}

// linesBackward yields the whole lines in a file's first end bytes, last first,
// reading no further back than it is asked to.
func linesBackward(path string, end int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		for end > 0 {
			start, err := lineStart(file, end-1)
			line := make([]byte, end-start)
			if err == nil {
				_, err = file.ReadAt(line, start)
			}
			if !yield(line, err) || err != nil {
				return
			}
			end = start
		}
	}
}

// wholeSize returns the size of a file's whole lines.
func wholeSize(path string) (int64, error) {
	file, end, err := openLines(path)
	if err != nil {
		return 0, err
	}
	return end, file.Close()
}

// lineStart returns the offset just past the last newline before end, or 0.
func lineStart(file *os.File, end int64) (int64, error) {
	var block [2048]byte
	for end > 0 {
		start := max(end-int64(len(block)), 0)
		n, err := file.ReadAt(block[:end-start], start)
		if err != nil && !errors.Is(err, io.EOF) { // a torn line may be removed meanwhile
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}

// openLines opens a file and finds the end of its whole lines, which unlike the
// bytes after them will never change.
func openLines(path string) (*os.File, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		end, err = lineStart(file, end)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, end, nil
}
