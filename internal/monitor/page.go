package monitor

import (
	"context"
	"regexp"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/version"
)

func (m *Monitor) registry() *prometheus.Registry {
	heap := collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/(heap/live|cycles/total):`)}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(heap)),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collector{m},
	)
	return registry
}

// A collector reads the gateway's own counts at each scrape, so that an action
// pays only for a few atomic adds.
type collector struct{ *Monitor }

// Describe says nothing, since which metrics exist depends on the configuration.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	p, s := page(metrics), c.subject.Load()
	p.gauge("wirelatch_build_info", "The running version.", "version", "go_version").add(1, version.String(), runtime.Version())
	p.gauge("wirelatch_ready", "Whether /readyz succeeds.").add(oneIf(s.obstacle() == ""))
	if s == nil {
		return
	}
	p.routes(s.Gate)
	p.endpoints(s.Gate)
	p.upkeep(s)
	for _, lookUp := range []func(context.Context, *gateway.Gate){p.holds, p.expiries} {
		ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
		lookUp(ctx, s.Gate)
		cancel()
	}
}

// A page takes the metrics of one scrape.
type page chan<- prometheus.Metric

// A family is the samples of one name.
type family struct {
	page page
	kind prometheus.ValueType
	desc *prometheus.Desc
}

func (p page) gauge(name, help string, labels ...string) family {
	return family{p, prometheus.GaugeValue, prometheus.NewDesc(name, help, labels, nil)}
}

func (p page) counter(name, help string, labels ...string) family {
	return family{p, prometheus.CounterValue, prometheus.NewDesc(name, help, labels, nil)}
}

// add takes a value for each of the family's labels.
func (f family) add(value float64, labels ...string) {
	f.page <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
