package monitor

import (
	"context"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/policy"
)

func (p page) routes(gate *gateway.Gate) {
	decisions := p.counter("wirelatch_decisions_total", "Decisions on record.", "agent", "endpoint", "verdict")
	for route := range gate.Meter.Routes {
		for _, verdict := range []policy.Verdict{policy.Allow, policy.Hold, policy.Deny} {
			decisions.add(float64(route.Verdicts[verdict].Load()), route.Agent, route.Endpoint, verdict.String())
		}
	}
	open := gate.CountConnections()
	connections := p.gauge("wirelatch_connections", "Database sessions, and requests and streams under way.", "agent", "endpoint")
	for route := range gate.Meter.Routes {
		connections.add(float64(open[route.Route]), route.Agent, route.Endpoint)
	}
}

// endpoints begin at zero, so that a rate shows their first failure.
func (p page) endpoints(gate *gateway.Gate) {
	names := slices.Sorted(maps.Keys(gate.Config().Endpoints))
	failures := p.counter("wirelatch_upstream_failures_total", "Times that an upstream could not be reached or logged in to.", "endpoint")
	for _, name := range names {
		failures.add(float64(gate.Meter.Endpoint(name).UpstreamFailures.Load()), name)
	}
	errors := p.counter("wirelatch_action_errors_total", "Allowed actions whose outcome has an error.", "endpoint")
	for _, name := range names {
		errors.add(float64(gate.Meter.Endpoint(name).Errors.Load()), name)
	}
	durations := prometheus.NewDesc("wirelatch_action_duration_seconds", "Time from an action being allowed to its end.", []string{"endpoint"}, nil)
	for _, name := range names {
		counts, total, buckets := gate.Meter.Endpoint(name), uint64(0), map[float64]uint64{}
		for i := range counts.Durations {
			if total += counts.Durations[i].Load(); i < len(gateway.DurationBounds) {
				buckets[gateway.DurationBounds[i].Seconds()] = total
			}
		}
		p <- prometheus.MustNewConstHistogram(durations, total, float64(counts.Microseconds.Load())/1e6, buckets, name)
	}
}

// upkeep is the health of the gateway's own parts.
func (p page) upkeep(s *Subject) {
	gate := s.Gate
	p.gauge("wirelatch_audit_writable", "Whether the audit log can be written.").add(oneIf(gate.Audit.Err() == nil))
	p.counter("wirelatch_audit_failures_total", "Actions denied because they could not be recorded.").add(float64(gate.Meter.Unrecorded.Load()))
	p.gauge("wirelatch_config_stale", "Whether the configuration on disk has failed to load.").add(oneIf(s.StaleConfig()))
	if replica := gate.Access.Replica; replica != nil {
		p.gauge("wirelatch_state_in_touch", "Whether this replica is in touch with the shared state.").add(oneIf(replica.InTouch()))
	}

	for _, kind := range []string{audit.EventLoginFailed, audit.EventReload, "reload-failed", "answer-refused", "state-lost"} {
		gate.Meter.Event(kind) // begins at zero
	}
	events := p.counter("wirelatch_events_total", "Events, by their name in the audit log.", "event")
	for kind, count := range gate.Meter.Events {
		events.add(float64(count), kind)
	}

	lag := p.gauge("wirelatch_export_lag_seconds", "How far a copy of the audit log is behind.", "to")
	for _, feed := range s.Feeds {
		lag.add(feed.Lag().Seconds(), feed.Name)
	}
	failures := p.counter("wirelatch_export_failures_total", "Attempts to send that failed, and will be repeated.", "to")
	for _, feed := range s.Feeds {
		failures.add(float64(feed.Failures.Load()), feed.Name)
	}
	dropped := p.counter("wirelatch_export_dropped_total", "Records left out, as damaged or as refused for good.", "to")
	for _, feed := range s.Feeds {
		dropped.add(float64(feed.Dropped.Load()), feed.Name)
	}
}

// holds are left out while the store does not answer: zero would say that none waits.
func (p page) holds(ctx context.Context, gate *gateway.Gate) {
	if waiting, longest, err := gate.Holds.Backlog(ctx); err == nil {
		p.gauge("wirelatch_holds_waiting", "Holds that wait for an answer, on all replicas.").add(float64(waiting))
		p.gauge("wirelatch_oldest_hold_age_seconds", "How long the oldest of them has waited.").add(longest.Seconds())
	}
}

func (p page) expiries(ctx context.Context, gate *gateway.Gate) {
	expiries := p.gauge("wirelatch_expiry_timestamp_seconds", "When a certificate or key stops counting.", "of")
	for what, at := range gate.Expiries(ctx) {
		expiries.add(float64(at.Unix()), what)
	}
}
