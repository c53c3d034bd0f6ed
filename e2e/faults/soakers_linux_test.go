package faults_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/processtest"
)

// A soaker is one client of the soak, with one connection at a time.
type soaker struct {
	*agent
	ctx    context.Context
	random *rand.Rand

	session *pgconn.PgConn
	client  caller
	events  io.Closer
	socket  *websocket.Conn
}

// A chore is something to do, how often, and the pattern of what must come of it.
type chore struct {
	name   string
	weight int
	do     func(*soaker) string
	want   string
}

type soakerKind struct {
	version int // of HTTP, or 0 for Postgres
	chores  []chore
}

const (
	answeredOrRefused = "|a person refused it|already waiting for a person"

	// suspended is so long for a chore that a handshake may rightly have timed out.
	suspended = 10 * time.Second
)

var (
	databaseChores = []chore{
		{"simple", 100, func(s *soaker) string {
			return s.send(s.session, fmt.Sprint("SELECT total + ", s.random.IntN(50), " FROM orders"))
		}, "SELECT 1"},
		{"extended", 100, func(s *soaker) string {
			return fmt.Sprint(s.session.ExecParams(s.ctx, "SELECT * FROM orders WHERE total > $1", [][]byte{fmt.Append(nil, s.random.Int32())}, nil, nil, nil).Close())
		}, "SELECT 0"},
		{"transaction", 20, func(s *soaker) string { return s.send(s.session, "BEGIN; INSERT INTO scratch VALUES (''); COMMIT") }, "COMMIT"},
		{"copy in", 10, func(s *soaker) string {
			return fmt.Sprint(s.session.CopyFrom(s.ctx, strings.NewReader(strings.Repeat("line\n", 20)), "COPY scratch FROM STDIN"))
		}, "COPY 20"},
		{"copy out", 10, func(s *soaker) string {
			return fmt.Sprint(s.session.CopyTo(s.ctx, io.Discard, "COPY (SELECT generate_series(1, 200)) TO STDOUT"))
		}, "COPY 200"},
		{"denied statement", 20, func(s *soaker) string { return s.send(s.session, "DROP TABLE orders") }, "42501"},
		{"held statement", 1, func(s *soaker) string {
			return s.send(s.session, fmt.Sprint("UPDATE orders SET total = 0 WHERE total = ", s.random.IntN(50)+1))
		}, "UPDATE 0" + answeredOrRefused},
		{"cancel", 3, (*soaker).cancel, "57014"},
		{"goodbye", 3, func(s *soaker) string { return fmt.Sprint(s.session.Close(s.ctx)) }, "<nil>"},
		{"reset in a result", 2, func(s *soaker) string { return s.reset("BEGIN; SELECT generate_series(1, 20000)") }, "<nil>"},
		{"reset in a copy", 1, func(s *soaker) string { return s.reset("COPY scratch FROM STDIN") }, "<nil>"},
	}
	requestChores = []chore{
		{"get", 100, func(s *soaker) string { return s.client.call("GET", fmt.Sprint("/things/", s.random.IntN(50)), "") }, "^200"},
		{"post", 50, func(s *soaker) string { return s.client.call("POST", "/things", "{}") }, "took 2 bytes"},
		{"upload", 5, func(s *soaker) string { return s.client.call("POST", "/things", strings.Repeat("x", 100000)) }, "took 100000 bytes"},
		{"denied request", 15, func(s *soaker) string { return s.client.call("PUT", "/things", "{}") }, "^403"},
		{"held request", 1, func(s *soaker) string { return s.client.call("POST", "/held", fmt.Sprint(s.random.Int())) }, "^200" + answeredOrRefused},
		{"expired hold", 1, func(s *soaker) string { return s.client.call("DELETE", fmt.Sprint("/things/", s.random.Int()), "") }, "nobody approved it|already waiting for a person"},
		{"upstream failure", 2, func(s *soaker) string { return s.client.call("POST", "/crash", "{}") }, "^502"},
		{"abandoned download", 3, func(s *soaker) string {
			response, err := s.client.open("GET", "/flood?bytes=1000000", nil)
			if err == nil {
				err = response.Body.Close()
			}
			return fmt.Sprint(err)
		}, "<nil>"},
		{"new connection", 5, func(s *soaker) string {
			s.client.CloseIdleConnections()
			return s.client.call("GET", "/", "")
		}, "^200"},
	}
	eventChores  = []chore{{"listen", 15, (*soaker).listen, "tick|listening"}, {"leave a stream", 1, (*soaker).leave, "left"}}
	socketChores = []chore{{"echo", 15, (*soaker).echo, "hello"}, {"leave a socket", 1, (*soaker).leave, "left"}}

	// soakerKinds are dealt out in turn.
	soakerKinds = []soakerKind{
		{0, databaseChores}, {1, requestChores}, {0, databaseChores}, {2, requestChores}, {1, eventChores},
		{0, databaseChores}, {1, requestChores}, {2, eventChores}, {2, requestChores}, {1, socketChores},
	}
)

func (s *soaker) work(kind soakerKind, pause time.Duration, counts *tally) {
	s.client = s.http(kind.version)
	defer s.leave()
	for {
		select {
		case <-time.After(time.Duration(s.random.Int64N(int64(2 * pause)))):
		case <-s.ctx.Done():
			return
		}
		got, began := "", time.Now()
		next := counts.pick(kind.chores, s.random)
		if err := s.ensureSession(kind); err != nil {
			got = err.Error()
		} else {
			got = next.do(s)
		}
		if matched, _ := regexp.MatchString(next.want, got); matched {
			counts.add(next.name)
		} else if s.ctx.Err() != nil {
			return
		} else if time.Since(began) > suspended {
			s.Logf("%s, after %v: %.300s", next.name, time.Since(began), got)
			s.leave()
		} else {
			s.Errorf("%s: got %.300s, want %s", next.name, got, next.want)
			return
		}
	}
}

func (s *soaker) ensureSession(kind soakerKind) (err error) {
	if kind.version == 0 && (s.session == nil || s.session.IsClosed()) {
		s.session, err = pgconn.Connect(s.ctx, s.DatabaseURL(s.login))
	}
	return err
}

// send gives up with the soak, and so leaves its statement running.
func (s *soaker) send(conn *pgconn.PgConn, query string) string {
	return processtest.Send(s.ctx, conn, query)
}

// leave drops whatever is open, without a goodbye.
func (s *soaker) leave() string {
	if s.session != nil {
		_ = s.session.Conn().Close()
	}
	if s.events != nil {
		_ = s.events.Close()
	}
	if s.socket != nil {
		_ = s.socket.CloseNow()
	}
	s.session, s.events, s.socket = nil, nil, nil
	s.client.CloseIdleConnections()
	return "left"
}

// cancel outlasts the soak, since a statement whose client has left still runs to its end.
func (s *soaker) cancel() string {
	reply := make(chan string)
	go func() { reply <- processtest.Send(s.Context(), s.session, "SELECT pg_sleep(3600)") }()
	for {
		select {
		case text := <-reply:
			return text
		case <-time.After(100 * time.Millisecond): // one that comes early does nothing
			_ = s.session.CancelRequest(s.Context())
		}
	}
}

func (s *soaker) reset(query string) string {
	defer s.leave()
	s.session.Exec(s.Context(), query)
	socket := s.session.Conn().(*net.TCPConn)
	_, err := socket.Read(make([]byte, 1))
	_ = socket.SetLinger(0)
	return fmt.Sprint(err)
}

func (s *soaker) listen() string {
	if s.events != nil {
		return "listening"
	}
	response, err := s.client.open("GET", "/events?every=5s", nil) //nolint:bodyclose // on leaving
	if err != nil {
		return err.Error()
	}
	s.events = response.Body
	first, _ := bufio.NewReader(response.Body).ReadString('\n')
	return first
}

func (s *soaker) echo() string {
	var (
		reply []byte
		err   error
	)
	if s.socket == nil {
		s.socket, err = s.client.socket("/socket")
	}
	if err == nil {
		err = s.socket.Write(s.ctx, websocket.MessageText, []byte("hello"))
	}
	if err == nil {
		_, reply, err = s.socket.Read(s.ctx)
	}
	return fmt.Sprint(string(reply), err)
}

// A tally counts the chores that ended as they should.
type tally struct {
	mu      sync.Mutex
	started map[string]bool
	done    map[string]int
}

func newTally() *tally { return &tally{started: map[string]bool{}, done: map[string]int{}} }

// pick goes by weight, once each chore has had a turn.
func (t *tally) pick(chores []chore, random *rand.Rand) (picked chore) {
	t.mu.Lock()
	defer t.mu.Unlock()
	total := 0
	for _, c := range chores {
		if !t.started[c.name] {
			t.started[c.name] = true
			return c
		}
		if total += c.weight; random.IntN(total) < c.weight {
			picked = c
		}
	}
	return picked
}

func (t *tally) add(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done[name]++
}

func (t *tally) missing() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, kind := range soakerKinds {
		for _, c := range kind.chores {
			if t.done[c.name] == 0 {
				return "no " + c.name
			}
		}
	}
	return "every kind"
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return fmt.Sprint(t.done)
}
