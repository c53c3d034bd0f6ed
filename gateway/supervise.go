package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// maxRemark bounds a note or reason, which cards and refusals repeat.
const maxRemark = 900

// remark readies a person's words for an agent, a card and the audit log. It
// cuts rather than refuses: a long reason must not keep a stop from happening.
func (g *Gate) remark(text string) string {
	short, _ := approvals.Shorten(plaintext.Line(strings.Join(strings.Fields(g.Redact(text)), " ")), maxRemark)
	return short
}

func knownAgent(cfg *config.Config, name string) error {
	if cfg.Agents[name] == nil {
		return fmt.Errorf("no agent is named %q; %s", name, policy.Suggest(name, slices.Collect(maps.Keys(cfg.Agents))))
	}
	return nil
}

// Orders lists the pauses and stops in force.
func (g *Gate) Orders() []approvals.Order { return slices.Clone(g.standing.Load().orders) }

// Supervise pauses, stops or resumes. When a stop returns, its agents' holds are
// denied and their connections have been told to end.
func (g *Gate) Supervise(ctx context.Context, order approvals.Order) error {
	event := map[approvals.Mode]string{approvals.Running: "resumed", approvals.Paused: "paused", approvals.Stopped: "stopped"}[order.Mode]
	if event == "" || order.By == "" {
		return errors.New("an order must say who gave it, and whether to pause, stop or resume")
	}
	ctx = context.WithoutCancel(ctx)
	order.Reason, order.Since = g.remark(order.Reason), time.Now()
	var (
		inForce bool
		unsaved error
	)
	err := g.change(ctx, func(ctx context.Context) error {
		next := *g.standing.Load()
		if err := next.admits(order); err != nil {
			return err
		}
		if order.Mode != approvals.Stopped {
			if err := g.saveStops(ctx); err != nil {
				return err
			}
			return g.Access.Give(ctx, order)
		}
		// A stop waits for no disk, and holds even if that is full.
		next.orders = append(slices.DeleteFunc(slices.Clone(next.orders), func(o approvals.Order) bool { return o.Agent == order.Agent }), order)
		g.publish(&next)
		go g.Review()
		inForce, g.unsaved = true, append(g.unsaved, order)
		unsaved = g.saveStops(ctx)
		return unsaved
	})
	if err != nil && !inForce {
		return err
	}
	defer g.Note(ctx, event, order.By, strings.TrimSuffix(cmp.Or(order.Agent, "all agents")+": "+order.Reason, ": "))
	if unsaved != nil {
		return fmt.Errorf("the stop is in force, but could not be stored, so a restart would lift it until it can be: %w", unsaved)
	}
	if order.Mode == approvals.Stopped {
		return errors.Join(err, g.denyHolds(ctx, order))
	}
	return nil
}

func (g *Gate) denyHolds(ctx context.Context, stop approvals.Order) error {
	return g.Holds.DenyAll(ctx, stop.Agent, stop.By, because(errStopped, stop.Reason).Error())
}

// saveStops stores the stops that are in force but not yet in the store. It
// needs the changing lock, and must succeed before the store is believed.
func (g *Gate) saveStops(ctx context.Context) error {
	for ; len(g.unsaved) > 0; g.unsaved = g.unsaved[1:] {
		if err := g.Access.Give(ctx, g.unsaved[0]); err != nil {
			return err
		}
	}
	return nil
}

// SaveStops tries again to store any stop that a full disk or a lost database
// kept out. Call it now and then.
func (g *Gate) SaveStops(ctx context.Context) {
	if !g.changing.TryLock() {
		return // a change stores them too
	}
	defer g.changing.Unlock()
	if len(g.unsaved) > 0 && g.Access.Replica.InTouch() && g.saveStops(ctx) == nil {
		g.Log.Info("the stop is now stored, and outlasts a restart")
	}
}

// admits refuses an order that would not do what its giver thinks.
func (s *standing) admits(order approvals.Order) error {
	own := slices.IndexFunc(s.orders, func(o approvals.Order) bool { return o.Agent == order.Agent })
	if order.Agent != "" && own < 0 {
		if err := knownAgent(s.config, order.Agent); err != nil {
			return err
		}
	}
	switch all := s.order(""); {
	case order.Mode == approvals.Paused && own >= 0 && s.orders[own].Mode == approvals.Stopped:
		return errors.New("a stop is in force, which a pause would weaken; resume first")
	case order.Mode == approvals.Running && order.Agent != "" && all != nil:
		return fmt.Errorf("all agents are %s; resume without naming one", all.Mode)
	}
	return nil
}
