package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// rush has the agent open connections all at once, and returns those that it got.
func (s shop) rush(agent string, count int, refusal string) (conns []*pgconn.PgConn) {
	var (
		mu     sync.Mutex
		logins sync.WaitGroup
		url    = s.DatabaseURL(agent, "db")
	)
	for range count {
		logins.Go(func() {
			conn, err := pgconn.Connect(s.t.Context(), url)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				conns = append(conns, conn)
				s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
			} else if !strings.Contains(err.Error(), refusal) || !strings.Contains(err.Error(), "53300") {
				s.t.Errorf("a login failed with %v", err)
			}
		})
	}
	logins.Wait()
	return conns
}

func TestAnAgentLeavesConnectionsForOthers(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		setup, attribute, refusal string
		others, want              int
	}{
		"a database's limit": {"alter database %s connection limit 12", "", "the last connections of database test", 0, 9},
		"with other clients": {"alter database %s connection limit 12", "", "it allows 12", 5, 5},
		"hidden activity":    {"alter database %s connection limit 12; revoke select on pg_stat_activity from public", "", "it allows 12", 0, 9},
		"the endpoint's own": {"alter database %s connection limit 14", "max_agent_connections = 11", "an agent 11 connections", 0, 11},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgtest.New(t)
			admin := pgtest.Connect(t, db.SuperuserURL())
			mustRun(t, admin, fmt.Sprintf(tt.setup, db.Name))
			watcher := pgtest.Connect(t, db.URL("postgres", db.Password, "postgres"))
			awaitClients := func(want int) {
				gatewaytest.Eventually(t, "connections to end", func() bool {
					return pgtest.Value(t, watcher, "select count(*) from pg_stat_activity where usename is not null and datname = '"+db.Name+"'") == fmt.Sprint(want)
				})
			}
			_ = admin.Close(t.Context())
			awaitClients(0)
			for range tt.others {
				pgtest.Connect(t, db.OwnerURL())
			}
			s := shop{Gateway: gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, db, db.Address(), tt.attribute)+shopRules), t: t}

			conns := s.rush("coder", 20, tt.refusal)
			if len(conns) != tt.want {
				t.Fatalf("the agent got %d connections, want %d", len(conns), tt.want)
			}
			wantValue(t, s.connect("reader"), "select 1", "1")
			for _, conn := range conns {
				_ = conn.Close(t.Context())
			}
			awaitClients(tt.others + 2)
			gatewaytest.Eventually(t, "its places to come back", func() bool { return len(s.rush("coder", 1, tt.refusal)) == 1 })
			gatewaytest.Eventually(t, "more than its first", func() bool { return len(s.rush("coder", 1, tt.refusal)) == 1 })
		})
	}
}

func TestARolesLimitIsSharedOut(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	role := db.Name + "_few"
	mustRun(t, pgtest.Connect(t, db.SuperuserURL()), fmt.Sprintf("create role %s login password '%s' connection limit 7", role, pgtest.Password))
	endpoint := strings.Replace(gatewaytest.PostgresEndpoint(t, db, db.Address(), ""), `"`+pgtest.User+`"`, `"`+role+`"`, 1)
	s := shop{Gateway: gatewaytest.Start(t, endpoint+shopRules), t: t}
	if got := len(s.rush("coder", 10, "the last connections of role "+role)); got != 5 {
		t.Errorf("the agent got %d connections, want 5", got)
	}
	wantValue(t, s.connect("reader"), "select 1", "1")
}
