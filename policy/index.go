package policy

import "math/bits"

// An index narrows one verb's entries down to those that might touch a target.
// It is a tree of the segments that their patterns begin with, ignoring case.
// It may offer too many, never too few: the patterns have the last word.
type index struct {
	entries []int             // whose pattern ends here, or goes on with **
	named   map[string]*index // after a literal segment
	starred *index            // after a segment with a * in it
}

func (x *index) add(pattern globs, entry int) {
	for _, glob := range pattern {
		if glob.deep {
			break
		}
		x = x.child(glob)
	}
	x.entries = append(x.entries, entry)
}

func (x *index) child(glob Glob) *index {
	if !glob.isLiteral() {
		if x.starred == nil {
			x.starred = &index{}
		}
		return x.starred
	}
	name := foldCase(glob.pieces[0])
	if x.named == nil {
		x.named = map[string]*index{}
	}
	if x.named[name] == nil {
		x.named[name] = &index{}
	}
	return x.named[name]
}

// find adds the candidates for a target to found.
func (x *index) find(segments []Segment, open bool, found bitset) {
	if x == nil {
		return
	}
	for _, entry := range x.entries {
		found.add(entry)
	}
	next := Segment{Any: true}
	if len(segments) > 0 {
		next, segments = segments[0], segments[1:]
	} else if !open {
		return
	}
	x.starred.find(segments, open, found)
	if next.Any {
		for _, child := range x.named {
			child.find(segments, open, found)
		}
	} else if x.named != nil {
		var buffer [usualNameBytes]byte
		x.named[string(appendFolded(buffer[:0], next.Name))].find(segments, open, found)
	}
}

// A bitset gives candidates back once each and in order, however they were found.
type bitset []uint64

func (b bitset) add(i int) { b[i/64] |= 1 << (i % 64) }

func (b bitset) all(yield func(int) bool) {
	for i, word := range b {
		for ; word != 0; word &= word - 1 {
			if !yield(i*64 + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
