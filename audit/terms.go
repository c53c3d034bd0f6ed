package audit

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// A rowSet has a bit for each line of a block.
type rowSet []byte

func newRowSet(rows int) rowSet { return make(rowSet, (rows+7)/8) }

func (s rowSet) add(row int)      { s[row/8] |= 1 << (row % 8) }
func (s rowSet) drop(row int)     { s[row/8] &^= 1 << (row % 8) }
func (s rowSet) has(row int) bool { return s[row/8]&(1<<(row%8)) != 0 }
func (s rowSet) empty() bool      { return bytes.Count(s, []byte{0}) == len(s) }

func (s rowSet) addAll(other rowSet) rowSet {
	for i, b := range other {
		s[i] |= b
	}
	return s
}

func (s rowSet) keep(other rowSet) rowSet {
	for i, b := range other {
		s[i] &= b
	}
	return s
}

// backward yields the rows, last first. The one just yielded may be dropped.
func (s rowSet) backward() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, b := range slices.Backward(s) {
			for b != 0 {
				bit := bits.Len8(b) - 1
				if b &^= 1 << bit; !yield(i*8 + bit) {
					return
				}
			}
		}
	}
}

// A dictionary says which rows have each of the distinct values, or terms, of
// one field. It holds, in order:
//
//   - the number of terms;
//   - for each, where its text ends and where its rows end;
//   - the texts end to end, so that one pass finds a part of any of them;
//   - the rows of each: a rowSet, or if that is longer, the gaps between them.
type dictionary []byte

const (
	numberBytes = 4
	entryBytes  = 2 * numberBytes
)

func (d dictionary) number(at int) int { return int(binary.LittleEndian.Uint32(d[at:])) }

func (d dictionary) setNumber(at, n int) {
	binary.LittleEndian.PutUint32(d[at:], uint32(n)) //nolint:gosec // an offset within one block's terms
}

// ends returns where the first n terms' texts and rows end.
func (d dictionary) ends(n int) (text, rows int) {
	if n == 0 {
		return 0, 0
	}
	return d.number(n*entryBytes - numberBytes), d.number(n * entryBytes)
}

// find adds the rows of each term that accept accepts, which must contain part.
func (d dictionary) find(into rowSet, part string, accept func(term []byte) bool) rowSet {
	terms := d.number(0)
	textBytes, _ := d.ends(terms)
	rest := d[numberBytes+terms*entryBytes:]
	texts, lists, needle := rest[:textBytes], rest[textBytes:], []byte(part)
	for n, end := 0, 0; end < len(texts); {
		hit := bytes.Index(texts[end:], needle)
		if hit < 0 {
			break
		}
		var listEnd int
		for hit += end; end <= hit; end, listEnd = d.ends(n) {
			n++
		}
		start, listStart := d.ends(n - 1)
		switch list := []byte(lists[listStart:listEnd]); {
		case !accept(texts[start:end]):
		case len(list) == len(into):
			into.addAll(list)
		default:
			into.addGaps(list)
		}
	}
	return into
}

func (s rowSet) addGaps(list []byte) {
	for row := 0; len(list) > 0; {
		gap, size := binary.Uvarint(list)
		row, list = row+int(gap), list[size:] //nolint:gosec // less than the number of rows
		s.add(row)
	}
}

func (d dictionary) equal(into rowSet, value string) rowSet {
	return d.find(into, value, func(term []byte) bool { return string(term) == value })
}

// A collector makes a dictionary from rows that it is given in order.
type collector struct {
	numbers map[string]int
	terms   []collected
	latest  int // most fields repeat the row before
}

type collected struct {
	text    string
	lastRow int
	gaps    []byte
}

func (c *collector) add(row int, text string) {
	if text == "" {
		return
	}
	if len(c.terms) == 0 || c.terms[c.latest].text != text {
		var known bool
		if c.latest, known = c.numbers[text]; !known {
			if c.numbers == nil {
				c.numbers = map[string]int{}
			}
			c.latest, c.numbers[text] = len(c.terms), len(c.terms)
			c.terms = append(c.terms, collected{text: text})
		}
	}
	if term := &c.terms[c.latest]; term.gaps == nil || term.lastRow != row {
		term.gaps = binary.AppendUvarint(term.gaps, uint64(row-term.lastRow)) //nolint:gosec // rows come in order
		term.lastRow = row
	}
}

// finish returns the dictionary, and leaves the collector ready for another block.
func (c *collector) finish(rows int) dictionary {
	d := make(dictionary, numberBytes+len(c.terms)*entryBytes)
	d.setNumber(0, len(c.terms))
	var lists []byte
	textStart, setBytes := len(d), len(newRowSet(rows))
	for i, term := range c.terms {
		list := term.gaps
		if len(list) >= setBytes {
			set := newRowSet(rows)
			set.addGaps(list)
			list = set
		}
		d, lists = append(d, term.text...), append(lists, list...)
		d.setNumber((i+1)*entryBytes-numberBytes, len(d)-textStart)
		d.setNumber((i+1)*entryBytes, len(lists))
	}
	clear(c.numbers)
	clear(c.terms)
	c.terms = c.terms[:0]
	return append(d, lists...)
}
