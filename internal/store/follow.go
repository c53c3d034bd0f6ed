package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// Rounds follow each other no sooner and no later than this.
	shortestRest, longestRest = 20 * time.Millisecond, 500 * time.Millisecond

	redialAfter = 250 * time.Millisecond

	// The server ends a silent leader's session, and so its lead, only after its lease.
	// A round stores nothing, so it need not wait for the disk.
	speakerSettings = `SET idle_session_timeout = '6s'; SET synchronous_commit = off`
)

// News is what has changed in the database since the last round.
type News struct {
	Missed   bool     // anything may have changed
	Standing bool     // orders, notes, grants, peers or keys
	Revoked  []string // the ids of tokens
	Opened   []string // the ids of new holds
	Holds    []string // the ids of changed ones
}

// A Follower keeps a gateway up to date with the database.
type Follower struct {
	// CatchUp puts news in force. The lease is renewed only once it has.
	CatchUp func(context.Context, News) error

	// Turned is called when [Replica.InTouch] or [Replica.Leads] may have changed.
	Turned func()

	// Failed is told why a connection ended. Another is then made.
	Failed func(error)
}

// Follow keeps the lease until ctx ends.
func (r *Replica) Follow(ctx context.Context, follower Follower) {
	lapse := time.AfterFunc(Lease, func() {
		r.lines.cut()
		follower.Turned()
	})
	defer lapse.Stop()
	for {
		s := &session{Replica: r, Follower: follower, lapse: lapse, news: News{Missed: true}}
		err := s.run(ctx)
		if ctx.Err() != nil {
			return
		}
		r.failed.Store(int64(time.Since(r.born)))
		follower.Failed(err)
		select {
		case <-time.After(redialAfter):
		case <-ctx.Done():
		}
	}
}

// A session sends itself a notification in each round, from one connection to
// another. PostgreSQL delivers them in the order of their commits, so its arrival
// proves that no earlier change has been missed.
type session struct {
	*Replica
	Follower
	lapse *time.Timer

	speaker, hearer *pgx.Conn
	news            News
	echoed          bool
}

func (s *session) run(ctx context.Context) (err error) {
	hearing := s.config.Copy()
	hearing.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) { s.hear(n) }
	if s.hearer, err = open(ctx, hearing, `LISTEN wirelatch; LISTEN wirelatch_`+s.id); err != nil {
		return err
	}
	defer hangUp(s.hearer)
	if s.speaker, err = open(ctx, s.config, speakerSettings); err != nil {
		return err
	}
	defer hangUp(s.speaker)
	defer func() {
		if s.leading.Swap(false) {
			s.Turned()
		}
	}()
	for err == nil {
		if err = s.exchange(ctx); err == nil {
			err = s.rest(ctx)
		}
	}
	return err
}

func open(ctx context.Context, config *pgx.ConnConfig, setup string) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Lease)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, setup); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // it is of no more use either way
}

func (s *session) exchange(ctx context.Context) error {
	this, began := s.beginRound(), time.Now()
	defer close(this.over)
	defer time.AfterFunc(Lease, s.lines.cut).Stop() // catching up heeds no context
	ctx, cancel := context.WithTimeout(ctx, Lease)
	defer cancel()

	led, leads := s.Leads(), s.leading.Load()
	s.echoed = false
	err := s.speaker.QueryRow(ctx, `SELECT CASE WHEN $2 THEN true ELSE pg_try_advisory_lock(`+lockKey+`) END,
		(SELECT count(pg_notify('wirelatch', told)) FROM unnest($3::text[]) told), pg_notify($4, '')::text`,
		"leader", leads, slices.Collect(maps.Keys(this.told)), "wirelatch_"+s.id).Scan(&leads, nil, nil)
	if err != nil {
		return err
	}
	for !s.echoed {
		if err := s.hearer.PgConn().WaitForNotification(ctx); err != nil {
			return fmt.Errorf("waiting for a notification, which a pooler in transaction mode would not pass on: %w", err)
		}
	}
	if err := s.CatchUp(ctx, s.news); err != nil {
		return err
	}
	s.news = News{}
	wasInTouch, until := s.InTouch(), began.Add(Lease)
	s.lapse.Reset(time.Until(until))
	s.lapses.Store(int64(until.Sub(s.born)))
	if s.leading.Store(leads); leads != led || !wasInTouch {
		s.Turned()
	}
	return nil
}

// rest returns when there is something to hear or to tell, or the lease is due.
func (s *session) rest(ctx context.Context) error {
	time.Sleep(shortestRest)
	resting, wake := context.WithTimeout(ctx, longestRest)
	defer wake()
	go func() {
		select {
		case <-s.hurry:
			wake()
		case <-resting.Done():
		}
	}()
	if err := s.hearer.PgConn().WaitForNotification(resting); resting.Err() == nil {
		return err
	}
	return ctx.Err()
}

func (s *session) hear(n *pgconn.Notification) {
	switch topic, rest, _ := strings.Cut(n.Payload, " "); {
	case n.Channel != "wirelatch":
		s.echoed = true
	case topic == "standing":
		s.news.Standing = true
	case topic == "revoked":
		s.news.Revoked = append(s.news.Revoked, rest)
	case topic == "opened":
		s.news.Opened = append(s.news.Opened, rest)
	case topic == "hold":
		s.news.Holds = append(s.news.Holds, rest)
	default:
		from, text, _ := strings.Cut(rest, " ")
		if hear, ok := s.listeners.Load(topic); ok && from != s.id {
			hear.(func(string))(text)
		}
	}
}
