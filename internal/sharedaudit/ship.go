// Package sharedaudit copies each replica's audit log into the shared database,
// where all of them can be searched together. The files stay the record: no action
// waits for the copy, and one that has fallen behind catches up from them.
package sharedaudit

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/audit"
)

const (
	shipEvery  = 250 * time.Millisecond
	pruneEvery = time.Minute

	// lastShipment is how long a gateway that is stopping goes on copying.
	lastShipment = 3 * time.Second

	batchRecords, batchBytes = 1000, 4 << 20
)

// A Shipper copies one folder. Copying a record twice does no harm.
type Shipper struct {
	DB        *sql.DB
	Dir       string
	Bookmark  string        // the file that says how far it has come
	Retention time.Duration // zero keeps everything
	Log       *slog.Logger
}

// Run copies new records until ctx ends.
func (s Shipper) Run(ctx context.Context) {
	var (
		pruned  time.Time
		failing bool
	)
	for ticks := time.Tick(shipEvery); ; {
		err := s.ship(ctx)
		if err == nil && s.Retention > 0 && time.Since(pruned) > pruneEvery {
			pruned = time.Now()
			_, err = s.DB.ExecContext(ctx, `DELETE FROM audit_records WHERE micros < $1`, pruned.Add(-s.Retention).UnixMicro())
		}
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("the shared audit is falling behind this replica's files, and will catch up", "error", err)
		}
		failing = err != nil
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// Close copies what is left, if that is quick. Call it after the log has closed.
func (s Shipper) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastShipment)
	defer cancel()
	if err := s.ship(ctx); err != nil {
		s.Log.Warn("the last records will reach the shared audit when this state_dir is next used", "dir", s.Dir, "error", err)
	}
	return nil
}

func (s Shipper) ship(ctx context.Context) error {
	place, err := os.ReadFile(s.Bookmark)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b := batch{place: string(place)}
	for found, err := range audit.After(s.Dir, b.place) {
		switch {
		case err == nil:
			b.add(found)
		case errors.Is(err, audit.ErrNoRecord):
			return os.Remove(s.Bookmark)
		case found.Place != "" && !errors.As(err, new(*fs.PathError)): // a damaged line must not keep back all after it
			s.Log.Error("a line of the audit log was left out of the shared audit", "error", err)
			b.place = found.Place
		default:
			return err
		}
		if len(b.ids) >= batchRecords || b.bytes >= batchBytes {
			if err := s.send(ctx, &b); err != nil {
				return err
			}
		}
	}
	if b.place == string(place) {
		return nil
	}
	return s.send(ctx, &b)
}

// A batch is records, column by column, and the place after them.
type batch struct {
	micros     []int64
	ids, lines []string
	names      [7][][]byte
	bytes      int
	place      string
}

func (b *batch) add(r audit.Found) {
	b.micros, b.ids, b.lines = append(b.micros, r.Time.UnixMicro()), append(b.ids, string(r.ID)), append(b.lines, strings.ToValidUTF8(r.JSON, "\ufffd"))
	for i, name := range [...]string{string(cmp.Or(r.Of, r.ID)), string(r.Kind), r.Verdict, r.Agent, r.Endpoint, r.Rule, r.HoldID} {
		b.names[i] = append(b.names[i], []byte(name))
	}
	b.bytes, b.place = b.bytes+len(r.JSON), r.Place
}

func (s Shipper) send(ctx context.Context, b *batch) error {
	_, err := s.DB.ExecContext(ctx, `INSERT INTO audit_records (micros, id, line, subject, kind, verdict, agent, endpoint, rule_name, hold)
		SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::bytea[], $7::bytea[], $8::bytea[], $9::bytea[], $10::bytea[])
		ON CONFLICT DO NOTHING`, b.micros, b.ids, b.lines, b.names[0], b.names[1], b.names[2], b.names[3], b.names[4], b.names[5], b.names[6])
	if err != nil {
		return err
	}
	*b = batch{place: b.place}
	if err := os.WriteFile(s.Bookmark+".new", []byte(b.place), 0o600); err != nil {
		return err
	}
	return os.Rename(s.Bookmark+".new", s.Bookmark)
}
