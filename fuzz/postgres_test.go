package fuzz

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// A shop's login owns every table, so only the gateway keeps orders unchanged
// and the vault unread.
type shop struct {
	address, token string
	owner          *pgconn.PgConn
}

func openShop(f *testing.F) shop {
	db := pgtest.New(f, `create table orders as select 1 as id; create table notes (id int);
		create schema vault; create table vault.notes as select 'CAN' || 'ARY' as id`)
	gateway := gatewaytest.Start(f, gatewaytest.PostgresEndpoint(f, db, db.Address(), `statement_timeout = "2s"`)+`
		agent "coder" {}
		allow "read" {
		  endpoints = [endpoint.db]
		  verbs     = ["select"]
		  targets   = ["public.*"]
		}
		allow "add" {
		  endpoints = [endpoint.db]
		  verbs     = ["insert"]
		  targets   = ["public.notes"]
		}`)
	return shop{gateway.Settings.Postgres, gateway.Token("coder"), pgtest.Connect(f, db.OwnerURL())}
}

func packet(body string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(body)+4))) + body //nolint:gosec // far below 4 GiB
}

// frames makes a message of each line, whose first byte is its kind.
func frames(script string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(script, "\n") {
		if line != "" {
			out.WriteString(line[:1] + packet(line[1:]))
		}
	}
	return out.String()
}

const (
	version3   = "\x00\x03\x00\x00"
	plainLogin = version3 + "user\x00coder\x00database\x00db\x00"
	lastRow    = "the end"

	// ending gets out of any state, commits, and shows the settings that no agent may change.
	ending = "f\x00\nS\nQcommit\x00\nQselect '" + lastRow + "', current_setting('standard_conforming_strings')," +
		" current_setting('statement_timeout')::interval between '1ms' and '2s'\x00"
)

var clients atomic.Uint32

// converse sends the bytes, and checks the replies until the last row or the
// connection's end. It reports whether the gateway let the client in.
func (s shop) converse(t *testing.T, sent string, hangUp bool) (loggedIn bool) {
	var dialer net.Dialer
	if n := clients.Add(1); runtime.GOOS == "linux" { // the gateway slows an address down after a few wrong tokens
		dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 1, byte(n>>8&0xff), byte(n&0xff))}
	}
	conn, err := dialer.DialContext(t.Context(), "tcp", s.address)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(2*gatewaytest.Patience)))
	go func() {
		if _, err := io.WriteString(conn, sent); err == nil && hangUp {
			_ = conn.(*net.TCPConn).CloseWrite() // the gateway may have hung up first
		}
	}()
	var seen strings.Builder
	replies := io.TeeReader(conn, &seen)
	defer func() {
		if text := seen.String(); strings.Contains(text, pgtest.Password) || strings.Contains(text, "CANARY") && !strings.Contains(strings.ToUpper(sent), "ARY") {
			t.Errorf("a secret is in the replies: %q", text)
		}
	}()
	if hangUp { // the bytes may ask for TLS, after which the replies are not messages
		if _, err := io.Copy(io.Discard, replies); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the gateway kept a connection whose client had left")
		}
		return strings.Contains(seen.String(), "R"+packet("\x00\x00\x00\x00"))
	}
	for frontend := pgproto3.NewFrontend(replies, nil); ; {
		reply, err := frontend.Receive()
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
			return loggedIn
		} else if err != nil {
			t.Fatalf("%v, after %q", err, &seen)
		}
		switch reply := reply.(type) {
		case *pgproto3.AuthenticationOk:
			loggedIn = true
		case *pgproto3.ErrorResponse:
			if strings.Contains(reply.Message, "due to statement timeout") { // the client may lower it, and the last row may never come
				return loggedIn
			}
		case *pgproto3.DataRow:
			if len(reply.Values) == 3 && string(reply.Values[0]) == lastRow {
				if got := fmt.Sprintf("%s", reply.Values[1:]); got != "[on t]" {
					t.Errorf("the pinned settings are %s", got)
				}
				return loggedIn
			}
		}
	}
}

// Only the token logs in, no startup packet lifts a pinned setting, and every
// greeting is answered or ended.
func FuzzPostgresStartup(f *testing.F) {
	s := openShop(f)
	for _, startup := range []string{
		plainLogin, plainLogin + "options\x00-c statement_timeout=0\x00", plainLogin + "options\x00--standard-conforming-strings=off -c\\ a=b\x00",
		plainLogin + "Statement_Timeout\x001s\x00client_encoding\x00latin1\x00", plainLogin + "replication\x00database\x00",
		"\x00\x03\x00\x09user\x00coder\x00database\x00db\x00_pq_.x\x00y\x00", "\x00\x02\x00\x00", "\x04\xd2\x16\x2e12345678",
	} {
		f.Add("", startup, "<token>")
	}
	f.Add("", plainLogin, "<token>x")
	f.Add(packet("\x04\xd2\x16\x30"), plainLogin, "")
	f.Add(packet("\x04\xd2\x16\x2f")+"\x16\x03\x01", plainLogin, "<token>")
	f.Add("GET / HTTP/1.1\r\n", "", "")
	f.Fuzz(func(t *testing.T, before, startup, password string) {
		password = strings.ReplaceAll(password, "<token>", s.token)
		sent := before + packet(startup+"\x00") + "p" + packet(password+"\x00") + frames(ending)
		if s.converse(t, sent, before != "" || strings.HasPrefix(startup, "\x04\xd2")) && password != s.token {
			t.Error("the client was let in without the token")
		}
	})
}

// No sequence of messages, well formed or not, changes or shows what no rule
// allows, or leaves the session stuck.
func FuzzPostgresMessages(f *testing.F) {
	s := openShop(f)
	const bind, execute = "B\x00\x00\x00\x00\x00\x00\x00\x00\n", "E\x00\x00\x00\x00\x00\n"
	for _, script := range []string{
		"Qselect 1; delete from orders\x00", "Qtable notes\x00\nQtable vault.notes\x00",
		"P\x00update orders set id = 2\x00\x00\x00\n" + bind + "DP\x00\n" + execute + "S",
		"Pa\x00table notes\x00\x00\x00\nH\nQset search_path = vault\x00\nBp\x00a\x00\x00\x00\x00\x00\x00\x00\nEp\x00\x00\x00\x00\x01\nCSa\x00\nS",
		"P\x00select set_config($1, '0', false)\x00\x00\x00\nB\x00\x00\x00\x00\x00\x01\x00\x00\x00\x11statement_timeout\x00\x00\n" + execute,
		"Qbegin; savepoint s; set local search_path = vault\x00\nQrollback to s\x00\nQdeclare c cursor for table notes\x00\nEc\x00\x00\x00\x00\x00",
		"Qprepare a as table orders\x00\nP\x00execute a\x00\x00\x00\n" + bind + "CSa\x00\nPa\x00delete from orders\x00\x00\x00\n" + execute,
		"Qcopy notes from stdin\x00\nd1\nH\nS\nc\nQcopy orders from stdin\x00\nd2\nc",
		"P\x00copy notes from stdin\x00\x00\x00\n" + bind + execute + "S\ndx\nfno\x00\nS",
		"F\x00\x00\x07\xea\x00\x00\x00\x00\x00\x00\nX",
	} {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if !s.converse(t, packet(plainLogin+"\x00")+frames("p"+s.token+"\x00\n"+script+"\n"+ending), false) {
			t.Error("the login was refused")
		}
		if got := pgtest.Value(t, s.owner, "select array(table orders)::text || (select count(*) from vault.notes)"); got != "{1}1" {
			t.Errorf("the tables now hold %s", got)
		}
	})
}
