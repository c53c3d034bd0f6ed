package audit

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// A Report counts what [Verify] found intact.
type Report struct {
	Chains  int `json:"chains"`
	Files   int `json:"files"`
	Records int `json:"records"` // not counting the header of each file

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

// Verify checks every chain in dir, which may be in use. If a record or file was
// edited, removed or moved, the error is a [*Break].
//
// It cannot tell that records were cut from the end of a chain that no later
// one links to, or that someone recomputed every hash after an edit.
func Verify(dir string) (Report, error) {
	chains, err := listChains(dir)
	if err != nil {
		return Report{}, err
	}
	v := verifier{dir: dir, linked: linkedRecords(dir, chains)}
	for i, files := range chains {
		v.chain = chain{}
		for j, name := range files {
			if want := (fileName{chain: i + 1, part: j + 1}); name != want {
				return v.report, &Break{Place{File: want.in(dir)}, "the file is missing"}
			}
			if err := v.file(name, j == len(files)-1); err != nil {
				return v.report, err
			}
			v.report.Files++
		}
		v.report.Chains++
	}
	return v.report, nil
}

type verifier struct {
	dir    string
	report Report
	chain  chain
	linked map[ID]string // the hash found so far for each record that a chain follows
	sealed []byte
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
		if err := v.line(line, at.Line == 1); err != nil {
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

func (v *verifier) line(line []byte, first bool) error {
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
	id := v.chain.lastID()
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
	v.sealed = v.chain.last.seal(append(v.sealed[:0], line[:max(len(line)-sealBytes, 0)]...), 0)
	if !bytes.Equal(v.sealed, line) {
		return fmt.Errorf("record %s does not match its hash: it was edited, or the one before it was replaced", id)
	}

	if _, ok := v.linked[id]; ok {
		v.linked[id] = v.chain.last.String()
	}
	if link := header.Follows; link != nil && v.linked[link.ID] != link.Hash {
		return fmt.Errorf("this chain follows record %s of %s, which is missing or was rewritten", link.ID, link.File)
	}
	if !first {
		v.report.Records++
	}
	return nil
}
