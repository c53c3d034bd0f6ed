// Package sharedaudit copies each replica's audit log into the shared database,
// where all of them can be searched together. The files stay the record: no action
// waits for the copy, and one that has fallen behind catches up from them.
package sharedaudit

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/audit"
)

const (
	shipEvery  = 250 * time.Millisecond
	pruneEvery = time.Minute
)

// Feed returns one that copies all of dir, opened. Copying a record twice does no harm.
func Feed(db *sql.DB, dir, bookmark string, log *slog.Logger) (*audit.Feed, error) {
	feed := &audit.Feed{Name: "shared_audit", Dir: dir, Bookmark: bookmark, Every: shipEvery, Log: log}
	feed.Send = func(ctx context.Context, records []audit.Found) ([]audit.Found, error) {
		return nil, insert(ctx, db, records)
	}
	return feed, feed.Open(true)
}

func insert(ctx context.Context, db *sql.DB, records []audit.Found) error {
	var (
		micros     []int64
		ids, lines []string
		names      [7][][]byte
	)
	for _, r := range records {
		micros, ids, lines = append(micros, r.Time.UnixMicro()), append(ids, string(r.ID)), append(lines, strings.ToValidUTF8(r.JSON, "\ufffd"))
		for i, name := range [...]string{string(cmp.Or(r.Of, r.ID)), string(r.Kind), r.Verdict, r.Agent, r.Endpoint, r.Rule, r.HoldID} {
			names[i] = append(names[i], []byte(name))
		}
	}
	_, err := db.ExecContext(ctx, `INSERT INTO audit_records (micros, id, line, subject, kind, verdict, agent, endpoint, rule_name, hold)
		SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::bytea[], $7::bytea[], $8::bytea[], $9::bytea[], $10::bytea[])
		ON CONFLICT DO NOTHING`, micros, ids, lines, names[0], names[1], names[2], names[3], names[4], names[5], names[6])
	return err
}

// Prune deletes records as they pass the retention, until ctx ends. Zero keeps everything.
func Prune(ctx context.Context, db *sql.DB, retention time.Duration, log *slog.Logger) {
	for retention > 0 && ctx.Err() == nil {
		_, err := db.ExecContext(ctx, `DELETE FROM audit_records WHERE micros < $1`, time.Now().Add(-retention).UnixMicro())
		if err != nil && ctx.Err() == nil {
			log.Warn("old records were not deleted from the shared audit", "error", err)
		}
		select {
		case <-time.After(pruneEvery):
		case <-ctx.Done():
		}
	}
}
