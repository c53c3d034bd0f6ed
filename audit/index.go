package audit

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// The index is a folder beside the log, with a small file for each block. Block
// n of a file has the lines that end in its nth mebibyte, so any process can make
// any block without a lock. One that is missing, damaged or stale is made again.

const (
	defaultBlockBytes = 1 << 20
	indexVersion      = 1

	// settleTime is longer than a tick of any file system's clock. A file that
	// changed more recently could change again and keep its stamp.
	settleTime = 2 * time.Second
)

// A Folder is a log on this machine. Searching it adds to its index.
type Folder struct {
	Dir string

	blockBytes int64
	now        func() time.Time
}

func indexDir(dir string, name fileName) string {
	return filepath.Join(filepath.Clean(dir)+"-index", name.stem())
}

// A stamp changes whenever a file does. Unlike the time of modification, nobody can set it back.
type stamp struct {
	Inode         uint64
	Size, Changed int64
}

// A blockHead begins a block's file, and its own checksum follows it. Then come the sections.
type blockHead struct {
	Version  int64
	From, To int64 // the lines end after From, and no later than To
	Extent   extent
	Sum      uint32 // of the lines
	Stamp    stamp  // of their file, if it had settled
	Sections [sectionCount]struct {
		Start, End int64
		Sum        uint32
	}
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// An indexer loads or makes blocks. Each lasts only until the next.
type indexer struct {
	Folder
	builder builder
	lines   []byte
	loaded  block
	read    int64 // bytes of the log that had to be decoded
}

// A logFile is one file of the log, open for reading.
type logFile struct {
	*os.File
	name  fileName
	size  int64
	stamp stamp // zero unless the file has settled
	ours  bool  // an index saved by another user, such as root, would be of no use to the gateway
}

func (f Folder) open(name fileName) (*logFile, error) {
	now := time.Now()
	if f.now != nil {
		now = f.now()
	}
	file, err := os.Open(name.in(f.Dir))
	if err != nil {
		return nil, err
	}
	var info unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &info); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	l := &logFile{File: file, name: name, size: info.Size, ours: int(info.Uid) == os.Geteuid()}
	if changed := info.Ctim.Nano(); changed < now.Add(-settleTime).UnixNano() {
		l.stamp = stamp{info.Ino, info.Size, changed}
	}
	return l, nil
}

// walk visits the blocks from a place backwards, as far as the file oldest,
// until visit returns false. It tells visit the place up to which the block counts.
func (x *indexer) walk(ctx context.Context, from place, oldest fileName, needs []section, visit func(*logFile, *block, place) (bool, error)) error {
	files, err := listFiles(x.Dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(files) {
		if name.compare(oldest) < 0 || (from != place{} && name.compare(from.file) > 0) {
			continue
		}
		file, err := x.open(name)
		if errors.Is(err, fs.ErrNotExist) { // it has expired meanwhile
			continue
		}
		if err != nil {
			return err
		}
		at, more := place{name, file.size}, true
		if name == from.file {
			at.offset = min(at.offset, from.offset)
		}
		for at.offset > 0 && more && err == nil {
			var b *block
			if b, err = x.block(file, at.offset, needs); err == nil {
				more, err = visit(file, b, at)
				at.offset, err = b.Start, cmp.Or(err, ctx.Err())
			}
		}
		if err := errors.Join(err, file.Close()); err != nil || !more {
			return err
		}
	}
	return nil
}

// block returns the block of the lines that end near an offset, with at least the sections in needs.
func (x *indexer) block(file *logFile, offset int64, needs []section) (*block, error) {
	size := cmp.Or(x.blockBytes, defaultBlockBytes)
	n := (offset - 1) / size
	path := filepath.Join(indexDir(x.Dir, file.name), strconv.FormatInt(n, 10))
	want := blockHead{Version: indexVersion, From: n * size, To: (n + 1) * size, Stamp: file.stamp}

	saved, ok := x.load(path, needs)
	ok = ok && saved.From == want.From && saved.To == want.To
	if ok && file.stamp != (stamp{}) && saved.Stamp == file.stamp {
		return &x.loaded, nil
	}

	start, startErr := lineStart(file.File, want.From)
	end, endErr := lineStart(file.File, min(want.To, file.size))
	if err := errors.Join(startErr, endErr); err != nil {
		return nil, err
	}
	x.lines = resized(x.lines, end-start)
	if _, err := file.ReadAt(x.lines, start); err != nil {
		return nil, err
	}
	want.Sum = checksum(x.lines)
	if ok && saved.Extent.Start == start && saved.Extent.End == end && saved.Sum == want.Sum {
		if file.stamp != (stamp{}) && file.ours {
			saved.Stamp = file.stamp
			_ = restamp(path, saved) // it only saves the next search this check
		}
		return &x.loaded, nil
	}

	x.read += end - start
	b := x.builder.build(x.lines, start)
	if file.ours {
		_ = save(path, want, b) // a folder that is full or read-only can still be searched
	}
	return b, nil
}

func resized(buffer []byte, size int64) []byte {
	size = max(size, 0)
	return slices.Grow(buffer[:0], int(size))[:size]
}

// load fills x.loaded, and reports whether all that it read was sound.
func (x *indexer) load(path string, needs []section) (head blockHead, ok bool) {
	file, err := os.Open(path)
	if err != nil {
		return head, false
	}
	defer file.Close()
	stored := make([]byte, binary.Size(head)+crc32.Size)
	if _, err := io.ReadFull(file, stored); err != nil {
		return head, false
	}
	n, err := binary.Decode(stored, binary.LittleEndian, &head)
	if err != nil || binary.LittleEndian.Uint32(stored[n:]) != checksum(stored[:n]) || head.Version != indexVersion {
		return head, false
	}
	x.loaded.extent = head.Extent
	for _, s := range needs {
		part := head.Sections[s]
		data := resized(x.loaded.sections[s], part.End-part.Start)
		x.loaded.sections[s] = data
		if _, err := file.ReadAt(data, int64(len(stored))+part.Start); err != nil || checksum(data) != part.Sum {
			return head, false
		}
	}
	return head, true
}

func (h *blockHead) encode() ([]byte, error) {
	out, err := binary.Append(nil, binary.LittleEndian, h)
	return binary.LittleEndian.AppendUint32(out, checksum(out)), err
}

func save(path string, head blockHead, b *block) error {
	var body []byte
	head.Extent = b.extent
	for s, data := range b.sections {
		part := &head.Sections[s]
		part.Start, part.End, part.Sum = int64(len(body)), int64(len(body)+len(data)), checksum(data)
		body = append(body, data...)
	}
	out, err := head.encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(path, append(out, body...), 0o600)
}

// restamp writes in place. If that goes wrong or meets another writer, a checksum fails.
func restamp(path string, head blockHead) error {
	out, err := head.encode()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(out)
	return errors.Join(err, file.Close())
}
