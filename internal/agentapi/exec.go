package agentapi

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"
)

// A POST to ExecPath that upgrades to ExecProtocol opens a connection on which
// commands are judged, one at a time. It gets 409 if the agent has no exec endpoint.
//
// Each side sends frames: a kind, a length in four bytes, and that many bytes.
// JSON would not do, since arguments are bytes and need not be UTF-8.
const (
	ExecPath     = Prefix + "exec"
	ExecProtocol = "wirelatch-exec"

	// MaxExecFrame and MaxExecWords bound one command, with its interpreters.
	MaxExecFrame = 8 << 20
	MaxExecWords = 1 << 19
)

// A FrameKind says what a frame holds.
type FrameKind byte

// The agent's side sends a [Command]. The gateway answers with any number of
// FrameHeld, then one of the other two, each with text for a person.
const (
	FrameJudge   FrameKind = 'J'
	FrameSwapped FrameKind = 'S' // what started is not this command, which was allowed
	FrameHeld    FrameKind = 'H'
	FrameAllowed FrameKind = 'A'
	FrameRefused FrameKind = 'R'
)

// AnyArguments is the text of a FrameAllowed whose rules looked only at the programs' paths.
// It promises nothing: the next command with those paths is judged like any other.
const AnyArguments = "any arguments"

const frameHeader = 5

// ErrCommandTooLong is for a command past [MaxExecFrame] or [MaxExecWords].
var ErrCommandTooLong = errors.New("the command has more than 8 MiB or 524,288 words; split it, as xargs does")

// Frame returns a frame's bytes.
func Frame(kind FrameKind, payload string) []byte {
	frame := append(make([]byte, 0, frameHeader+len(payload)), byte(kind))
	return append(binary.BigEndian.AppendUint32(frame, uint32(len(payload))), payload...) //nolint:gosec // senders keep to MaxExecFrame
}

// ReadFrameHeader returns the next frame's kind and size.
func ReadFrameHeader(r *bufio.Reader) (FrameKind, int, error) {
	header, err := r.Peek(frameHeader)
	if err != nil {
		return 0, 0, err
	}
	kind, size := FrameKind(header[0]), binary.BigEndian.Uint32(header[1:])
	if size > MaxExecFrame {
		return 0, 0, ErrCommandTooLong
	}
	_, err = r.Discard(frameHeader)
	return kind, int(size), err
}

// ReadPayload reads what follows a header.
func ReadPayload(r io.Reader, size int) (string, error) {
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return string(payload), err
}

// A Command is one attempt to start a program.
type Command struct {
	Programs []Program // the file that was named, then each that it is handed to
	Setting
}

// A Program is a file, and the arguments that it gets.
type Program struct {
	Path   string   // with every link resolved
	Called string   // the absolute path that led to it
	Args   []string // the first is its own name
}

// A Setting is where a command starts, and from what.
type Setting struct {
	Dir, Home, Project string
	Parents            []string
	Traced             bool
}

// Encode gives the command as words that each end in NUL. A list starts with its length.
func (c *Command) Encode() (string, error) {
	words := append([]string{strconv.FormatBool(c.Traced), c.Dir, c.Home, c.Project, strconv.Itoa(len(c.Parents))}, c.Parents...)
	for _, p := range c.Programs {
		words = append(append(words, p.Path, p.Called, strconv.Itoa(len(p.Args))), p.Args...)
	}
	payload := strings.Join(append(words, ""), "\x00")
	switch {
	case len(payload) > MaxExecFrame || len(words) > MaxExecWords:
		return "", ErrCommandTooLong
	case strings.Count(payload, "\x00") != len(words):
		return "", errors.New("an argument cannot hold a NUL byte")
	}
	return payload, nil
}

// DecodeCommand is the inverse of [Command.Encode].
func DecodeCommand(payload string) (*Command, error) {
	const maxPrograms, maxParents, maxPath = 16, 64, 4200
	if strings.Count(payload, "\x00") > MaxExecWords {
		return nil, ErrCommandTooLong
	}
	payload, ok := strings.CutSuffix(payload, "\x00")
	words := strings.Split(payload, "\x00")
	next := func() (word string) {
		if ok = ok && len(words) > 0 && len(words[0]) <= maxPath; ok {
			word, words = words[0], words[1:]
		}
		return word
	}
	list := func() (items []string) {
		n, err := strconv.Atoi(next())
		if ok = ok && err == nil && 0 <= n && n <= len(words); ok {
			items, words = words[:n:n], words[n:]
		}
		return items
	}
	c := &Command{Setting: Setting{Traced: next() != "false", Dir: next(), Home: next(), Project: next(), Parents: list()}}
	for ok && len(words) > 0 && len(c.Programs) < maxPrograms {
		c.Programs = append(c.Programs, Program{Path: next(), Called: next(), Args: list()})
	}
	if !ok || len(words) > 0 || len(c.Parents) > maxParents {
		return nil, errors.New("the command is malformed; use the same version of wirelatch as the gateway")
	}
	return c, nil
}
