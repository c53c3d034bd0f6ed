package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// An agent leaves one connection free for each spareRatio that it has, up to maxSpare.
	spareRatio, maxSpare = 4, 50

	// How old a count of the server's connections may be, to let a login in and to refuse one.
	admittingAge, refusingAge = time.Second, 20 * time.Millisecond
)

// supplyQuery lists the server's three limits, where -1 is none, and then what is in
// use of each. That comes apart, since a server may hide it.
const supplyQuery = `
SELECT 'the server', pg_catalog.current_setting('max_connections')::int - pg_catalog.current_setting('superuser_reserved_connections')::int
    - coalesce(pg_catalog.current_setting('reserved_connections', true)::int, 0),
  'role ' || rolname, CASE WHEN rolsuper THEN -1 ELSE rolconnlimit END,
  'database ' || datname, CASE WHEN rolsuper THEN -1 ELSE datconnlimit END
FROM pg_catalog.pg_roles, pg_catalog.pg_database WHERE rolname = session_user AND datname = pg_catalog.current_database();
SELECT pg_catalog.count(*), pg_catalog.count(*) FILTER (WHERE usename = session_user), pg_catalog.count(*) FILTER (WHERE datname = pg_catalog.current_database())
FROM pg_catalog.pg_stat_activity
WHERE datid IS NOT NULL AND usesysid IS NOT NULL AND coalesce(backend_type, 'client backend') = 'client backend'`

// A room is the connections that one server has to give. It keeps an agent from
// taking the last of them from other agents, and from the owner's own programs.
type room struct {
	mu       sync.Mutex
	supplies map[string]*supply // by name

	// How many sessions have ever begun to connect, finished that, and ended.
	begun, settled, left int
}

// A supply is the limit of a server, or of one of its roles or databases.
type supply struct {
	name  string
	limit int
	free  int            // as last counted, less the sessions that have come since
	taken map[string]int // by agent
}

// A census is the supplies that a database's sessions come under.
type census struct {
	supplies []*supply
	counted  time.Time
}

// A seat is one session's place in a room. The zero seat has none.
type seat struct {
	room     *room
	supplies []*supply
	agent    string
}

// An usher seats the sessions of one database.
type usher struct {
	*database
	room   *room
	census atomic.Pointer[census]
	own    supply // in place of the census, where the endpoint has a limit of its own
}

func (srv *server) usherOf(db *database, u upstream) *usher {
	key := databaseKey{u.endpoint.Name, u.writes && u.endpoint.Postgres.WriteCredential != nil}
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if srv.rooms[u.host()] == nil {
		srv.rooms[u.host()] = &room{supplies: map[string]*supply{}}
	}
	if known := srv.ushers[key]; known == nil || known.database != db {
		srv.ushers[key] = &usher{database: db, room: srv.rooms[u.host()], own: supply{taken: map[string]int{}}}
		srv.ushers[key].census.Store(new(census))
	}
	return srv.ushers[key]
}

// takeSeat refuses a session that would leave too few connections for others.
// Settle the seat once the server has answered, and leave it at the end.
func (db *usher) takeSeat(u upstream, agent string) (s seat, err error) {
	most := int(u.endpoint.Postgres.MaxAgentConnections)
	if most != 0 {
		return db.room.take([]*supply{&db.own}, agent, func(_ *supply, has int) error {
			if has < most {
				return nil
			}
			return problemf(codeTooManySessions, "wirelatch allows an agent %d connections to endpoint %q; close some", most, u.endpoint.Name)
		})
	}
	if db.pooled.Load() { // what the server counts is the pooler's, idle or not
		return db.room.take(nil, agent, leavesEnough)
	}
	for _, age := range []time.Duration{admittingAge, refusingAge} {
		if s, err = db.room.take(db.supplies(age), agent, leavesEnough); err == nil {
			break
		}
	}
	return s, err
}

// leavesEnough leaves an agent's first connection to the server's own judgement.
func leavesEnough(q *supply, has int) error {
	if has == 0 || q.free > min((has+spareRatio-1)/spareRatio, maxSpare) {
		return nil
	}
	problem := problemf(codeTooManySessions, "wirelatch keeps the last connections of %s for other clients: it allows %d, %d are free, and this agent has %d",
		q.name, q.limit, max(q.free, 0), has)
	problem.Hint = "Close some, or use a smaller pool. The operator can raise the server's limit, or set the endpoint's max_agent_connections."
	return problem
}

func (r *room) take(supplies []*supply, agent string, check func(q *supply, has int) error) (seat, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range supplies {
		if err := check(q, q.taken[agent]); err != nil {
			return seat{}, err
		}
	}
	r.begun++
	s := seat{r, supplies, agent}
	s.add(1)
	return s, nil
}

func (s seat) add(n int) {
	for _, q := range s.supplies {
		q.free -= n
		q.taken[s.agent] += n
	}
}

func (s seat) settle() {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	s.room.settled++
}

func (s seat) leave() {
	if s.room == nil {
		return
	}
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	s.room.left++
	s.add(-1)
}

// supplies counts anew if the last count is older than age. One that fails leaves the
// last in force, and it is the catalog's check that reports a server that is down.
func (db *usher) supplies(age time.Duration) []*supply {
	oldest := time.Now().Add(-age)
	if last := db.census.Load(); last.counted.After(oldest) {
		return last.supplies
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	next := *db.census.Load()
	if next.counted.After(oldest) || db.conn == nil {
		return next.supplies
	}
	ctx, cancel := context.WithTimeout(db.life, connectTimeout) // the connection serves every session
	defer cancel()
	if supplies, err := db.room.count(ctx, db.conn); err == nil {
		next.supplies = supplies
	} else if db.conn.IsClosed() {
		db.close()
	}
	next.counted = time.Now()
	db.census.Store(&next)
	return next.supplies
}

func (r *room) count(ctx context.Context, conn *pgconn.PgConn) (supplies []*supply, _ error) {
	r.mu.Lock()
	settled, left := r.settled, r.left
	r.mu.Unlock()
	results, err := conn.Exec(ctx, supplyQuery).ReadAll()
	row := func(i, columns int) [][]byte {
		if i < len(results) && len(results[i].Rows) == 1 && len(results[i].Rows[0]) == columns {
			return results[i].Rows[0]
		}
		return nil
	}
	limits, used := row(0, 6), row(1, 3)
	if limits == nil || conn.IsClosed() {
		return nil, errors.Join(errors.New("the server did not report its limits"), err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, pair := range slices.Collect(slices.Chunk(limits, 2)) {
		name, limit := string(pair[0]), wholeNumber(pair[1])
		if limit < 0 {
			continue
		}
		if r.supplies[name] == nil {
			r.supplies[name] = &supply{name: name, free: -1, taken: map[string]int{}} // -1 for the catalog's connection
		}
		q := r.supplies[name]
		q.limit, q.free = limit, q.free+limit-q.limit
		if used != nil {
			// The server may or may not have counted the sessions that came or went meanwhile.
			free := limit - wholeNumber(used[i])
			q.free = min(max(q.free, free-(r.begun-settled)), free+(r.left-left))
		}
		supplies = append(supplies, q)
	}
	return supplies, nil
}

func wholeNumber(column []byte) int {
	n, _ := strconv.Atoi(string(column)) // the query gives only integers
	return n
}
