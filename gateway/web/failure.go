package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/parsers/web"
)

// A Failure is an answer of the gateway's own: a refusal, or word that the
// upstream could not be reached.
type Failure struct {
	agentapi.Failure
	Status int `json:"-"`

	// Refusal is nil unless the gate refused.
	Refusal *gateway.Refusal `json:"-"`
}

func failed(status int, message, hint string) *Failure {
	return &Failure{Status: status, Failure: agentapi.Failure{Message: message, Hint: hint}}
}

func refused(r *gateway.Refusal) *Failure {
	status := http.StatusForbidden
	if r.Cause == gateway.Unavailable {
		status = http.StatusServiceUnavailable
	}
	return &Failure{Status: status, Refusal: r, Failure: agentapi.Failure{
		Message: r.Error(), Effect: r.Effect, Rule: r.Rule, Reason: r.Reason, AuditID: string(r.AuditID), HoldID: r.HoldID, Hint: r.Hint(),
	}}
}

// Line is all of the failure in one line that is safe on a terminal.
func (f *Failure) Line() string {
	line := strings.TrimSuffix(f.Message, ".") + ". " + f.Hint
	if f.Refusal != nil {
		line += " " + f.Refusal.Reference()
	} else if f.AuditID != "" {
		line += " Audit id " + f.AuditID + "."
	}
	return plaintext.Line(strings.TrimSpace(line))
}

// Write answers with the failure as JSON.
func (f *Failure) Write(w http.ResponseWriter) {
	f.setHeaders(w.Header())
	respond(w, f.Status, "application/json", f.json())
}

func (f *Failure) setHeaders(header http.Header) {
	header.Set("Content-Type", "application/json")
	if f.Status == http.StatusProxyAuthRequired {
		header.Set("Proxy-Authenticate", `Basic realm="wirelatch"`)
	}
}

func (f *Failure) json() []byte { return encodeJSON(f) }

func encodeJSON[T any](value T) []byte {
	text, _ := json.Marshal(value) // only strings, numbers and JSON that has been parsed
	return append(text, '\n')
}

func respond(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:gosec // never HTML, and not sniffed; if it fails there is nobody else to tell
}

// reject answers in the form that the client will show to its user.
func reject(w http.ResponseWriter, r *http.Request, body *Body, render func(http.ResponseWriter, *Failure), failure *Failure) {
	if isGRPC(r) {
		rejectGRPC(w, r, failure)
		return
	}
	discardRest(w, r, body)
	if render == nil {
		failure.Write(w)
		return
	}
	render(w, failure)
}

// discardRest lets a client finish sending, as many read no answer until then.
func discardRest(w http.ResponseWriter, r *http.Request, body *Body) {
	const patience = 5 * time.Second
	if !body.unread() {
		return
	}
	waitsToBeAsked := r.Header["Expect"] != nil && len(body.kept) == 0
	if !waitsToBeAsked && !body.sending && http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience)) == nil {
		if _, err := io.CopyN(io.Discard, body.source, 2*web.MaxBody); errors.Is(err, io.EOF) {
			return
		}
	}
	closeAfterReply(w.Header(), r)
}

// closeAfterReply also keeps net/http from reading the rest of an HTTP/1 body
// before it sends the answer.
func closeAfterReply(header http.Header, r *http.Request) {
	if r.ProtoMajor == 1 {
		header.Set("Connection", "close")
	}
}

func isGRPC(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

func rejectGRPC(w http.ResponseWriter, r *http.Request, failure *Failure) {
	const permissionDenied, resourceExhausted, unavailable = "7", "8", "14"
	code := unavailable
	switch failure.Status {
	case http.StatusForbidden:
		code = permissionDenied
	case http.StatusTooManyRequests:
		code = resourceExhausted
	}
	w.Header().Set("Content-Type", r.Header.Get("Content-Type")) // gRPC-Web has types of its own
	w.Header().Set("Grpc-Status", code)
	w.Header().Set("Grpc-Message", asciiOnly(strings.ReplaceAll(failure.Line(), "%", "%25")))
	w.WriteHeader(http.StatusOK)
}

// asciiOnly percent-encodes what a header or status line cannot hold.
func asciiOnly(text string) string {
	var encoded strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	return encoded.String()
}
