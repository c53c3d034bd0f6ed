package site

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

//go:embed assets templates
var files embed.FS

// templates are parsed for the first page, so that no command pays for them at start-up.
var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"line": markLine, "lines": markBlock, "plain": plaintext.Line, "clock": clock, "count": count, "plural": plural, "base": filepath.Base, "implied": isImpliedRead,
	}).ParseFS(files, "templates/*.html")
})

// A refusal is an error with a status of its own.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

var errNoPage = refuse(http.StatusNotFound, "there is no such page, or it is about an agent that you cannot see")

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	return http.StatusConflict
}

// A reply answers a form. The script knows what to do with each field.
type reply struct {
	Message string `json:"message,omitempty"`
	Session string `json:"session,omitempty"`

	// The next step of a login or a signature, and the state to bring back from it.
	URL    string                                       `json:"url,omitempty"`
	Create *protocol.PublicKeyCredentialCreationOptions `json:"create,omitempty"`
	Get    *protocol.PublicKeyCredentialRequestOptions  `json:"get,omitempty"`
	Flow   string                                       `json:"flow,omitempty"`
}

// An action handles a posted form.
type action func(*http.Request) (reply, error)

func (handle action) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, fmt.Sprintf("the form is malformed, or over %d bytes", maxFormBytes), http.StatusBadRequest)
		return
	}
	result, err := handle(r)
	if err != nil {
		if errors.Is(err, errBlocked) {
			w.Header().Set("Retry-After", fmt.Sprint(blockTime.Seconds()))
		}
		http.Error(w, plaintext.Line(err.Error()), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result) // fails only if the browser has gone
}

// A page is a template and what it shows.
type page struct {
	Template string
	Title    string
	Data     any
}

// A frame is what surrounds every page, and changes while it is open.
type frame struct {
	*visit
	Waiting int
	Mode    string // of all agents together
}

func (s *Site) frameOf(v *visit, pending []approvals.Hold) frame {
	return frame{v, len(pending), s.standingOf("").Mode}
}

func (s *Site) view(build func(*visit) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := s.visitOf(r)
		if err != nil {
			s.showLogin(w, http.StatusUnauthorized)
			return
		}
		status := http.StatusOK
		shown, err := build(v)
		pending, pendingErr := s.pending(v)
		if err := errors.Join(err, pendingErr); err != nil {
			status, shown = statusOf(err), page{"problem", "Not available", err.Error()}
		}
		content, err := render(shown.Template, shown.Data)
		if err != nil {
			s.failRender(w, err)
			return
		}
		s.write(w, status, "layout", struct {
			page
			Frame   frame
			Content template.HTML
		}{shown, s.frameOf(v, pending), template.HTML(content)}) //nolint:gosec // a template has just escaped it
	}
}

// render gives all of a template or nothing: half a card must never be shown.
func render(name string, data any) ([]byte, error) {
	set, err := templates()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = set.ExecuteTemplate(&out, name, data)
	return out.Bytes(), err
}

func (s *Site) write(w http.ResponseWriter, status int, name string, data any) {
	html, err := render(name, data)
	if err != nil {
		s.failRender(w, err)
		return
	}
	send(w, status, html)
}

func send(w http.ResponseWriter, status int, html []byte) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(html) //nolint:gosec // it comes from render, and fails only if the browser has gone
}

func (s *Site) failRender(w http.ResponseWriter, err error) {
	s.gate.Log.Error("a page of the console could not be made", "error", err)
	http.Error(w, "this page could not be made; the gateway's log says why", http.StatusInternalServerError)
}
