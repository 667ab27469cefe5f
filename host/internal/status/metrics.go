package status

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/loader"
)

// Metrics has no label that a node or an error's text could fill: only plugins and groups, whose numbers are limited.
type Metrics struct {
	calls    *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	requests *prometheus.CounterVec
	refusals *prometheus.CounterVec
}

// NewMetrics returns counters at zero.
func NewMetrics() *Metrics {
	return &Metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "motley_plugin_calls_total", Help: "Calls into plugins. The outcome is ok, crashed, or the kind of error.",
		}, []string{"plugin", "export", "outcome"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "motley_plugin_call_seconds", Help: "How long calls into plugins take.", Buckets: []float64{.001, .01, .1, .5, 1, 5, 20, 60},
		}, []string{"plugin", "export"}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "motley_plugin_http_requests_total", Help: "Plugins' HTTP requests. The outcome is the class of status, error, or refused by Motley.",
		}, []string{"plugin", "outcome"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "motley_guard_refusals_total", Help: "Changes that the guard refused, and freezes. The reason is that of the Event.",
		}, []string{"plugin", "reason", "rule"}),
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
	registry.MustRegister(m.calls, m.seconds, m.requests, m.refusals, gauges(report),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type gauges func() Report

// Describe sends nothing, as which gauges exist depends on the report.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	// labels alternates names and values.
	gauge := func(name, help string, value float64, labels ...string) {
		var names, values []string
		for i := 0; i < len(labels); i += 2 {
			names, values = append(names, labels[i]), append(values, labels[i+1])
		}
		metric, err := prometheus.NewConstMetric(prometheus.NewDesc(name, help, names, nil), prometheus.GaugeValue, value, values...)
		if err == nil { // A file's name need not be UTF-8, and must not spoil the other series.
			out <- metric
		}
	}
	r := g()
	gauge("motley_ready", "1 once start-up has ended.", truth(r.Ready))
	gauge("motley_in_charge", "1 while this replica may change clouds.", truth(r.Active))
	gauge("motley_ledger_up", "1 while there is a ledger, and the last use of it worked.", truth(r.LedgerOK))
	gauge("motley_last_refresh_timestamp_seconds", "When Cluster Autoscaler last began a loop here, or 0.", timestamp(r.LastRefresh))
	if !r.CertificateExpiry.IsZero() {
		gauge("motley_tls_certificate_expiry_timestamp_seconds", "When the gRPC server's certificate ends.", timestamp(r.CertificateExpiry))
	}
	problems := map[diagnose.Severity]float64{diagnose.Error: 0, diagnose.Warning: 0, diagnose.Notice: 0}
	for _, p := range r.Problems {
		problems[p.Severity]++
	}
	for severity, count := range problems {
		gauge("motley_problems", "Problems in the status report.", count, "severity", string(severity))
	}
	for state, count := range r.Nodes {
		gauge("motley_nodes", "Nodes by where routing left them.", float64(count), "state", string(state))
	}
	for _, p := range r.Plugins {
		if p.State == loader.Off {
			continue
		}
		gauge("motley_plugin_up", "1 while a revision runs and its last listing worked.", truth(p.ActiveDigest != "" && !p.ListingFailing), "plugin", p.Name)
		gauge("motley_plugin_rejected", "1 while the wanted revision is rejected.", truth(p.State == loader.Rejected), "plugin", p.Name)
		gauge("motley_plugin_largest_instance_bytes", "The most memory that one instance of the running revision has had.", float64(p.LargestInstance), "plugin", p.Name)
		gauge("motley_plugin_last_listing_timestamp_seconds", "When the last good listing began, or 0.", timestamp(p.LastListing), "plugin", p.Name)
	}
	for _, group := range r.Groups {
		for bound, size := range map[string]int{"min": group.MinSize, "max": group.MaxSize, "target": group.Target} {
			gauge("motley_group_size", "A group's sizes.", float64(size), "group", group.ID, "bound", bound)
		}
		gauge("motley_group_frozen", "1 while a group can neither grow nor shrink.", truth(group.Frozen != ""), "group", group.ID)
		gauge("motley_group_kept_machines", "Machines without Nodes that Motley refuses to delete.", float64(group.Kept), "group", group.ID)
		gauge("motley_group_outdated_machines", "Machines whose type, image or user data is not what the group would use now.", float64(group.Outdated), "group", group.ID)
		gauge("motley_group_missing_machines", "Machines with working Nodes that the listing lacks.", float64(group.Missing), "group", group.ID)
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.Unix())
}
