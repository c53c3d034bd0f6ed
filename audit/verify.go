package audit

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// A Report counts what [Verify] found intact.
type Report struct {
	Chains  int `json:"chains"`
	Files   int `json:"files"`
	Records int `json:"records"` // not counting the header of each file

	// Unsigned counts the records that no checkpoint covers, whose removal would not be noticed.
	Unsigned int `json:"unsigned"`

	// ExpiredBefore is set if retention has deleted the records before it.
	ExpiredBefore time.Time `json:"expired_before,omitzero"`

	// Torn lists the chains that end in part of a line, as after a crash or on
	// a full disk. Nothing ran on the strength of such a line.
	Torn []Place `json:"torn,omitempty"`
}

// A Place is a line of a file. Line is 0 for the file as a whole.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// A Break is the first place where the log is not as it was written.
type Break struct {
	Place
	Problem string
}

func (b *Break) Error() string { return plaintext.Line(fmt.Sprintf("%s: %s", b.Place, b.Problem)) }

// Verify checks the hashes of every chain in dir, which may be in use. If a
// record or file was edited, removed or moved, the error is a [*Break]. It reads
// no checkpoint, so it misses a cut tail, and takes retention for removal.
func Verify(dir string) (Report, error) { return (&verifier{dir: dir}).run() }

// VerifySigned is [Verify], and also holds the log to its checkpoints.
func VerifySigned(dir string, trust Trust) (Report, error) {
	// A chain has a checkpoint before it has a header, and a record before a
	// checkpoint names it. Looking in that order makes a log in use consistent.
	files, err := listFiles(dir)
	if err != nil {
		return Report{}, err
	}
	v := &verifier{dir: dir, mustBeSigned: map[int]bool{}, signed: map[string]bool{}, expected: map[ID][]checkpoint{}}
	for _, name := range files {
		if size, err := wholeSize(name.in(dir)); err == nil && size > 0 {
			v.mustBeSigned[name.chain] = true
		}
	}
	all, err := trust.checkpoints(dir)
	if err != nil {
		return Report{}, err
	}
	for _, c := range all {
		if c.mark == beginsMark && c.file.compare(v.begins.file) > 0 {
			v.begins, v.report.ExpiredBefore = c, c.time
		}
	}
	for _, c := range all {
		v.signed[c.chain] = true
		if c.number > 0 && c.file.compare(v.begins.file) >= 0 {
			v.expected[c.id()] = append(v.expected[c.id()], c)
		}
	}
	if _, err := v.run(); err != nil {
		return v.report, err
	}
	for _, c := range slices.Backward(all) {
		if len(v.expected[c.id()]) > 0 {
			problem := fmt.Sprintf("a checkpoint shows that the log had record %s at %s: its end was cut", c.id(), c.time.Format(time.RFC3339))
			return v.report, &Break{Place{File: c.file.in(dir)}, problem}
		}
	}
	return v.report, nil
}

type verifier struct {
	dir    string
	report Report
	chain  chain
	linked map[ID]string // the hash found so far for each record that a chain follows

	begins       checkpoint          // zero unless files have expired
	expected     map[ID][]checkpoint // those whose records are still to come
	signed       map[string]bool     // the chains that have a checkpoint
	mustBeSigned map[int]bool        // the chains that would, if their headers say so
	uncovered    int                 // this chain's records since its last checkpoint
}

func (v *verifier) run() (Report, error) {
	chains, err := listChains(v.dir)
	if err != nil {
		return Report{}, err
	}
	want := fileName{chain: 1, part: 1}
	if v.begins.mark != "" {
		// Expired files that a crash left behind are not checked: the next round deletes them.
		want = v.begins.file
		for i, files := range chains {
			chains[i] = slices.DeleteFunc(files, func(name fileName) bool { return name.compare(want) < 0 })
		}
		chains = slices.DeleteFunc(chains, func(files []fileName) bool { return len(files) == 0 })
		_, v.chain, _ = readHeader(v.dir, want) // what is wrong with it is found below
	}
	v.linked = linkedRecords(v.dir, chains)
	for _, files := range chains {
		for i, name := range files {
			if name != want {
				return v.report, &Break{Place{File: want.in(v.dir)}, "the file is missing"}
			}
			if err := v.file(name, i == len(files)-1); err != nil {
				return v.report, err
			}
			v.report.Files++
			want.part++
		}
		v.report.Chains++
		v.report.Unsigned += v.uncovered
		v.chain, v.uncovered, want = chain{}, 0, fileName{want.chain + 1, 1}
	}
	return v.report, nil
}

// linkedRecords looks ahead at each chain's first line. It leaves errors for
// the verifier to meet in their turn.
func linkedRecords(dir string, chains [][]fileName) map[ID]string {
	linked := map[ID]string{}
	for _, files := range chains {
		for line, err := range linesFrom(files[0].in(dir), 0) {
			if header, err := parseLine(files[0].in(dir), line, err); err == nil && header.Follows != nil {
				linked[header.Follows.ID] = ""
			}
			break
		}
	}
	return linked
}

func (v *verifier) file(name fileName, last bool) error {
	at := Place{File: name.in(v.dir), Line: 1}
	info, err := os.Stat(at.File)
	if err != nil {
		return err
	}
	unread := info.Size()
	for line, err := range linesFrom(at.File, 0) {
		if err != nil {
			return err
		}
		if err := v.line(name, line, at.Line == 1); err != nil {
			return &Break{at, err.Error()}
		}
		unread -= int64(len(line))
		at.Line++
	}
	if unread > 0 {
		if !last {
			return &Break{at, "the line is cut short, though the chain goes on in the next file"}
		}
		v.report.Torn = append(v.report.Torn, at)
	}
	return nil
}

func (v *verifier) line(name fileName, line []byte, first bool) error {
	var header Record
	if first {
		var err error
		if header, err = Parse(line); err != nil {
			return err
		}
		if v.chain.length == 0 {
			v.chain.name, _, _ = strings.Cut(string(header.ID), "-")
		}
	}

	v.chain.length++
	id := v.chain.id(0)
	if !bytes.HasPrefix(line, []byte(`{"id":"`+id+`"`)) {
		found, err := Parse(line)
		switch {
		case err != nil:
			return err
		case found.ID != id:
			return fmt.Errorf("expected record %s but found %s: records were removed, added or reordered", id, prefix(string(found.ID), maxNameBytes))
		}
	}
	if bytes.HasSuffix(line, []byte("\r\n")) {
		return fmt.Errorf("record %s ends in CRLF: the file's line endings were converted", id)
	}
	if !v.chain.last.seals(line) {
		return fmt.Errorf("record %s does not match its hash: it was edited, or the one before it was replaced", id)
	}

	if _, ok := v.linked[id]; ok {
		v.linked[id] = v.chain.last.String()
	}
	if link := header.Follows; link != nil && v.linked[link.ID] != link.Hash && !v.expired(link.File) {
		return fmt.Errorf("this chain follows record %s of %s, which is missing or was rewritten", link.ID, link.File)
	}
	if !first {
		v.report.Records++
		v.uncovered++
	}
	if header.Signed && v.mustBeSigned[name.chain] && !v.signed[v.chain.name] {
		return fmt.Errorf("chain %s was signed, but has no checkpoint in %s", v.chain.name, checkpointDir(v.dir))
	}
	for _, c := range v.expected[id] {
		if c.hash != v.chain.last.String() {
			return fmt.Errorf("record %s is not the one that a checkpoint signed: the log was rewritten at or before it", id)
		}
		v.uncovered = 0
		delete(v.expected, id)
	}
	return nil
}

func (v *verifier) expired(file string) bool {
	name, ok := parseFileName(file)
	return ok && name.compare(v.begins.file) < 0
}
