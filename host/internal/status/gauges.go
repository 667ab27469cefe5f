package status

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/loader"
)

// gauges are taken from a fresh report at each scrape.
var gauges = []gauge{
	overall("motley_ready", "1 once start-up has ended.", func(r Report) float64 { return truth(r.Ready) }),
	overall("motley_in_charge", "1 while this replica may change clouds.", func(r Report) float64 { return truth(r.Active) }),
	overall("motley_ledger_up", "1 while there is a ledger, and the last use of it worked.", func(r Report) float64 { return truth(r.LedgerOK) }),
	overall("motley_no_groups", "1 while groups are configured, and no plugin lists any.", func(r Report) float64 { return truth(r.NoGroups) }),
	overall("motley_last_refresh_timestamp_seconds", "When Cluster Autoscaler last began a loop on this replica, or 0.",
		func(r Report) float64 { return timestamp(r.LastRefresh) }),
	newGauge("motley_tls_certificate_expiry_timestamp_seconds", "When the gRPC server's certificate ends. It is there only under mutual TLS.", func(r Report, emit emitter) {
		if !r.CertificateExpiry.IsZero() {
			emit(timestamp(r.CertificateExpiry))
		}
	}),
	newGauge("motley_problems", "Problems in the status report. The severity is `error`, `warning` or `notice`.", func(r Report, emit emitter) {
		for _, severity := range []diagnose.Severity{diagnose.Error, diagnose.Warning, diagnose.Notice} {
			emit(float64(r.count(severity)), string(severity))
		}
	}, "severity"),
	newGauge("motley_nodes", "Nodes by their state, which is `managed`, `fixed`, `unmanaged` or `quarantined`.", func(r Report, emit emitter) {
		for state, count := range r.Nodes {
			emit(float64(count), string(state))
		}
	}, "state"),

	perPlugin("motley_plugin_up", "1 while a revision of the plugin runs, and its last listing worked.",
		func(p Plugin) float64 { return truth(p.ActiveDigest != "" && !p.ListingFailing) }),
	perPlugin("motley_plugin_rejected", "1 while the plugin's wanted revision is rejected.",
		func(p Plugin) float64 { return truth(p.State == loader.Rejected) }),
	perPlugin("motley_plugin_largest_instance_bytes", "The most memory that one instance of the running revision has had.",
		func(p Plugin) float64 { return float64(p.LargestInstance) }),
	perPlugin("motley_plugin_last_listing_timestamp_seconds", "When the plugin's last good listing began, or 0.",
		func(p Plugin) float64 { return timestamp(p.LastListing) }),

	newGauge("motley_group_size", "A group's sizes. The bound is `min`, `max` or `target`.", func(r Report, emit emitter) {
		for _, g := range r.Groups {
			emit(float64(g.MinSize), g.ID, "min")
			emit(float64(g.MaxSize), g.ID, "max")
			emit(float64(g.Target), g.ID, "target")
		}
	}, "group", "bound"),
	newGauge("motley_group_cannot_grow", "1 while something other than its maximum keeps a group from growing. "+
		"The reason is `frozen`, `no-template`, `misconfigured`, `paused`, `cost`, `not-joining`, or the kind of error of a scale-up that failed lately.", func(r Report, emit emitter) {
		for _, g := range r.Groups {
			emit(truth(g.Obstacle != ""), g.ID, g.Obstacle)
		}
	}, "group", "reason"),
	perGroup("motley_group_frozen", "1 while a group can neither grow nor shrink.",
		func(g diagnose.GroupStatus) float64 { return truth(g.Frozen != "") }),
	perGroup("motley_group_kept_machines", "Machines without Nodes that Motley refuses to delete.",
		func(g diagnose.GroupStatus) float64 { return float64(g.Kept) }),
	perGroup("motley_group_missing_machines", "Machines with working Nodes that the listing lacks.",
		func(g diagnose.GroupStatus) float64 { return float64(g.Missing) }),
	perGroup("motley_group_outdated_machines", "Machines whose type, image or user data is not what the group would use now.",
		func(g diagnose.GroupStatus) float64 { return float64(g.Outdated) }),
	newGauge("motley_group_paused", "1 while a pause stops a group. The direction is `up` or `down`.", func(r Report, emit emitter) {
		for _, g := range r.Groups {
			emit(truth(g.PausedUp != ""), g.ID, "up")
			emit(truth(g.PausedDown != ""), g.ID, "down")
		}
	}, "group", "direction"),

	newGauge("motley_replacements", "Nodes that are being replaced. The step is `waiting`, `adding`, `draining` or `deleting`, "+
		"or `failed` for an hour after a failure.", func(r Report, emit emitter) {
		counts := map[ledger.Step]float64{ledger.Waiting: 0, ledger.Adding: 0, ledger.Draining: 0, ledger.Deleting: 0, ledger.Failed: 0}
		for _, x := range r.Replacements {
			if x.Step.Open() || diagnose.FailedLately(x, r.Time) {
				counts[x.Step]++
			}
		}
		for step, count := range counts {
			emit(count, string(step))
		}
	}, "step"),

	overall("motley_hourly_cost", "What the machines and orders of all groups cost an hour.", func(r Report) float64 { return r.Cost.Hourly }),
	newGauge("motley_max_hourly_cost", "The value of `--max-hourly-cost`. It is there only if that is set.", func(r Report, emit emitter) {
		if r.Cost.Cap != nil {
			emit(*r.Cost.Cap)
		}
	}),
	newGauge("motley_group_hourly_cost", "What a group's machines and orders cost an hour, or 0 if it has never had a price.", func(r Report, emit emitter) {
		for id, hourly := range costsByGroup(r.Cost) {
			emit(hourly, id)
		}
	}, "group"),
	newGauge("motley_group_hourly_price", "What one more machine of a group would cost an hour. It is there only for a group with a price.", func(r Report, emit emitter) {
		for _, g := range r.Cost.Groups {
			if g.Price > 0 {
				emit(g.Price, g.ID)
			}
		}
	}, "group"),
}

// costsByGroup merges a group that is no longer listed with one that has taken its ID, since a repeated series would fail the scrape.
func costsByGroup(c diagnose.Cost) map[string]float64 {
	costs := map[string]float64{}
	for _, g := range c.Groups {
		costs[g.ID] += g.Hourly
	}
	return costs
}

type gauge struct {
	Definition
	collect func(Report, emitter)
}

// emitter takes one series, with a value for each of the gauge's labels.
type emitter func(value float64, labels ...string)

func newGauge(name, help string, collect func(Report, emitter), labels ...string) gauge {
	return gauge{Definition{Name: name, Type: "gauge", Help: help, Labels: labels}, collect}
}

func overall(name, help string, value func(Report) float64) gauge {
	return newGauge(name, help, func(r Report, emit emitter) { emit(value(r)) })
}

func perPlugin(name, help string, value func(Plugin) float64) gauge {
	return newGauge(name, help, func(r Report, emit emitter) {
		for _, p := range r.Plugins {
			if p.State != loader.Off {
				emit(value(p), p.Name)
			}
		}
	}, "plugin")
}

func perGroup(name, help string, value func(diagnose.GroupStatus) float64) gauge {
	return newGauge(name, help, func(r Report, emit emitter) {
		for _, g := range r.Groups {
			emit(value(g), g.ID)
		}
	}, "group")
}

type reportCollector func() Report

// Describe sends nothing, as which series exist depends on the report.
func (reportCollector) Describe(chan<- *prometheus.Desc) {}

func (report reportCollector) Collect(out chan<- prometheus.Metric) {
	r := report()
	for _, g := range gauges {
		desc := prometheus.NewDesc(g.Name, g.Help, g.Labels, nil)
		g.collect(r, func(value float64, labels ...string) {
			// A file's name need not be UTF-8, and must not spoil the other series.
			if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
				out <- metric
			}
		})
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
