package pgcatalog

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"
)

// NewMirror returns one that divides even a small catalog into many shards.
func NewMirror(shardSize int) *Mirror { return &Mirror{shardSize: shardSize} }

// ReadAgain is a step of Update, with a pause between the fingerprint and the reading.
func (m *Mirror) ReadAgain(ctx context.Context, conn *pgconn.PgConn, whole bool, pause func()) error {
	now, err := takeFingerprint(ctx, conn, m.bounds)
	if err != nil {
		return err
	}
	if pause(); whole {
		_, err = m.load(ctx, conn)
	} else {
		_, err = m.revise(ctx, conn, m.stale(now))
	}
	return err
}
