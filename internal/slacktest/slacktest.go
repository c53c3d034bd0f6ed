// Package slacktest stands in for Slack: the Web API methods that the gateway
// calls, Socket Mode, signed requests, and people who click.
//
// It enforces Slack's documented limits. A call that breaks one gets Slack's
// answer and also fails the test.
package slacktest

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// The ids of the workspace and of the app's bot.
const (
	Team  = "T0HOME"
	botID = "B0LATCH"
)

// A Server is one app, installed in one workspace.
type Server struct {
	APIURL, BotToken, AppToken, SigningSecret string

	t      testing.TB
	url    string
	scopes []string

	mu         sync.Mutex
	serial     int
	messages   []*Surface
	whispers   map[string][]string // ephemeral messages, by user
	modals     map[string]Surface  // by user
	triggers   map[string]trigger
	groups     map[string][]string
	limiters   map[string]*rate.Limiter
	quietUntil map[string]time.Time // what Retry-After has asked, by method
	faults     map[string][]Fault
	calls      map[string]int
	down       bool
	requestURL string
	sockets    []*socket
	acks       map[string]chan []byte
}

type trigger struct {
	user    string
	expires time.Time
}

// A Fault replaces the answer to one call.
type Fault struct {
	Error      string // sent as ok: false under HTTP 200
	RetryAfter int    // seconds, sent with 429
	LoseReply  bool   // the call takes effect, and a 502 comes back
}

// Start serves, until the test ends, an app whose bot has these scopes.
func Start(t testing.TB, scopes []string) *Server {
	s := &Server{
		BotToken: "xoxb-" + rand.Text(), AppToken: "xapp-" + rand.Text(), SigningSecret: rand.Text(), t: t, scopes: scopes,
		whispers: map[string][]string{}, modals: map[string]Surface{}, triggers: map[string]trigger{}, groups: map[string][]string{},
		limiters: map[string]*rate.Limiter{}, quietUntil: map[string]time.Time{}, faults: map[string][]Fault{},
		calls: map[string]int{}, acks: map[string]chan []byte{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("GET /socket", s.serveSocket)
	server := httptest.NewUnstartedServer(mux)
	s.url = server.Listener.Addr().String()
	s.APIURL = "http://" + s.url + "/api/"
	server.Start()
	t.Cleanup(func() {
		s.SetDown(true)
		server.Close()
	})
	return s
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// SetDown makes every call fail with 503, and drops the sockets.
func (s *Server) SetDown(down bool) {
	defer s.lock()()
	if s.down = down; down {
		for _, socket := range s.sockets {
			_ = socket.conn.Close()
		}
		s.sockets = nil
	}
}

// SetGroup sets the members of a user group.
func (s *Server) SetGroup(id string, users ...string) {
	defer s.lock()()
	s.groups[id] = users
}

// SetRequestURL turns Socket Mode off, and has interactions posted to url.
func (s *Server) SetRequestURL(url string) {
	defer s.lock()()
	s.requestURL = url
}

// Fail spoils the next calls of a method, one for each fault.
func (s *Server) Fail(method string, faults ...Fault) {
	defer s.lock()()
	s.faults[method] = append(s.faults[method], faults...)
}

// Calls counts the requests for a method, whatever their answer.
func (s *Server) Calls(method string) int {
	defer s.lock()()
	return s.calls[method]
}

// Messages returns those of all channels as they now stand, oldest first.
func (s *Server) Messages() (messages []Surface) {
	defer s.lock()()
	for _, message := range s.messages {
		messages = append(messages, *message)
	}
	return messages
}

// Whispers returns the messages that only this user has seen.
func (s *Server) Whispers(user string) []string {
	defer s.lock()()
	return slices.Clone(s.whispers[user])
}

// Modal returns the dialog that the user has open.
func (s *Server) Modal(user string) (Surface, bool) {
	defer s.lock()()
	modal, open := s.modals[user]
	return modal, open
}
