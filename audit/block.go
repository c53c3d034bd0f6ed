package audit

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// maxIndexedLineBytes is the longest line whose words are indexed. The words of
// bulk data would take more room than the data, so a search reads such lines.
const maxIndexedLineBytes = 256 << 10

// A section is a part of a block that can be loaded by itself. All but the first are dictionaries.
type section int

const (
	rowSection section = iota // each line's length, and its time less that of the one before
	kindSection
	verdictSection
	agentSection
	endpointSection
	ruleSection
	holdSection
	idHeadSection
	idTailSection
	effectSection
	wordSection
	longSection // the rows whose words are not indexed
	sectionCount
)

// A block is the index of one stretch of a file. It answers a query exactly,
// without the lines, except for the words of long ones.
type block struct {
	extent
	sections [sectionCount][]byte
}

// An extent describes the lines that a block was made from.
type extent struct {
	Start, End    int64
	Rows, Damaged int64
	First, Last   int64 // the earliest and latest time, in microseconds
}

// splitID makes two terms, each of which many records share, out of one that none do.
func splitID(id string) (head, tail string) {
	const tailBytes = 2
	if len(id) <= tailBytes {
		return id, "."
	}
	return id[:len(id)-tailBytes], id[len(id)-tailBytes:]
}

// A builder makes one block after another.
type builder [sectionCount]collector

// build indexes whole lines that begin at an offset of their file.
func (c *builder) build(lines []byte, start int64) *block {
	b := &block{extent: extent{Start: start, End: start + int64(len(lines)), First: math.MaxInt64, Last: math.MinInt64}}
	var (
		rows   []byte
		r      Record
		micros int64
	)
	for line := range bytes.Lines(lines) {
		before := micros
		if r.decode(line) != nil {
			b.Damaged++
		} else {
			micros = r.Time.UnixMicro()
			b.First, b.Last = min(b.First, micros), max(b.Last, micros)
			c.add(int(b.Rows), &r, len(line) > maxIndexedLineBytes)
		}
		rows = binary.AppendVarint(binary.AppendVarint(rows, int64(len(line))), micros-before)
		b.Rows++
	}
	b.sections[rowSection] = rows
	for s := kindSection; s < sectionCount; s++ {
		b.sections[s] = c[s].finish(int(b.Rows))
	}
	return b
}

func (c *builder) add(row int, r *Record, long bool) {
	c[kindSection].add(row, string(r.Kind))
	c[verdictSection].add(row, r.Verdict)
	c[agentSection].add(row, r.Agent)
	c[endpointSection].add(row, r.Endpoint)
	c[ruleSection].add(row, r.Rule)
	c[holdSection].add(row, r.HoldID)
	head, tail := splitID(r.subjectID())
	c[idHeadSection].add(row, head)
	c[idTailSection].add(row, tail)
	for _, term := range r.effectTerms() {
		c[effectSection].add(row, term)
	}
	if long {
		c[longSection].add(row, longTerm)
		return
	}
	// A word of a query has no space in it, so it lies within one of these or nowhere.
	for text := range r.texts() {
		for word := range strings.FieldsSeq(text) {
			c[wordSection].add(row, word)
		}
	}
}

const longTerm = "long"

// A row is where one line ends, and when it was written.
type row struct{ end, micros int64 }

func (b *block) appendRows(rows []row) []row {
	at := row{end: b.Start}
	for list := b.sections[rowSection]; len(list) > 0; {
		length, n := binary.Varint(list)
		delay, m := binary.Varint(list[n:])
		at, list = row{at.end + length, at.micros + delay}, list[n+m:]
		rows = append(rows, at)
	}
	return rows
}

func (b *block) none() rowSet { return newRowSet(int(b.Rows)) }

// with returns the rows that have any of the values.
func (b *block) with(s section, values ...string) rowSet {
	rows := b.none()
	for _, value := range values {
		dictionary(b.sections[s]).equal(rows, value)
	}
	return rows
}

func (b *block) withID(id string) rowSet {
	head, tail := splitID(id)
	rows := b.with(idHeadSection, head)
	if rows.empty() {
		return rows
	}
	return rows.keep(b.with(idTailSection, tail))
}

// A plan is a query's conditions, but for its period, as tests of a block.
type plan struct {
	needs []section
	tests []func(*block) rowSet
}

func (p *plan) add(test func(*block) rowSet, needs ...section) {
	p.tests, p.needs = append(p.tests, test), append(p.needs, needs...)
}

func (p *plan) anyOf(s section, values ...string) {
	if len(values) > 0 {
		p.add(func(b *block) rowSet { return b.with(s, values...) }, s)
	}
}

func planFor(q Query) plan {
	p := plan{needs: []section{rowSection, verdictSection}}
	for _, field := range []struct {
		section section
		value   string
	}{{holdSection, q.HoldID}, {verdictSection, q.Verdict}, {ruleSection, q.Rule}, {endpointSection, q.Endpoint}} {
		if field.value != "" {
			p.anyOf(field.section, field.value)
		}
	}
	p.anyOf(agentSection, q.Agents...)
	var kinds []string
	for _, kind := range q.kinds() {
		kinds = append(kinds, string(kind))
	}
	p.anyOf(kindSection, kinds...)
	if q.ID != "" {
		p.add(func(b *block) rowSet { return b.withID(string(q.ID)) }, idHeadSection, idTailSection)
	}
	if q.Verb+q.Target != "" {
		wants, part := q.wantsEffect(), strings.ToLower(q.Target)
		if part == "" {
			part = strings.ToLower(q.Verb)
		}
		p.add(func(b *block) rowSet {
			return dictionary(b.sections[effectSection]).find(b.none(), part, func(term []byte) bool { return wants(string(term)) })
		}, effectSection)
	}
	// The longest word is likely the rarest, and so spares looking for the others.
	for _, word := range slices.SortedFunc(slices.Values(q.words()), func(a, b string) int { return len(b) - len(a) }) {
		part := []byte(word)
		p.add(func(b *block) rowSet {
			rows := b.withID(word).addAll(b.with(longSection, longTerm))
			return dictionary(b.sections[wordSection]).find(rows, word, func(term []byte) bool { return bytes.Contains(term, part) })
		}, wordSection, longSection, idHeadSection, idTailSection)
	}
	slices.Sort(p.needs)
	p.needs = slices.Compact(p.needs)
	return p
}

// candidates returns the rows that pass every test. Long ones pass any test of words.
func (p *plan) candidates(b *block) rowSet {
	rows := p.tests[0](b)
	for _, test := range p.tests[1:] {
		if rows.empty() {
			break
		}
		rows.keep(test(b))
	}
	return rows
}
