//go:build regress

package regress_test

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/regresssql"
)

// firstUserOID is where a cluster's own numbering starts.
const firstUserOID = 16384

// A reply is all that came back for one statement.
type reply struct {
	messages []string // but for the error
	failure  *pgproto3.ErrorResponse
	status   byte // of the transaction afterwards; 0 if the connection ended
}

// fromGateway tells the gateway's errors from the server's, which name a source file.
func (r reply) fromGateway() bool { return r.failure != nil && r.failure.File == "" }

// A temporary schema is named after its server process's slot.
var tempSchema = regexp.MustCompile(`pg_(toast_)?temp_\d+`)

func (r reply) String() string {
	text := strings.Join(r.messages, "\n")
	if r.failure != nil {
		text += fmt.Sprintf("\nerror %+v", *r.failure)
	}
	return tempSchema.ReplaceAllString(fmt.Sprintf("%s\nready %q", text, r.status), "pg_${1}temp_N")
}

// A session speaks the protocol itself, so that no driver tidies a reply.
type session struct {
	*pgproto3.Frontend
	t    *testing.T
	conn net.Conn
}

func connect(t *testing.T, url string) session {
	t.Helper()
	hijacked, err := pgtest.Connect(t, url).Hijack()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hijacked.Conn.Close() })
	return session{hijacked.Frontend, t, hijacked.Conn}
}

func (s session) send(messages ...pgproto3.FrontendMessage) {
	for _, message := range messages {
		s.Send(message)
	}
	if err := s.Flush(); err != nil {
		s.t.Fatal(err)
	}
}

func (s session) run(statement regresssql.Statement, extended bool) reply {
	if err := s.conn.SetDeadline(time.Now().Add(2 * statementTimeout)); err != nil {
		s.t.Fatal(err)
	}
	// Whether a Sync sent ahead of COPY data is answered depends on when the COPY fails.
	var heldBack []pgproto3.FrontendMessage
	if extended {
		var last pgproto3.FrontendMessage = &pgproto3.Sync{}
		if statement.CopyIn {
			heldBack, last = append(heldBack, last), &pgproto3.Flush{}
		}
		s.send(&pgproto3.Parse{Query: statement.Text}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, last)
	} else {
		s.send(&pgproto3.Query{String: statement.Text})
	}
	var r reply
	for {
		received, err := s.Receive()
		if err != nil {
			r.messages = append(r.messages, "no more: "+err.Error())
			return r
		}
		switch message := received.(type) {
		case *pgproto3.ReadyForQuery:
			r.status = message.TxStatus
			return r
		case *pgproto3.ErrorResponse:
			r.failure = new(*message)
			s.send(heldBack...)
			heldBack = nil
			continue
		case *pgproto3.CopyInResponse:
			s.send(append([]pgproto3.FrontendMessage{&pgproto3.CopyData{Data: []byte(statement.Data)}, &pgproto3.CopyDone{}}, heldBack...)...)
			heldBack = nil
		}
		r.messages = append(r.messages, describe(received))
	}
}

// describe spells out a message, less the numbers that a cluster hands out.
func describe(received pgproto3.BackendMessage) string {
	switch message := received.(type) {
	case *pgproto3.RowDescription:
		text := "columns"
		for _, f := range message.Fields {
			text += fmt.Sprintf(" %q(%d %d %d %d %d %d)", f.Name, min(f.TableOID, firstUserOID), f.TableAttributeNumber,
				min(f.DataTypeOID, firstUserOID), f.DataTypeSize, f.TypeModifier, f.Format)
		}
		return text
	case *pgproto3.DataRow:
		text := []byte("row")
		for _, value := range message.Values {
			if value == nil {
				text = append(text, " null"...)
			} else {
				text = fmt.Appendf(text, " %q", value)
			}
		}
		return string(text)
	case *pgproto3.CopyData:
		return fmt.Sprintf("row %q", message.Data)
	case *pgproto3.CommandComplete:
		return "done " + string(message.CommandTag)
	case *pgproto3.NotificationResponse:
		return fmt.Sprintf("notification %q %q", message.Channel, message.Payload)
	default:
		return fmt.Sprintf("%T %+v", message, message)
	}
}
