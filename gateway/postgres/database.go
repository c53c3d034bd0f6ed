package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

const (
	// maxCatalogAge bounds how long a schema change made behind the gateway's
	// back can go unseen.
	maxCatalogAge = time.Second

	// checkAhead is how long before that a busy endpoint starts its next check,
	// so that no statement has to wait for it.
	checkAhead = 200 * time.Millisecond

	// catalogLinger is how long the catalog's connection stays open unused.
	catalogLinger = 30 * time.Second
)

// A databaseKey separates credentials, since they may see different schemas.
type databaseKey struct {
	endpoint string
	second   bool
}

// A database keeps an endpoint's catalog current, over a connection of its own.
type database struct {
	life       context.Context // the listener's
	definition string
	pooled     atomic.Bool // startup parameters do not reach the server
	hasLayouts atomic.Bool // see [session.columnRules]

	current atomic.Pointer[snapshot]
	changes atomic.Uint64 // counts schema changes made through the gateway

	mu       sync.Mutex // held while talking to the server
	conn     *pgconn.PgConn
	mirror   pgcatalog.Mirror
	linger   *time.Timer
	failure  error // of the last check that failed
	failedAt time.Time
}

// A snapshot was right when its check began.
type snapshot struct {
	catalog *sql.Catalog
	checked time.Time
	changes uint64

	// roleLimits are the server's own for the login, which pins must not raise.
	roleLimits sql.Limits
}

func (srv *server) database(u upstream) *database {
	key := databaseKey{u.endpoint.Name, u.writes && u.endpoint.Postgres.WriteCredential != nil}
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if db := srv.databases[key]; db == nil || db.definition != u.endpoint.Definition {
		srv.databases[key] = &database{life: srv.life, definition: u.endpoint.Definition}
	}
	return srv.databases[key]
}

// schemaChanged makes every catalog be checked before its next use: two
// endpoints may be one database.
func (srv *server) schemaChanged() {
	srv.doubtCatalogs()
	srv.gate.Access.Replica.Tell(topicSchema, "")
}

func (srv *server) doubtCatalogs() {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	for _, db := range srv.databases {
		db.changes.Add(1)
	}
}

func (srv *server) closeDatabases() {
	for _, db := range srv.databases {
		db.disconnect()
	}
}

// catalog returns a snapshot that was right no longer than age ago.
func (db *database) catalog(u upstream, age time.Duration) (*snapshot, error) {
	changes, current := db.changes.Load(), db.current.Load()
	if current != nil && current.changes >= changes {
		if left := age - time.Since(current.checked); left > 0 {
			if left < checkAhead {
				db.checkEarly(u, current)
			}
			return current, nil
		}
	}
	asked := time.Now()
	db.mu.Lock()
	defer db.mu.Unlock()
	if current = db.current.Load(); current != nil && current.changes >= changes && current.checked.After(asked.Add(-age)) {
		return current, nil // another session has just looked
	}
	if db.failedAt.After(asked) {
		return nil, db.failure // or each session in the queue would wait out a silent server in turn
	}
	return db.refresh(u)
}

// checkEarly starts a check, unless one has been tried since the snapshot's.
func (db *database) checkEarly(u upstream, current *snapshot) {
	if !db.mu.TryLock() {
		return
	}
	if db.current.Load() != current || db.failedAt.After(current.checked) {
		db.mu.Unlock()
		return
	}
	go func() {
		defer db.mu.Unlock()
		defer func() {
			if recover() != nil { // the next statement's own check meets it again, and reports it
				db.failure, db.failedAt = errors.New("the check of the catalog crashed"), time.Now()
				db.close()
			}
		}()
		_, _ = db.refresh(u) // likewise
	}()
}

// refresh needs the lock.
func (db *database) refresh(u upstream) (*snapshot, error) {
	// The check serves every session, so no one session's end may break it off.
	ctx, cancel := context.WithTimeout(db.life, connectTimeout)
	defer cancel()
	reused := db.conn != nil
	fresh, err := db.check(ctx, u)
	if err != nil && reused {
		fresh, err = db.check(ctx, u) // the server may have restarted since
	}
	if err != nil {
		db.failure, db.failedAt = err, time.Now()
	}
	return fresh, err
}

func (db *database) check(ctx context.Context, u upstream) (_ *snapshot, err error) {
	defer func() {
		if err != nil {
			db.close()
		}
	}()
	var next snapshot
	if current := db.current.Load(); current != nil {
		next = *current
	}
	if db.conn == nil {
		if next.roleLimits, err = db.connect(ctx, u); err != nil {
			return nil, err
		}
	}
	db.linger.Reset(catalogLinger)
	next.changes, next.checked = db.changes.Load(), time.Now()
	if next.catalog, err = db.mirror.Update(ctx, db.conn, db.hasLayouts.Load()); err != nil {
		return nil, err
	}
	db.current.Store(&next)
	return &next, nil
}

func (db *database) connect(ctx context.Context, u upstream) (roleLimits sql.Limits, err error) {
	db.conn, err = u.connect(ctx, map[string]string{"application_name": "wirelatch catalog", "client_encoding": "UTF8"})
	if err != nil {
		return roleLimits, err
	}
	db.linger = time.AfterFunc(catalogLinger, db.disconnect)
	results, err := db.conn.Exec(ctx, "SELECT "+currentSettings(limitSettings...)+"; SET statement_timeout = 0").ReadAll()
	if err != nil {
		return roleLimits, err
	}
	if len(results[0].Rows) != 1 {
		return roleLimits, errors.New("the server did not report its settings")
	}
	return parseLimits(results[0].Rows[0])
}

func (db *database) disconnect() {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.close()
}

func (db *database) close() {
	if db.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = db.conn.Close(ctx) // it is of no more use either way
	db.linger.Stop()
	db.conn = nil
}
