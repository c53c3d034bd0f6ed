// Package syntax turns SQL text, and the trees that PostgreSQL stores, into one
// generic kind of tree, so that a walk visits fields that nobody thought of.
//
// No input crashes [Parse], and its time and memory grow in step with the text.
package syntax

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/pganalyze/pg_query_go/v6/parser"
)

const (
	// MaxBytes is the longest text that is parsed.
	MaxBytes = 16 << 20

	maxTokens        = 1 << 20
	maxRepeatedBytes = 2 * MaxBytes
	maxChain         = 200_000 // tokens with no comma between them
	maxBrackets      = 2_000
	maxTreeDepth     = 10_000 // past what a server's default stack allows

	stackPerToken = 1 << 10 // several times what a level of the tree takes
	largeTokens   = 1 << 16
)

// An Error is a refusal in PostgreSQL's own terms.
type Error struct {
	Code     string // the SQLSTATE
	Message  string
	Hint     string
	Position int // in characters, from 1; 0 if none
}

func (e *Error) Error() string { return e.Message }

// large lets one large text be parsed at a time, which bounds the memory in use.
var large sync.Mutex

// A Tree is parsed text.
type Tree struct {
	// Statements each have the fields stmt, stmt_location and stmt_len.
	Statements []Node

	// Size is about how many bytes the tree keeps alive.
	Size int
}

// Parse reads text with PostgreSQL 17's grammar. Its error is an [*Error].
func Parse(text string) (Tree, error) {
	if len(text) > MaxBytes {
		return Tree{}, tooLarge()
	}
	if strings.IndexByte(text, 0) >= 0 { // the parser would stop there without a word
		return Tree{}, &Error{Code: "42601", Message: "the statement contains a NUL byte", Hint: "Send binary data as a bytea parameter."}
	}
	size, short := roughly(text)
	if !short {
		size = measureText(text)
	}
	switch {
	case size.depth > maxChain:
		return Tree{}, tooDeep()
	case size.tokens > maxTokens || size.bytes > maxRepeatedBytes:
		return Tree{}, tooLarge()
	case size.tokens > largeTokens || size.bytes > MaxBytes/8:
		large.Lock()
		defer large.Unlock()
	}

	// JSON rather than protobuf, which costs four times the parse and is
	// quadratic in depth.
	var encoded string
	var err error
	parse := func() { encoded, err = parser.ParseToJSON(text) }
	if err := onStack(size.depth*stackPerToken, parse); err != nil {
		return Tree{}, &Error{Code: "53000", Message: "the gateway could not start its parser: " + err.Error(), Hint: "Try again."}
	}
	if err != nil {
		return Tree{}, syntaxError(err)
	}
	return decode(encoded)
}

func syntaxError(err error) *Error {
	refusal := &Error{
		Code: "42601", Message: err.Error(),
		Hint: "The gateway reads PostgreSQL 17 syntax; newer syntax is refused.",
	}
	if cause, ok := errors.AsType[*parser.Error](err); ok {
		refusal.Position = cause.Cursorpos
	}
	if strings.HasPrefix(refusal.Message, "memory exhausted") { // the grammar's own stack is full
		return tooDeep()
	}
	return refusal
}

func tooDeep() *Error {
	return &Error{
		Code: "54001", Message: "the statement is nested too deeply",
		Hint: "Use fewer levels of brackets, and a list or an array in place of a long chain of operators.",
	}
}

func tooLarge() *Error {
	return &Error{
		Code:    "54000",
		Message: fmt.Sprintf("the statement is too large: the limits are %d MiB and %d tokens", MaxBytes>>20, maxTokens),
		Hint:    "Split it, or send the data with COPY or as parameters.",
	}
}
