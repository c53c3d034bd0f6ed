package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A desk is one running approver, and its [approvals.Desk].
type desk struct {
	gate     *Gate
	declared *config.Approver
	approver approvals.Approver
	shows    bool // every replica takes answers, but only the leader shows holds

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	following map[string]bool // by hold id
}

// RunApprovers keeps the configured approvers running until ctx ends.
func (g *Gate) RunApprovers(ctx context.Context) {
	for {
		changed := g.Changed()
		declared, leads := g.Config().Approvers, g.Access.Replica.Leads()
		for name, running := range g.desks.Range {
			d := running.(*desk)
			if now := declared[d.Name()]; ctx.Err() != nil || now == nil || now.Definition != d.declared.Definition || d.shows != leads {
				g.desks.Delete(name)
				d.stop()
			}
		}
		if ctx.Err() != nil {
			return
		}
		for name, approver := range declared {
			if _, running := g.desks.Load(name); !running {
				g.startDesk(ctx, approver, leads)
			}
		}
		select {
		case <-changed:
		case <-g.turned:
		case <-ctx.Done():
		}
	}
}

func (g *Gate) startDesk(ctx context.Context, declared *config.Approver, shows bool) {
	d := &desk{gate: g, declared: declared, approver: declared.New(), shows: shows, following: map[string]bool{}}
	d.ctx, d.cancel = context.WithCancel(ctx)
	g.desks.Store(declared.Name, d) // first, so that a new hold is either told of or found
	d.keepTrying(func() error { return d.approver.Run(d.ctx, d) })
	if shows {
		d.findHolds()
	}
}

// findHolds follows those of which the desk was not told.
func (d *desk) findHolds() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return
	}
	d.keepTrying(func() error {
		holds, err := d.gate.Holds.Unfinished(d.ctx, d.Name())
		for _, hold := range holds {
			if slices.Contains(hold.Approvers(), d.Name()) {
				d.follow(hold.ID)
			}
		}
		return err
	})
}

// summon has a hold's approvers follow it.
func (g *Gate) summon(hold approvals.Hold) {
	for _, name := range hold.Approvers() {
		if d, running := g.desks.Load(name); running {
			d.(*desk).follow(hold.ID)
		}
	}
}

func (d *desk) follow(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.shows || d.following[id] || d.ctx.Err() != nil {
		return
	}
	d.following[id] = true
	d.keepTrying(func() error {
		err := d.gate.Holds.Follow(d.ctx, id, d.approver, d)
		if err == nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.following, id)
		}
		return err
	})
}

func (d *desk) keepTrying(attempt func() error) {
	guarded := func() (err error) {
		defer func() { // approvers handle an agent's text
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it crashed: %v", cause)
			}
		}()
		return attempt()
	}
	d.running.Go(func() {
		approvals.Retry(d.ctx, guarded, func(err error) {
			d.Log().Warn("an approver failed, and will be tried again", "error", d.gate.Redact(err.Error()))
		})
	})
}

func (d *desk) stop() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.running.Wait()
}

func (d *desk) Name() string      { return d.declared.Name }
func (d *desk) Log() *slog.Logger { return d.gate.Log.With("approver", d.Name()) }

func (d *desk) Secret(ctx context.Context, attribute string) (string, error) {
	source := d.declared.Secrets[attribute]
	if source == nil {
		return "", fmt.Errorf("approver %q has no %s", d.Name(), attribute)
	}
	secret, err := d.gate.keeper.Read(ctx, source)
	if err != nil {
		return "", err
	}
	return secret.Reveal(), nil
}

func (d *desk) Hold(ctx context.Context, id string) (approvals.Hold, error) {
	hold, err := d.gate.Holds.Get(ctx, id)
	if err == nil && !slices.Contains(hold.Approvers(), d.Name()) {
		return approvals.Hold{}, approvals.ErrUnknown
	}
	return hold, err
}

func (d *desk) Body(ctx context.Context, id string) ([]byte, error) {
	if _, err := d.Hold(ctx, id); err != nil {
		return nil, err
	}
	return d.gate.Holds.Body(ctx, id)
}

func (d *desk) Answer(ctx context.Context, id string, answer approvals.Answer) (approvals.Hold, error) {
	if _, err := d.Hold(ctx, id); err != nil {
		d.Refuse(ctx, id, answer.By, err.Error())
		return approvals.Hold{}, err
	}
	if answer.Via = d.Name(); answer.Account == "" {
		answer.Account = d.declared.Kind + ":" + answer.By
	}
	return d.gate.Answer(ctx, id, answer)
}

func (d *desk) Refuse(ctx context.Context, holdID, who, why string) {
	d.gate.RefuseAnswer(ctx, holdID, who, fmt.Sprintf("through %s: %s", d.Name(), why))
}

func (d *desk) Supervise(ctx context.Context, order approvals.Order) error {
	return d.gate.Supervise(ctx, order)
}
