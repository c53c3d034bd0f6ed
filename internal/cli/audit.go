package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// AuditDir returns the folder of a gateway's audit log, which must exist.
func AuditDir(settings config.Settings) (string, error) {
	if err := settings.CheckStateOwner(); err != nil { // a search writes the index
		return "", err
	}
	dir := settings.AuditDir()
	_, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = errNoLog(dir)
	}
	return dir, err
}

func errNoLog(dir string) error {
	return fmt.Errorf("there is no audit log in %s; `wirelatch serve` begins one", dir)
}

// VerifyAudit is [audit.VerifySigned], except that a log with every file gone does not pass.
func VerifyAudit(dir string, trust audit.Trust) (audit.Report, error) {
	report, err := audit.VerifySigned(dir, trust)
	if err == nil && report.Files == 0 {
		err = errNoLog(dir)
	}
	return report, err
}

// Verified reports on an intact log.
func Verified(report audit.Report) string {
	text := fmt.Sprintf("The audit log is intact: %s in %s, %s.\n", count(report.Records, "record"), count(report.Files, "file"), count(report.Chains, "chain"))
	if !report.ExpiredBefore.IsZero() {
		text += fmt.Sprintf("Retention deleted the records before %s, and signed for it.\n", report.ExpiredBefore.Format(time.RFC3339))
	}
	if report.Unsigned > 0 {
		text += fmt.Sprintf("No checkpoint covers %s at the end of a chain; a running gateway signs its newest each second.\n", count(report.Unsigned, "record"))
	}
	for _, place := range report.Torn {
		text += plaintext.Line(place.String()) + ": a crash or a full disk tore this line; nothing ran on the strength of it.\n"
	}
	return text
}

// TailOptions say which records to show, and how.
type TailOptions struct {
	Count        int
	Follow, JSON bool
}

// TailAudit writes the newest records, one a line. If it follows, it returns when ctx ends.
func TailAudit(ctx context.Context, w io.Writer, dir string, options TailOptions) error {
	write := func(record audit.Record) error { return writeRecord(w, record, options.JSON) }
	if options.Follow {
		for record, err := range audit.Follow(ctx, dir, options.Count) {
			if err == nil {
				err = write(record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	records, err := audit.Tail(dir, options.Count)
	for _, record := range records {
		if err := write(record); err != nil {
			return err
		}
	}
	return err
}

func writeRecord(w io.Writer, record audit.Record, asJSON bool) error {
	line := record.JSON
	if !asJSON {
		line = record.String()
	}
	_, err := fmt.Fprintln(w, line)
	return err
}

// SearchAudit writes the matches to out, newest first, and to notes what they leave out.
func SearchAudit(ctx context.Context, out, notes io.Writer, source audit.Source, q audit.Query, asJSON bool) error {
	shown := 0
	result, err := source.Search(ctx, q, func(found audit.Found) error {
		shown++
		return writeRecord(out, found.Record, asJSON)
	})
	switch {
	case err != nil:
		return err
	case result.Damaged > 0:
		return fmt.Errorf("%s could not be read; run `wirelatch audit verify`", count(result.Damaged, "line"))
	case result.Next != "":
		_, err = fmt.Fprintln(notes, "Older records match too; -n 0 shows them all.")
	case shown == 0:
		_, err = fmt.Fprintln(notes, "No record matches.")
	}
	return err
}

// A Moment is a flag that takes a time, a date in UTC, or how long ago.
type Moment time.Time

// Set reads the flag.
func (m *Moment) Set(text string) error {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		*m = Moment(time.Now().Add(-ago))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			*m = Moment(at)
			return nil
		}
	}
	return errors.New("give how long ago, such as 36h, a date such as 2027-01-02, or a time such as 2027-01-02T15:04:05Z")
}

// Type names the flag's value in help.
func (*Moment) Type() string { return "time" }

func (m *Moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}
