// Package backend assembles `wirelatch backend`: it keeps a link to one gateway,
// and carries out that gateway's orders within its own configuration, on its own record.
package backend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/link"
)

// The pause before dialling again doubles from the first to the last.
const (
	firstPause = 100 * time.Millisecond
	lastPause  = 10 * time.Second
)

// Options say what to run.
type Options struct {
	ConfigPath string
	Invitation string // the secret of a [Code], the first time
	Log        *slog.Logger

	// Once Stopping is closed, new orders are refused, and Run ends with those under way.
	Stopping <-chan struct{}
}

type backend struct {
	Options
	gateway  *config.Backend
	identity *credentials.Identity
	audit    *audit.Log
	local    resources.Backend
	keeper   credentials.Keeper
	link     atomic.Pointer[link.Gateway] // the latest

	mu     sync.Mutex
	files  []config.File
	config *config.Config
}

// Run works until ctx ends or the gateway refuses this backend. After any other failure it dials again.
func Run(ctx context.Context, options Options) (err error) {
	b := &backend{Options: options}
	b.Log = b.keeper.Logger(options.Log)
	cfg, err := b.ceiling()
	if err != nil {
		return err
	}
	if b.gateway = cfg.Backend; b.gateway == nil {
		return fmt.Errorf("%s has no backend block; get a code with `wirelatch backend add NAME` where the gateway runs", options.ConfigPath)
	}
	if _, err := b.readSecrets(ctx, cfg); err != nil {
		return err
	}
	if err := cfg.Gateway.MakeStateDir(); err != nil {
		return err
	}
	if b.identity, err = credentials.OpenIdentity(cfg.Gateway.StateDir); err != nil {
		return err
	}
	keeping := audit.Options{AgentBytesPerSecond: cfg.Gateway.AuditRate, Retention: cfg.Gateway.AuditRetention, Sign: b.identity.SignCheckpoint, Log: b.Log}
	if b.audit, err = audit.Open(cfg.Gateway.AuditDir(), keeping); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.audit.Close()) }()

	ctx, end := context.WithCancel(ctx)
	defer end()
	go func() {
		defer end()
		b.drain(ctx, cfg.Gateway.DrainTimeout)
	}()
	var reported string
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		began := time.Now()
		connected, err := b.serve(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, link.ErrRefused):
			return err
		case connected || err.Error() != reported:
			reported = err.Error()
			b.Log.Warn("no link to the gateway; dialling again until there is", "gateway", b.gateway.Gateway, "error", err)
		}
		if connected && time.Since(began) > lastPause {
			pause = firstPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause/2)): //nolint:gosec // only to spread backends out
		}
	}
}

// serve makes one link, and returns why it has ended.
func (b *backend) serve(ctx context.Context) (connected bool, _ error) {
	conn, err := (&net.Dialer{Timeout: lastPause}).DialContext(ctx, "tcp", b.gateway.Gateway)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	gateway, err := link.Greet(ctx, conn, b.gateway.GatewayKey, b.identity, link.Hello{Name: b.gateway.Name, Invitation: b.Invitation})
	if err != nil {
		return false, err
	}
	b.Invitation = ""
	b.link.Store(gateway)
	b.Log.Info("connected", "gateway", b.gateway.Gateway, "as", b.gateway.Name)
	return true, gateway.Serve(ctx, b)
}

// ceiling is the configuration as it is on disk now, so that taking a root out of it counts at once.
func (b *backend) ceiling() (*config.Config, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	files, err := config.Read(b.ConfigPath)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(files, b.files) {
		cfg, err := config.Parse(files)
		if err != nil {
			return nil, err
		}
		if b.config != nil {
			cfg.Gateway = b.config.Gateway // the state stays where it is, and out of reach
		}
		b.files, b.config = files, cfg
	}
	return b.config, nil
}

// Carry implements [link.Handler]. It records before it acts.
func (b *backend) Carry(ctx context.Context, order link.Order, local resources.Order) (result []byte, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a fault: %v\n%s", fault, debug.Stack())
		}
		if _, told := errors.AsType[*resources.Error](err); err != nil && !told && ctx.Err() == nil {
			b.Log.Error("an order failed", "id", order.AuditID, "error", err)
		}
	}()
	entry := audit.Entry{Protocol: "backend", Client: b.gateway.Gateway, Decision: policy.Decision{Verdict: policy.Allow}, Action: &policy.Action{
		Agent: order.Agent, Endpoint: order.Endpoint, Text: order.Operation + " " + string(order.Arguments), Params: []string{"gateway's id=" + order.AuditID},
	}}
	if order.BodySize > 0 {
		entry.Action.Params = append(entry.Action.Params, fmt.Sprint("bytes=", order.BodySize), "sha256="+order.BodySHA256)
	}
	operation, call, refusal := b.accept(ctx, order.Operation, local)
	if refusal != nil {
		entry.Decision = policy.Decision{Reason: refusal.Error()}
	}
	id, err := b.audit.Decided(ctx, &entry)
	if err := errors.Join(refusal, err); err != nil {
		return nil, err
	}
	began := time.Now()
	result, err = operation.Run(ctx, call, order.Arguments)
	outcome := audit.Outcome{Status: "done", Duration: time.Since(began)}
	if err != nil {
		outcome.Status, outcome.Error = "", err.Error()
	}
	b.audit.Finished(id, outcome)
	return result, err
}

func (b *backend) accept(ctx context.Context, name string, order resources.Order) (resources.Operation, *resources.Call, error) {
	if err := b.refuseIfStopping(); err != nil {
		return resources.Operation{}, nil, err
	}
	cfg, err := b.ceiling()
	if err != nil {
		return resources.Operation{}, nil, err
	}
	secrets, err := b.readSecrets(ctx, cfg)
	if err != nil {
		return resources.Operation{}, nil, err
	}
	for _, operation := range operations(secrets) {
		if operation.Name == name {
			call, err := b.local.Accept(cfg, order)
			return operation, call, err
		}
	}
	return resources.Operation{}, nil, resources.Fail(http.StatusBadGateway, "Ask its owner to use the gateway's version of wirelatch.", "the backend has no operation %.80q", name)
}

// Refused implements [link.Handler].
func (b *backend) Refused(ctx context.Context, why error) {
	b.Log.Error("refused an order", "error", errors.Join(why, b.audit.Event(ctx, "order-refused", b.gateway.Gateway, why.Error())))
}
