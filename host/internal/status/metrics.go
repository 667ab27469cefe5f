package status

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/motley/motley/host/internal/journal"
)

// Metrics has no label that a node or an error's text could fill: only plugins and groups, whose numbers are limited.
type Metrics struct {
	calls    *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	requests *prometheus.CounterVec
	refusals *prometheus.CounterVec
}

// Definition describes a metric, for Prometheus and for the manual.
type Definition struct {
	Name, Type, Help string
	Labels           []string
}

var (
	callsTotal = Definition{
		Name: "motley_plugin_calls_total", Type: "counter", Labels: []string{"plugin", "export", "outcome"},
		Help: "Calls into plugins. The outcome is `ok`, `crashed`, or the kind of error.",
	}
	callSeconds = Definition{
		Name: "motley_plugin_call_seconds", Type: "histogram", Labels: []string{"plugin", "export"},
		Help: "How long calls into plugins take.",
	}
	requestsTotal = Definition{
		Name: "motley_plugin_http_requests_total", Type: "counter", Labels: []string{"plugin", "outcome"},
		Help: "Plugins' HTTP requests. The outcome is `2xx` to `5xx`, `error` if no reply came, or `refused` if Motley did not send the request.",
	}
	refusalsTotal = Definition{
		Name: "motley_guard_refusals_total", Type: "counter", Labels: []string{"plugin", "reason", "rule"},
		Help: "Changes that the guard refused, and freezes. The reason is that of the Event. The rule is `in-charge`, `drain`, `evidence`, " +
			"`maximum`, `minimum`, `frozen`, `paused`, `cost`, `identity`, `trial`, or `cloud` for a deletion that the cloud refused.",
	}
)

// Definitions lists all of Motley's own metrics, by name.
func Definitions() []Definition {
	all := []Definition{callsTotal, callSeconds, requestsTotal, refusalsTotal}
	for _, g := range gauges {
		all = append(all, g.Definition)
	}
	slices.SortFunc(all, func(a, b Definition) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (d Definition) counter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: d.Name, Help: d.Help}, d.Labels)
}

// NewMetrics returns counters at zero.
func NewMetrics() *Metrics {
	return &Metrics{
		calls: callsTotal.counter(), requests: requestsTotal.counter(), refusals: refusalsTotal.counter(),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: callSeconds.Name, Help: callSeconds.Help, Buckets: []float64{.001, .01, .1, .5, 1, 5, 20, 60},
		}, callSeconds.Labels),
	}
}

// ObserveRefusal counts a refusal or a freeze.
func (m *Metrics) ObserveRefusal(r journal.Refusal) {
	m.refusals.WithLabelValues(r.Plugin, string(r.Action), string(r.Rule)).Inc()
}

// ObserveCall counts a call into a plugin.
func (m *Metrics) ObserveCall(plugin, export, outcome string, took time.Duration) {
	m.calls.WithLabelValues(plugin, export, outcome).Inc()
	m.seconds.WithLabelValues(plugin, export).Observe(took.Seconds())
}

// ObserveRequest counts a plugin's HTTP request.
func (m *Metrics) ObserveRequest(plugin, outcome string) {
	m.requests.WithLabelValues(plugin, outcome).Inc()
}

// Forget drops the series of a plugin that is gone.
func (m *Metrics) Forget(plugin string) {
	labels := prometheus.Labels{"plugin": plugin}
	m.calls.DeletePartialMatch(labels)
	m.seconds.DeletePartialMatch(labels)
	m.requests.DeletePartialMatch(labels)
	m.refusals.DeletePartialMatch(labels)
}

// Handler serves the counters, and gauges taken from a fresh report.
func (m *Metrics) Handler(report func() Report) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.calls, m.seconds, m.requests, m.refusals, reportCollector(report),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
