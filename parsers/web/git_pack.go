package web

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git's names for objects
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

// The kinds of object in a pack that can be, or make, a commit.
const (
	packCommit      = 1
	packOffsetDelta = 6
	packRefDelta    = 7

	maxCommitSize   = 1 << 20
	maxHistoryBytes = 32 << 20
	maxHistorySteps = 2_000_000
	bytesPerCommit  = 400 // beside its text
)

var errNotCommit = errors.New("not a commit that can be read")

// A history is the commits that a push carries. Their ids are worked out here,
// so a push cannot claim a parent that the server would not find.
type history struct {
	stream *bodyReader
	hash   hash.Hash
	zlib   io.Reader

	byOffset map[int][]byte
	byID     map[string][]byte
	parents  map[string][]string

	spent, steps int
}

// readHistory reads commits, which git puts first, until it meets anything else.
// What it cannot read only leaves a fast-forward unproven.
func readHistory(stream *bodyReader, idLength int) *history {
	h := &history{stream: stream, hash: sha256.New(), byOffset: map[int][]byte{}, byID: map[string][]byte{}, parents: map[string][]string{}}
	if idLength == 2*sha1.Size {
		h.hash = sha1.New() //nolint:gosec // as above
	}
	header, err := stream.next(12)
	if err != nil || !bytes.HasPrefix(header, []byte("PACK")) {
		return h
	}
	for range binary.BigEndian.Uint32(header[8:]) {
		offset := stream.offset
		commit, err := h.readCommit()
		if err != nil {
			break
		}
		h.add(offset, commit)
	}
	return h
}

func (h *history) readCommit() ([]byte, error) {
	offset := h.stream.offset
	first, err := h.stream.ReadByte()
	if err != nil {
		return nil, err
	}
	size := uint64(first & 0x0f)
	if first&0x80 != 0 {
		rest, err := binary.ReadUvarint(h.stream)
		if err != nil || rest > maxCommitSize {
			return nil, errNotCommit
		}
		size |= rest << 4
	}
	var base []byte
	switch first >> 4 & 7 {
	case packCommit:
		return h.inflate(size)
	case packOffsetDelta:
		base = h.byOffset[offset-h.readDistance()]
	case packRefDelta:
		id, _ := h.stream.next(h.hash.Size())
		base = h.byID[hex.EncodeToString(id)]
	}
	if base == nil {
		return nil, errNotCommit
	}
	delta, err := h.inflate(size)
	if err != nil {
		return nil, err
	}
	return h.patch(base, bytes.NewBuffer(delta))
}

// readDistance returns how far back a delta's base is, or 0 for none.
func (h *history) readDistance() int {
	for distance := -1; distance < MaxBody; {
		c, err := h.stream.ReadByte()
		if err != nil {
			break
		}
		if distance = (distance+1)<<7 | int(c&0x7f); c&0x80 == 0 {
			return distance
		}
	}
	return 0
}

func (h *history) allocate(size uint64) ([]byte, error) {
	if size > maxCommitSize {
		return nil, errNotCommit
	}
	cost := int(size) + bytesPerCommit
	if h.spent += cost; h.spent > maxHistoryBytes {
		return nil, ErrTooLarge
	}
	if err := h.stream.body.Reserve(cost); err != nil {
		return nil, err
	}
	return make([]byte, size), nil
}

func (h *history) inflate(size uint64) ([]byte, error) {
	data, err := h.allocate(size)
	if err != nil {
		return nil, err
	}
	if h.zlib == nil {
		h.zlib, err = zlib.NewReader(h.stream)
	} else {
		err = h.zlib.(zlib.Resetter).Reset(h.stream, nil)
	}
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(h.zlib, data); err != nil {
		return nil, err
	}
	if n, err := h.zlib.Read(make([]byte, 1)); n != 0 || !errors.Is(err, io.EOF) {
		return nil, errNotCommit
	}
	return data, nil
}

// patch applies a delta: a list of pieces, each copied from the base or given.
func (h *history) patch(base []byte, delta *bytes.Buffer) ([]byte, error) {
	baseSize, baseErr := binary.ReadUvarint(delta)
	size, sizeErr := binary.ReadUvarint(delta)
	if baseErr != nil || sizeErr != nil || baseSize != uint64(len(base)) {
		return nil, errNotCommit
	}
	commit, err := h.allocate(size)
	if err != nil {
		return nil, err
	}
	rest := commit
	for delta.Len() > 0 {
		piece := nextPiece(base, delta)
		if len(piece) == 0 || len(piece) > len(rest) {
			return nil, errNotCommit
		}
		rest = rest[copy(rest, piece):]
	}
	if len(rest) > 0 {
		return nil, errNotCommit
	}
	return commit, nil
}

// nextPiece returns nil for a malformed instruction.
func nextPiece(base []byte, delta *bytes.Buffer) []byte {
	instruction := delta.Next(1)[0]
	if instruction&0x80 == 0 {
		return delta.Next(int(instruction))
	}
	var operands uint64 // four bytes of offset and three of size, of which zeros are left out
	for i := range 7 {
		if instruction&(1<<i) != 0 {
			c, err := delta.ReadByte()
			if err != nil {
				return nil
			}
			operands |= uint64(c) << (8 * i)
		}
	}
	offset, size := operands&0xffffffff, operands>>32
	if size == 0 {
		size = 0x10000
	}
	if offset+size > uint64(len(base)) {
		return nil
	}
	return base[offset : offset+size]
}

func (h *history) add(offset int, commit []byte) {
	h.hash.Reset()
	fmt.Fprintf(h.hash, "commit %d\x00", len(commit))
	h.hash.Write(commit)
	id := hex.EncodeToString(h.hash.Sum(nil))
	h.byOffset[offset], h.byID[id] = commit, commit

	// Git takes as parents only the lines right after the tree.
	var parents []string
	_, rest, _ := bytes.Cut(commit, []byte("\n"))
	for line := range bytes.Lines(rest) {
		parent, ok := bytes.CutPrefix(line, []byte("parent "))
		if !ok || len(parent) != len(id)+1 {
			break
		}
		parents = append(parents, strings.TrimSuffix(string(parent), "\n"))
	}
	h.parents[id] = parents
}

// leads reports whether the commits show ancestor to be in the past of tip.
func (h *history) leads(tip, ancestor string) bool {
	seen := map[string]bool{}
	for queue := []string{tip}; len(queue) > 0 && h.steps < maxHistorySteps; queue = queue[1:] {
		id := queue[0]
		if id == ancestor {
			return true
		}
		if !seen[id] {
			seen[id] = true
			queue = append(queue, h.parents[id]...)
			h.steps += len(h.parents[id])
		}
	}
	return false
}
