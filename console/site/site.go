// Package site is the web console.
//
// It assumes that an agent can reach its port and can serve pages of its own
// from the same host. So it sets no cookie, which a browser would share with
// every port: a session is a key in the origin's own storage, sent as a header.
// Every address serves the same empty page, whose script fetches /view/ADDRESS
// and posts forms to /do/.
package site

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	maxFormBytes = 64 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types view"
)

// A Site is one gateway's console. Its sessions and links end with the process.
type Site struct {
	Audit audit.Source // what the activity pages show

	gate      *gateway.Gate
	settings  config.ConsoleSettings
	origin    *url.URL
	tls       *tls.Config
	passkeys  passkeyStore
	sealer    sealer
	provider  providerCache
	scanLimit int64 // bytes of the audit log that are not yet indexed, for one request

	sessions expiring[session]
	links    expiring[link]
	invites  expiring[string] // to a person's name
	spent    expiring[struct{}]
	blocks   blocks
}

// New prepares the console of a gate.
func New(gate *gateway.Gate) (_ *Site, err error) {
	s := &Site{gate: gate, settings: gate.Config().Gateway.ConsoleSettings, passkeys: passkeyStore{gate.Access.DB}, scanLimit: audit.PageBudget}
	s.Audit = audit.Folder{Dir: gate.Config().Gateway.AuditDir()}
	if s.origin, err = url.Parse(s.settings.ConsoleURL); err != nil {
		return nil, err
	}
	if s.sealer, err = newSealer(); err != nil {
		return nil, err
	}
	if s.blocks.until, err = simplelru.NewLRU[netip.Addr, time.Time](maxBlocked, nil); err != nil {
		return nil, err
	}
	if s.settings.ConsoleCertFile != "" {
		s.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate}
		_, err = s.certificate(nil)
	}
	return s, err
}

// certificate reads the files for each handshake, so a renewal needs no restart.
func (s *Site) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.settings.ConsoleCertFile, s.settings.ConsoleKeyFile)
	if err != nil {
		return nil, fmt.Errorf("console_cert_file and console_key_file: %w", err)
	}
	return &pair, nil
}

// Listen binds the console's address. A browser tries localhost over IPv4 and
// IPv6, so it binds both: whoever held the other could pose as the console.
func Listen(settings config.ConsoleSettings) ([]net.Listener, error) {
	addresses := []string{settings.Console}
	if _, port, _ := net.SplitHostPort(settings.Console); settings.ConsoleOnLocalhost() {
		addresses = []string{"127.0.0.1:" + port, "[::1]:" + port}
	}
	var listeners []net.Listener
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		switch {
		case err == nil:
			listeners = append(listeners, listener)
		case len(listeners) == 0:
			return nil, err
		case !errors.Is(err, syscall.EADDRNOTAVAIL) && !errors.Is(err, syscall.EAFNOSUPPORT): // these mean no IPv6
			return nil, errors.Join(err, listeners[0].Close())
		}
	}
	return listeners, nil
}

// Serve answers until ctx ends. Requests under /signed/ need no session, and go to signed.
func (s *Site) Serve(ctx context.Context, listener net.Listener, signed http.Handler) error {
	if s.tls != nil {
		listener = tls.NewListener(listener, s.tls)
	}
	server := &http.Server{
		Handler:           s.guard(s.routes(signed)),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * longPoll,
		WriteTimeout:      5 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(s.gate.Log.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Site) routes(signed http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/signed/", signed)
	mux.HandleFunc("/", s.shell)
	mux.Handle("GET /assets/{name}", http.FileServerFS(files))

	mux.HandleFunc("GET /view/login", func(w http.ResponseWriter, _ *http.Request) { s.showLogin(w, http.StatusOK) })
	mux.HandleFunc("GET /view/enroll", func(w http.ResponseWriter, _ *http.Request) { s.write(w, http.StatusOK, "enroll", nil) })
	mux.Handle("POST /do/login/link", s.login(s.loginByLink))
	mux.Handle("POST /do/login/passkey/begin", action(s.beginPasskeyLogin))
	mux.Handle("POST /do/login/passkey", s.login(s.loginByPasskey))
	mux.Handle("POST /do/login/oidc/begin", action(s.beginOIDC))
	mux.Handle("POST /do/login/oidc", s.login(s.loginByOIDC))
	mux.Handle("POST /do/enroll/begin", action(s.beginEnrolment))
	mux.Handle("POST /do/enroll", s.login(s.enrol))

	mux.Handle("GET /view/{$}", s.view(s.holdsPage))
	mux.Handle("GET /view/holds/{id}", s.view(s.holdPage))
	mux.Handle("GET /view/activity", s.view(s.activityPage))
	mux.Handle("GET /view/activity/{place}", s.view(s.recordPage))
	mux.Handle("GET /view/connections", s.view(s.connectionsPage))
	mux.Handle("GET /view/agents", s.view(s.agentsPage))
	mux.Handle("GET /view/policy", s.view(s.policyPage))
	mux.Handle("GET /view/account", s.view(s.accountPage))
	mux.Handle("GET /view/", s.view(func(*visit) (page, error) { return page{}, errNoPage }))
	mux.HandleFunc("GET /view/live", s.live)

	mux.Handle("POST /do/logout", s.as(config.RoleViewer, s.logout))
	mux.Handle("POST /do/passkeys/remove", s.as(config.RoleViewer, s.removePasskey))
	mux.Handle("POST /do/holds/{id}/begin", s.as(config.RoleViewer, s.beginSigning))
	mux.Handle("POST /do/holds/{id}", s.as(config.RoleViewer, s.answer)) // which records a viewer's attempt
	mux.Handle("POST /do/pause", s.as(config.RoleOwner, s.supervise(approvals.Paused)))
	mux.Handle("POST /do/stop", s.as(config.RoleOwner, s.supervise(approvals.Stopped)))
	mux.Handle("POST /do/resume", s.as(config.RoleOwner, s.supervise(approvals.Running)))
	mux.Handle("POST /do/note", s.as(config.RoleOwner, s.leaveNote))
	mux.Handle("POST /do/connections/end", s.as(config.RoleOwner, s.endConnection))
	mux.Handle("POST /do/tokens/revoke", s.as(config.RoleOwner, s.revokeToken))
	mux.Handle("POST /do/grants/revoke", s.as(config.RoleOwner, s.revokeGrant))
	return mux
}

// guard turns away what was meant for another host or sent by another site.
func (s *Site) guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxFormBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		if !s.isOrigin(r.Host) && !s.isAlias(r.Host) {
			http.Error(w, "This console answers only at its console_url. A proxy in front must pass the Host header on.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Site) isOrigin(host string) bool {
	return strings.EqualFold(host, s.origin.Host) || (s.origin.Scheme == "https" && strings.EqualFold(host, s.origin.Host+":443"))
}

// isAlias reports whether host is the console's localhost written as an address.
func (s *Site) isAlias(host string) bool {
	port, ok := strings.CutPrefix(s.origin.Host, "localhost:")
	return ok && (host == "127.0.0.1:"+port || host == "[::1]:"+port)
}

func (s *Site) shell(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		http.NotFound(w, r)
	case s.isOrigin(r.Host):
		s.write(w, http.StatusOK, "shell", nil)
	default:
		home := url.URL{Scheme: s.origin.Scheme, Host: s.origin.Host, Path: r.URL.Path, RawQuery: r.URL.RawQuery}
		http.Redirect(w, r, home.String(), http.StatusTemporaryRedirect)
	}
}
