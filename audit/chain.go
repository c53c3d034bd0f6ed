package audit

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"strings"
	"time"
)

const (
	formatVersion = 1

	hashKey = `,"hash":"`
	lineEnd = "\"}\n"

	// sealBytes is the length of the end of a line, which its hash leaves out.
	sealBytes = len(hashKey) + 43 + len(lineEnd)

	// lineOverhead is about what the id, the time and the hash add to a record.
	lineOverhead = 64 + sealBytes
)

// A digest is the SHA-256 of the digest before it and a line up to its hash.
// A chain starts from the zero digest.
type digest [sha256.Size]byte

func (d digest) String() string { return base64.RawURLEncoding.EncodeToString(d[:]) }

// seal ends the line that starts at out[start] with its hash, and makes that
// the new digest.
func (d *digest) seal(out []byte, start int) []byte {
	hash := sha256.New()
	hash.Write(d[:])
	hash.Write(out[start:])
	hash.Sum(d[:0])
	out = append(out, hashKey...)
	out = base64.RawURLEncoding.AppendEncode(out, d[:])
	return append(out, lineEnd...)
}

// seals reports whether line ends in the hash that seal would give it, and makes that the new digest.
func (d *digest) seals(line []byte) bool {
	sealed := newBuffer()
	defer sealed.release()
	*sealed = d.seal(append(*sealed, line[:max(len(line)-sealBytes, 0)]...), 0)
	return bytes.Equal(*sealed, line)
}

// A chain is the state that one process's next record depends on.
type chain struct {
	name   string
	length int64
	last   digest
}

func newChain() chain {
	return chain{name: strings.ToLower(rand.Text()[:8])}
}

// chainBefore is what a header says came before it. If that is malformed, its hash will not match.
func chainBefore(header Record) (c chain) {
	name, digits, _ := strings.Cut(string(header.ID), "-")
	number, _ := strconv.ParseInt(digits, 10, 64)
	previous, _ := base64.RawURLEncoding.DecodeString(header.Previous)
	c.name, c.length = name, number-1
	copy(c.last[:], previous)
	return c
}

// appendLine adds the record with the given fields to the chain, and to out.
func (c *chain) appendLine(out, fields []byte) []byte {
	start := len(out)
	c.length++
	out = append(c.appendID(append(out, `{"id":"`...), 0), '"')
	return c.last.seal(append(out, fields...), start)
}

func (c *chain) appendID(out []byte, back int64) []byte {
	return strconv.AppendInt(append(append(out, c.name...), '-'), c.length-back, 10)
}

// id names the record that is back places before the newest.
func (c *chain) id(back int64) ID {
	var room [32]byte
	return ID(c.appendID(room[:0], back))
}

// A clock writes the time field, formatting the date only once a second.
type clock struct {
	second int64
	field  []byte
}

func (c *clock) stamp(b *buffer) {
	now := time.Now()
	if second := now.Unix(); second != c.second || c.field == nil {
		c.second = second
		c.field = now.UTC().AppendFormat(append(c.field[:0], `,"time":"`...), "2006-01-02T15:04:05")
	}
	// The leading 1 keeps the zeros, and its place becomes the decimal point.
	out := append(*b, c.field...)
	point := len(out)
	out = strconv.AppendInt(out, int64(1e6+now.Nanosecond()/1e3), 10)
	out[point] = '.'
	*b = append(out, `Z"`...)
}
