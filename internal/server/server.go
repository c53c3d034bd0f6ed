// Package server assembles a running gateway: its state, its listeners and the
// protocols behind them.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/console/site"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/postgres"
	"github.com/wirelatch/wirelatch/gateway/tunnel"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/monitor"
	"github.com/wirelatch/wirelatch/internal/sharedaudit"
	"github.com/wirelatch/wirelatch/internal/silence"
)

// A service answers on a listener until ctx ends, and returns once all its
// connections are closed.
type service func(ctx context.Context, gate *gateway.Gate, listener net.Listener) error

// Options say what to serve.
type Options struct {
	ConfigPath string
	Log        *slog.Logger
	Dialer     gateway.Dialer
}

// A Server is a gateway that is listening, ready to [Server.Run].
type Server struct {
	Gate    *gateway.Gate
	Console *site.Site

	state    access.Store
	path     string
	loaded   []config.File
	services map[net.Listener]service
	tunnel   *tunnel.Tunnel // nil without a wireguard block
	feeds    []*audit.Feed
	monitor  *monitor.Monitor // nil unless configured
	stale    atomic.Bool      // the configuration on disk has failed to load
	closers  []io.Closer
}

// Open loads the configuration, opens the state and binds the listeners.
func Open(ctx context.Context, options Options) (_ *Server, err error) {
	s := &Server{path: options.ConfigPath, services: map[net.Listener]service{}}
	if s.loaded, err = config.Read(s.path); err != nil {
		return nil, err
	}
	cfg, err := config.Parse(s.loaded)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	parts := gateway.Parts{Log: options.Log, Dialer: options.Dialer, ReadCatalog: postgres.Snapshot}
	if err := s.lockStateDir(cfg.Gateway); err != nil {
		return nil, err
	}
	if err := s.openMonitor(cfg.Gateway, &parts); err != nil {
		return nil, err
	}
	if err := s.exportAudit(ctx, cfg.Gateway, parts.Log); err != nil {
		return nil, err
	}
	if err := s.openState(ctx, cfg.Gateway, &parts); err != nil {
		return nil, err
	}
	if err := s.listen(cfg.Gateway, &parts.Dialer); err != nil {
		return nil, err
	}
	if s.Gate, err = gateway.New(ctx, cfg, parts); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.Gate)
	if s.Console, err = site.New(s.Gate); err == nil && s.state.Replica != nil {
		s.Console.Audit = sharedaudit.Source{DB: s.state.DB}
	}
	return s, err
}

func (s *Server) lockStateDir(settings config.Settings) error {
	if err := settings.MakeStateDir(); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(settings.StateDir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, lock)
	if err := takeLock(lock); err != nil {
		return fmt.Errorf("another gateway is already running with state_dir %s: %w", settings.StateDir, err)
	}
	return nil
}

func (s *Server) openState(ctx context.Context, settings config.Settings, parts *gateway.Parts) (err error) {
	if s.state, err = access.Open(ctx, settings); err != nil {
		return err
	}
	s.closers = append(s.closers, s.state.DB)
	if parts.Authority, err = credentials.LoadAuthority(s.state.Keys); err != nil {
		return err
	}
	parts.Holds, parts.Access, parts.Signer = approvals.NewQueue(s.state.DB), s.state, s.state.Signer
	if err := s.shareAudit(settings, parts.Log); err != nil {
		return err
	}
	parts.Holds.Exclude = s.state.Replica.Lock
	options := audit.Options{AgentBytesPerSecond: settings.AuditRate, Retention: settings.AuditRetention, Sign: parts.Signer.Sign, Log: parts.Log}
	if parts.Audit, err = audit.Open(settings.AuditDir(), options); err != nil {
		return err
	}
	s.closers = append(s.closers, parts.Audit)
	return nil
}

// takeLock waits a moment, since an operator's command may have the state just now.
func takeLock(lock *os.File) (err error) {
	for range 20 {
		if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(25 * time.Millisecond)
	}
	return err
}

func (s *Server) listen(settings config.Settings, dialer *gateway.Dialer) error {
	if err := s.openTunnel(settings); err != nil {
		return err
	}
	dialer.Silence = settings.SilenceTimeout
	for _, protocol := range protocols(settings) {
		listener, err := net.Listen("tcp", protocol.address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with gateway { %s = ... }", err, protocol.attribute)
		}
		s.services[silence.Listener{Listener: listener, Limit: settings.SilenceTimeout}] = s.withPeers(protocol)
		dialer.Listeners = append(dialer.Listeners, listener.Addr().(*net.TCPAddr).AddrPort())
	}
	return s.listenForPeople(settings, dialer)
}

// Run serves until ctx ends, and then releases everything.
func (s *Server) Run(ctx context.Context) error {
	s.Gate.Note(ctx, audit.EventStart, s.path, digest(s.loaded))
	if most := fit.Descriptors(); most < fit.AmpleDescriptors {
		s.Gate.Log.Warn("few files may be open, so each agent gets fewer connections; raise the hard limit (ulimit -Hn, LimitNOFILE)", "limit", most, "wanted", fit.AmpleDescriptors)
	}
	group, ctx := errgroup.WithContext(ctx)
	start := func(run func(context.Context)) {
		group.Go(func() error {
			run(ctx)
			return nil
		})
	}
	if s.state.Replica != nil {
		start(s.Gate.FollowReplicas)
		start(func(ctx context.Context) {
			sharedaudit.Prune(ctx, s.state.DB, s.Gate.Config().Gateway.AuditRetention, s.Gate.Log)
		})
		s.state.Replica.Sync(ctx) // or the first to connect would be refused
	}
	for _, feed := range s.feeds {
		feed.Log = s.Gate.Log // which hides secrets
		start(feed.Run)
	}
	for listener, serve := range s.services {
		group.Go(func() error { return serve(ctx, s.Gate, listener) })
	}
	if s.tunnel != nil {
		group.Go(func() error { return s.tunnel.Run(ctx, s.Gate) })
	}
	start(s.follow)
	start(s.Gate.RunApprovers)
	s.reportServing()
	err := group.Wait()
	s.Gate.Note(context.WithoutCancel(ctx), audit.EventStop, s.path, "")
	return errors.Join(err, s.close())
}

func (s *Server) close() (err error) {
	for listener := range s.services {
		_ = listener.Close() // its service may have closed it already
	}
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}
