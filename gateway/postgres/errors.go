package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

// The SQLSTATEs that the gateway raises itself.
const (
	codeCannotConnect     = "08001"
	codeConnectionLost    = "08006"
	codeProtocolViolation = "08P01"
	codeUnsupported       = "0A000"
	codeBadEncoding       = "22021"
	codeFailedTransaction = "25P02"
	codeIdleTimeout       = "25P03"
	codeUnknownStatement  = "26000"
	codeBadAuthorization  = "28000"
	codeBadPassword       = "28P01"
	codeUnknownPortal     = "34000"
	codeDenied            = "42501"
	codeTooManySessions   = "53300"
	codeTooLarge          = "54000"
	codeCancelled         = "57014"
	codeShutdown          = "57P01"
	codeNotAccepting      = "57P03"
)

func problemf(code, format string, args ...any) *sql.Error {
	return &sql.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func malformed(what string) *sql.Error {
	return problemf(codeProtocolViolation, "wirelatch cannot read the %s", what)
}

// An unquoted is a problem that is recorded without the text that it quotes.
// The client still gets all of it.
type unquoted struct{ problem error }

func (u unquoted) Unwrap() error { return u.problem }

func (u unquoted) Error() string {
	message, _, _ := strings.Cut(u.problem.Error(), `"`)
	return strings.TrimSuffix(message, " at or near ")
}

// errorResponse renders a refusal or a problem. Any other error is the gate's
// reason for ending a session.
func errorResponse(severity string, err error) *pgproto3.ErrorResponse {
	response := &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: codeShutdown, Message: err.Error()}
	if refusal, ok := errors.AsType[*gateway.Refusal](err); ok {
		response.Code, response.Detail, response.Hint = codeDenied, refusal.Reference(), refusal.Hint()
		if refusal.Cause == gateway.Cancelled {
			response.Code = codeCancelled
		} else if refusal.ShuttingDown() {
			response.Code = codeShutdown
		}
		err = refusal.Problem
	}
	if problem, ok := errors.AsType[*sql.Error](err); ok {
		response.Code, response.Message, response.Hint = problem.Code, problem.Message, problem.Hint
		response.Position = int32(problem.Position) //nolint:gosec // within a statement of bounded size
	}
	// A NUL in quoted agent text would begin a field of the agent's choosing.
	response.Message = strings.ReplaceAll(response.Message, "\x00", `\0`)
	return response
}

// encode appends messages of the gateway's own making, none near the size at
// which encoding fails.
func encode(buffer []byte, messages ...pgproto3.Message) []byte {
	for _, message := range messages {
		if longer, err := message.Encode(buffer); err == nil {
			buffer = longer
		}
	}
	return buffer
}
