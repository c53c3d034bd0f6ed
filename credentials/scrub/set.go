// Package scrub takes secrets out of what an upstream sends back.
//
// A [Set] finds secrets in the spellings that a server is likely to echo them
// in. An [Exchange] applies one to every part of an HTTP response, and fails
// where it cannot see what the response holds.
package scrub

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"
)

// MinLength spares ordinary words: a shorter secret is not looked for.
const MinLength = 6

const (
	gramSize   = 4
	maxStride  = 29
	filterBits = 16
)

// A Set is a fixed group of secrets. It is safe for concurrent use.
//
// It samples four bytes in every stride, which is short enough for each needle
// to be sampled once. So its speed barely depends on how many secrets it has.
type Set struct {
	needles []needle
	longest int
	stride  int
	filter  [1 << filterBits / 64]uint64
	sites   map[uint32][]site
	opens   [256]bool // first bytes of needles
	reaches map[[2]byte]reach
	tall    []tallNeedle

	extended atomic.Pointer[extension]
	cleared  *clearedObjects
}

// A needle is one spelling of a secret, and what to put in its place.
type needle struct {
	text   []byte
	exact  []byte
	fitted []byte // as long as text
	word   bool   // text has only word bytes
}

// A site is a place in a needle where a sample can fall.
type site struct {
	needle *needle
	offset int
}

// A reach is the length of the longest needles that start with the same two bytes.
type reach struct{ word, other int }

// A tallNeedle has several lines, as a key in PEM form does.
type tallNeedle struct {
	firstLine []byte // with its newline
	length    int
}

type extension struct {
	secret, placeholder string
	set                 *Set
}

// New returns a Set that replaces each of the secrets with the placeholder.
func New(placeholder string, secrets ...string) *Set { return new(Set).And(placeholder, secrets...) }

// And returns a Set that also has the secrets. One that s has keeps its placeholder.
func (s *Set) And(placeholder string, secrets ...string) *Set {
	needles := slices.Clone(s.needles)
	for _, secret := range secrets {
		// HTTP drops the space around a header's value.
		if secret = strings.TrimSpace(secret); !slices.ContainsFunc(needles, func(n needle) bool { return string(n.text) == secret }) {
			needles = append(needles, spellings(secret, placeholder)...)
		}
	}
	return index(needles, new(clearedObjects))
}

// IsEmpty reports whether there is nothing to look for.
func (s *Set) IsEmpty() bool { return len(s.needles) == 0 }

// With returns a Set that also has a secret with a placeholder of its own.
func (s *Set) With(secret, placeholder string) *Set {
	if last := s.extended.Load(); last != nil && last.secret == secret && last.placeholder == placeholder {
		return last.set
	}
	set := index(slices.Concat(spellings(secret, placeholder), s.needles), s.cleared)
	s.extended.Store(&extension{secret, placeholder, set})
	return set
}

func index(needles []needle, cleared *clearedObjects) *Set {
	s := &Set{needles: needles, stride: maxStride, sites: map[uint32][]site{}, reaches: map[[2]byte]reach{}, cleared: cleared}
	for _, n := range needles {
		s.stride = min(s.stride, len(n.text)-gramSize+1)
		s.longest = max(s.longest, len(n.text))
		s.opens[n.text[0]] = true
		reach := s.reaches[[2]byte(n.text)]
		if n.word {
			reach.word = max(reach.word, len(n.text))
		} else {
			reach.other = max(reach.other, len(n.text))
		}
		s.reaches[[2]byte(n.text)] = reach
		if end := bytes.IndexByte(n.text, '\n'); end >= 0 {
			s.tall = append(s.tall, tallNeedle{n.text[:end+1], len(n.text)})
		}
	}
	for i := range needles {
		for offset := range s.stride {
			gram := binary.LittleEndian.Uint32(needles[i].text[offset:])
			s.sites[gram] = append(s.sites[gram], site{&needles[i], offset})
			s.filter[slot(gram)/64] |= 1 << (slot(gram) % 64)
		}
	}
	return s
}

func slot(gram uint32) uint32 { return gram * 0x9E3779B1 >> (32 - filterBits) }

// find returns the first needle in data, the longest if several start together.
func (s *Set) find(data []byte) (start int, found *needle) {
	for at := s.stride - 1; at+gramSize <= len(data); at += s.stride {
		gram := binary.LittleEndian.Uint32(data[at:])
		if s.filter[slot(gram)/64]&(1<<(slot(gram)%64)) == 0 {
			continue
		}
		for _, site := range s.sites[gram] {
			from := at - site.offset
			better := found == nil || from < start || (from == start && len(site.needle.text) > len(found.text))
			if better && bytes.HasPrefix(data[from:], site.needle.text) {
				start, found = from, site.needle
			}
		}
		if found != nil {
			break
		}
	}
	return start, found
}

// Contains reports whether text has a secret in it.
func (s *Set) Contains(text string) bool {
	_, found := s.find([]byte(text))
	return found != nil
}

// Replace returns text with placeholders where the secrets were.
func (s *Set) Replace(text string) string {
	if !s.Contains(text) {
		return text
	}
	clean, _ := s.replace([]byte(text), exact, true)
	return string(clean)
}

// A sizing says whether a replacement may change the length of what it is in.
type sizing bool

const (
	fitted sizing = false // the placeholder is cut or padded
	exact  sizing = true
)

// replace scrubs data, which it returns itself if that has no secret. Unless the
// data is the last, an end that may begin a secret is held back.
func (s *Set) replace(data []byte, size sizing, last bool) (clean, held []byte) {
	undecided := 0 // bytes at the end
	if !last {
		undecided = s.undecided(data)
	}
	for {
		start, found := s.find(data)
		sure := len(data) - undecided
		if found == nil || start > sure || (start == sure && s.beginsLonger(data[start:])) {
			if clean == nil {
				return data[:sure], data[sure:]
			}
			return append(clean, data[:sure]...), data[sure:]
		}
		replacement := found.fitted
		if size == exact {
			replacement = found.exact
		}
		clean = append(append(clean, data[:start]...), replacement...)
		if data = data[start+len(found.text):]; undecided > len(data) {
			undecided = s.undecided(data)
		}
	}
}

// undecided counts the bytes at the end of data that may begin a secret.
//
// It compares only a secret's first two bytes, and then the kind of bytes that
// follow. An agent that has its own text echoed can see what is held back, and
// a full comparison would let it guess the secret one byte at a time. Only
// the whole first line of a secret holds anything back past a newline.
func (s *Set) undecided(data []byte) (count int) {
	word := true
	for n := 1; n < s.longest && n <= len(data); n++ {
		tail := data[len(data)-n:]
		if tail[0] == '\n' {
			break
		}
		word = word && wordBytes[tail[0]]
		if !s.opens[tail[0]] {
			continue
		}
		if n == 1 {
			count = n
		} else if reach := s.reaches[[2]byte(tail)]; n < reach.other || (word && n < reach.word) {
			count = n
		}
	}
	for _, n := range s.tall {
		tail := data[max(0, len(data)-n.length+1):]
		if start := bytes.Index(tail, n.firstLine); start >= 0 {
			count = max(count, len(tail)-start)
		}
	}
	return count
}

func (s *Set) beginsLonger(data []byte) bool {
	return slices.ContainsFunc(s.needles, func(n needle) bool { return len(n.text) > len(data) && bytes.HasPrefix(n.text, data) })
}

// wordBytes are those of tokens, of their escapes and of UTF-16.
var wordBytes = func() (table [256]bool) {
	for _, b := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.~+/=%\\&#;\x00") {
		table[b] = true
	}
	return table
}()
