package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// AuditDir returns the folder of a gateway's audit log, which must exist.
func AuditDir(settings config.Settings) (string, error) {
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

// VerifyAudit is [audit.Verify], except that a log with every file gone does not pass.
func VerifyAudit(dir string) (audit.Report, error) {
	report, err := audit.Verify(dir)
	if err == nil && report.Files == 0 {
		err = errNoLog(dir)
	}
	return report, err
}

// Verified reports on an intact log.
func Verified(report audit.Report) string {
	text := fmt.Sprintf("The audit log is intact: %s in %s, %s.\n", count(report.Records, "record"), count(report.Files, "file"), count(report.Chains, "chain"))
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
	write := func(record audit.Record) error {
		line := record.String()
		if options.JSON {
			line = record.JSON
		}
		_, err := fmt.Fprintln(w, line)
		return err
	}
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
