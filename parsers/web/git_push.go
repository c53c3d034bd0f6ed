package web

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	pktHeaderSize = 4
	maxPushLines  = 10_000
	maxPushHeader = 2 << 20

	// What a ref's effects take in memory.
	bytesPerRef, bytesPerSegment = 1 << 10, 32
)

// A refUpdate is one command of a push. An id of zeros means no object.
type refUpdate struct{ old, new, ref string }

var updateLine = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) (refs(?:/[^\x00-\x20\x7f/\\.][^\x00-\x20\x7f/\\]*)+)$`)

func readPush(f *facts, repository []string, reading *Reading) error {
	if f.Header["Content-Encoding"] != nil {
		return errors.New("a push must not have a Content-Encoding")
	}
	stream := &bodyReader{body: f.body}
	updates, options, err := readCommands(stream, reading.Git)
	if err != nil {
		return err
	}
	if len(updates) == 0 { // git tries its login so before a large push
		reading.add(fetchOf(f, repository))
		return nil
	}
	var history *history
	name := strings.Join(repository, "/")
	for _, update := range updates {
		if err := checkNames(name, update.ref); err != nil {
			return err
		}
		if err := f.body.Reserve(bytesPerRef + bytesPerSegment*(len(repository)+strings.Count(update.ref, "/"))); err != nil {
			return err
		}
		facts := *f
		facts.git = &gitChange{repository: name, ref: update.ref, options: options}
		target := refs.Target(slices.Concat(repository, strings.Split(update.ref, "/"))...)
		add := func(verb policy.Verb) { reading.add(policy.Effect{Verb: verb, Target: target, Facts: &facts}) }
		add(verbPush)
		switch {
		case isZero(update.new):
			add(verbDeleteRef)
		case isZero(update.old):
		case strings.HasPrefix(update.ref, "refs/tags/"):
			add(ForcePush)
		default:
			if history == nil {
				history = readHistory(stream, len(update.new))
			}
			if !history.leads(update.new, update.old) {
				add(ForcePush)
			}
		}
		reading.Action.Params = append(reading.Action.Params, update.ref+" "+update.old+" -> "+update.new)
	}
	for _, option := range options {
		reading.Action.Params = append(reading.Action.Params, "-o "+option)
	}
	return nil
}

func isZero(id string) bool { return strings.Trim(id, "0") == "" }

// readCommands reads all that comes before a push's pack.
func readCommands(stream *bodyReader, request *GitRequest) (updates []refUpdate, options []string, err error) {
	lines, err := stream.section()
	if err != nil {
		return nil, nil, err
	}
	for _, line := range lines {
		if strings.HasPrefix(line, "shallow ") {
			continue
		}
		command, capabilities, _ := strings.Cut(line, "\x00")
		request.Capabilities = append(request.Capabilities, strings.Fields(capabilities)...)
		parts := updateLine.FindStringSubmatch(command)
		switch {
		case command == "push-cert":
			return nil, nil, errors.New("a signed push cannot be judged; push without --signed")
		case parts == nil || len(parts[1]) != len(parts[2]):
			return nil, nil, fmt.Errorf("%.200q is not a command of a push", command)
		}
		updates = append(updates, refUpdate{old: parts[1], new: parts[2], ref: parts[3]})
		request.Refs = append(request.Refs, parts[3])
	}
	if slices.ContainsFunc(request.Capabilities, func(name string) bool { return name == "push-options" || strings.HasPrefix(name, "push-options=") }) {
		options, err = stream.section()
	}
	return updates, options, err
}

func pktLength(data []byte) (int, bool) {
	length, err := strconv.ParseUint(string(data[:min(len(data), pktHeaderSize)]), 16, 16)
	return int(length), err == nil && len(data) >= pktHeaderSize
}

// section reads pkt-lines up to a flush.
func (r *bodyReader) section() (lines []string, err error) {
	for len(lines) <= maxPushLines && r.offset <= maxPushHeader {
		header, err := r.next(pktHeaderSize)
		if err != nil {
			return nil, fmt.Errorf("the push cannot be read: %w", err)
		}
		length, ok := pktLength(header)
		if ok && length == 0 {
			return lines, nil
		}
		if !ok || length <= pktHeaderSize {
			return nil, errors.New("the push is not in git's pkt-line format")
		}
		line, err := r.next(length - pktHeaderSize)
		if err != nil {
			return nil, fmt.Errorf("the push cannot be read: %w", err)
		}
		lines = append(lines, strings.TrimSuffix(string(line), "\n"))
	}
	return nil, fmt.Errorf("the push has more than %d refs or options, or %d MiB of them; push fewer at once", maxPushLines, maxPushHeader>>20)
}
