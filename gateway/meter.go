package gateway

import (
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/internal/keyed"
	"github.com/wirelatch/wirelatch/policy"
)

// DurationBounds are the upper ends of the buckets in [EndpointCounts.Durations].
var DurationBounds = [...]time.Duration{
	250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 10 * time.Millisecond, 25 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// StatusDisconnected is the outcome of a database session, which is not timed as its statements are.
const StatusDisconnected = "disconnected"

// A Meter counts what a Gate does. It counts under names from the configuration and
// the code alone, so no agent can make it grow. A nil Meter counts nothing.
type Meter struct {
	// Unrecorded are the actions that were denied because the audit log could not take them.
	Unrecorded atomic.Uint64

	routes    keyed.Map[Route, RouteCounts]
	endpoints keyed.Map[string, EndpointCounts]
	events    keyed.Map[string, atomic.Uint64] // by kind
}

// A Route is an agent and an endpoint, which is empty for anything undeclared.
type Route struct{ Agent, Endpoint string }

// RouteCounts are the recorded decisions about one [Route].
type RouteCounts struct {
	Route
	Verdicts [policy.Allow + 1]atomic.Uint64

	endpoint *EndpointCounts
}

// EndpointCounts say how an endpoint's actions ended.
type EndpointCounts struct {
	// Durations has one bucket more than [DurationBounds], for all that took longer.
	Durations    [len(DurationBounds) + 1]atomic.Uint64
	Microseconds atomic.Int64

	Errors, UpstreamFailures atomic.Uint64
}

// Endpoint returns the counts of a declared endpoint.
func (m *Meter) Endpoint(name string) *EndpointCounts { return m.endpoints.Get(name) }

// Event returns the count of one kind of [Gate.Note].
func (m *Meter) Event(kind string) *atomic.Uint64 { return m.events.Get(kind) }

// Routes yields those that have had a decision, in no order.
func (m *Meter) Routes(yield func(*RouteCounts) bool) {
	m.routes.All(func(_ Route, counts *RouteCounts) bool { return yield(counts) })
}

// Events yields each kind with its count, in no order.
func (m *Meter) Events(yield func(string, uint64) bool) {
	m.events.All(func(kind string, count *atomic.Uint64) bool { return yield(kind, count.Load()) })
}

// decided keeps the counts with the request, which a session uses for all its statements.
func (m *Meter) decided(r *Request, verdict policy.Verdict) {
	route := Route{Agent: r.Identity.Agent}
	if r.Endpoint != nil {
		route.Endpoint = r.Endpoint.Name
	}
	if r.counts == nil || r.counts.Route != route {
		r.counts = m.routes.GetOr(route, func() *RouteCounts { return &RouteCounts{Route: route, endpoint: m.Endpoint(route.Endpoint)} })
	}
	r.counts.Verdicts[verdict].Add(1)
}

func (c *RouteCounts) finished(outcome *Outcome) {
	if c == nil || outcome.Status == StatusDisconnected {
		return
	}
	bucket := 0
	for bucket < len(DurationBounds) && outcome.Duration > DurationBounds[bucket] {
		bucket++
	}
	c.endpoint.Durations[bucket].Add(1)
	c.endpoint.Microseconds.Add(outcome.Duration.Microseconds())
	if outcome.Error != "" {
		c.endpoint.Errors.Add(1)
	}
}

func (m *Meter) noted(kind string) {
	if m != nil {
		m.Event(kind).Add(1)
	}
}

func (m *Meter) unrecorded() {
	if m != nil {
		m.Unrecorded.Add(1)
	}
}

// UpstreamFailed counts that the endpoint could not be reached, or logged in to, for this action.
func (p *Permit) UpstreamFailed() {
	if p.counts != nil {
		p.counts.endpoint.UpstreamFailures.Add(1)
	}
}

// CountConnections is how many of [Gate.Connections] each route has. It needs a [Meter].
func (g *Gate) CountConnections() map[Route]int {
	open := map[Route]int{}
	for w := range g.watches.Range {
		open[w.(*watch).permit.counts.Route]++
	}
	return open
}
