package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/hetznersim"
)

// situation is a state that Motley's replicas can be in, and the alerts that it must lead to.
type situation struct {
	name     string
	replicas []scrape
	// alerts have no Motley before their names.
	alerts []string
	// after is how long the alerts may take, if that is over half an hour.
	after time.Duration
}

func TestMonitoring(t *testing.T) {
	t.Parallel()
	all := slices.Concat(situationsAtStart(t), situationsAtWork(t))
	t.Run("alerts fire when they should, and only then", func(t *testing.T) { testAlerts(t, all) })
	t.Run("every query of the dashboard has an answer", func(t *testing.T) { testDashboard(t, all) })
}

func newMonitoredRig(t *testing.T) *hetznerRig {
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:a", "0:3:cx33:fsn1:b")
	r.options.Server.StateDir = t.TempDir()
	return r
}

// scrape fails the test unless the metrics have these lines.
func (r *hetznerRig) scrape(lines ...string) []scrape {
	r.tb.Helper()
	s := scrape{r.Get("/metrics"), r.Clock.Now()}
	for _, line := range lines {
		if !strings.Contains(s.text, "\n"+line+"\n") {
			r.tb.Errorf("the metrics lack %s; status: %+v", line, r.Report())
		}
	}
	return []scrape{s}
}

func cannotGrow(group, reason string) string {
	return fmt.Sprintf("motley_group_cannot_grow{group=%q,reason=%q} 1", group, reason)
}

func situationsAtStart(t *testing.T) (all []situation) {
	r := newMonitoredRig(t)
	r.options.Env["HCLOUD_CLUSTER_CONFIG_FILE"] = filepath.Join(t.TempDir(), "missing")
	all = append(all, situation{
		name: "the cluster config's volume is not mounted", replicas: r.start().scrape(),
		alerts: []string{"NoGroups", "PluginDown", "RevisionRejected", "StatusHasErrors"},
	})

	r = newMonitoredRig(t)
	r.options.Env["HCLOUD_NETWORK"] = "missing"
	r.Host = hosttest.Start(t, r.options)
	all = append(all, situation{name: "no autoscaler calls", replicas: r.scrape(), alerts: []string{"NotCalled"}})
	r.Loop()
	r.Loop()
	all = append(all, situation{
		name: "the network does not exist", replicas: r.scrape(cannotGrow("a", "misconfigured"), cannotGrow("b", "misconfigured")),
		alerts: []string{"NoGroupCanGrow", "GroupCannotGrow", "StatusHasErrors"},
	})

	r = newMonitoredRig(t)
	r.options.Server.MaxHourlyCost = new(0.0001)
	r.start().Loop()
	return append(all, situation{name: "the cap is reached", replicas: r.scrape(cannotGrow("a", "cost")), alerts: []string{"CostCapReached"}})
}

func situationsAtWork(t *testing.T) (all []situation) {
	r := newMonitoredRig(t)
	r.Host = hosttest.Start(t, r.options)
	standby := r.scrape()
	r.Loop()
	r.increase("b", 3)
	r.Loop()
	if err := r.CA.Increase(t.Context(), "b", 1); err == nil {
		t.Error("a full group has grown")
	}
	r.Loop(r.nodes()...)
	all = append(all, situation{
		name:     "all is well, with a full group and a standby",
		replicas: append(r.scrape(`motley_group_cannot_grow{group="b",reason=""} 0`), standby...),
	})
	all = append(all, situationsFromEditedReports(r)...)

	pauses := requests.PausesInFolder(r.options.Server.StateDir)
	must(t, requests.Pause(t.Context(), pauses, guard.Pause{Up: true, Down: true, Since: r.Clock.Now()}))
	r.Loop(r.nodes()...)
	all = append(all, situation{name: "a pause is new", replicas: r.scrape(cannotGrow("a", "paused"))})
	all = append(all, situation{name: "a pause is forgotten", replicas: r.scrape(), alerts: []string{"PausedForLong"}, after: 5 * time.Hour})
	_, _, err := requests.Resume(t.Context(), pauses, r.Clock.Now(), "", true, true)
	must(t, err)
	r.Loop(r.nodes()...)

	r.cloud.SetSoldOut("cx23", "fsn1", true)
	r.increase("a", 1)
	r.Loop(r.nodes()...)
	all = append(all, situation{name: "one type is sold out", replicas: r.scrape(cannotGrow("a", "sold-out")), alerts: []string{"GroupCannotGrow", "StatusHasErrors"}})

	r.cloud.SetToken("a new one")
	r.LoopUntil("frozen groups", 50, func(autoscaler.View) bool { return r.Report().Groups[0].Frozen != "" }, r.nodes()...)
	return append(all, situation{
		name: "the token is revoked", replicas: r.scrape(cannotGrow("b", "frozen")),
		alerts: []string{"NoGroupCanGrow", "GroupFrozen", "PluginDown", "StatusHasErrors"},
	})
}

// situationsFromEditedReports covers states that other tests bring about, and that would take long here.
func situationsFromEditedReports(rig *hetznerRig) (all []situation) {
	for _, c := range []struct {
		alert string
		after time.Duration
		edit  func(r *status.Report)
	}{
		{"StatusHasErrors", 0, func(r *status.Report) { r.Problems = []diagnose.Problem{{Severity: diagnose.Error}} }},
		{"MachinesKept", 0, func(r *status.Report) { r.Groups[0].Kept = 1 }},
		{"MachinesMissing", 0, func(r *status.Report) { r.Groups[0].Missing = 1 }},
		{"MachinesOutdated", 25 * time.Hour, func(r *status.Report) { r.Groups[0].Outdated = 1 }},
		{"ReplacementFailed", 0, func(r *status.Report) { r.Replacements = []replacer.Status{{Step: ledger.Failed, Since: r.Time}} }},
		{"LedgerDown", 0, func(r *status.Report) { r.LedgerOK = false }},
		{"NodesQuarantined", 0, func(r *status.Report) { r.Nodes[diagnose.Quarantined] = 1 }},
		{"CertificateExpiring", 0, func(r *status.Report) { r.CertificateExpiry = r.Time.AddDate(0, 0, 13) }},
		{"NotCalled", 0, func(r *status.Report) { r.LastRefresh = r.Time.Add(-time.Hour) }},
	} {
		report, reply := rig.Report(), httptest.NewRecorder()
		c.edit(&report)
		status.NewMetrics().Handler(func() status.Report { return report }).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		all = append(all, situation{name: c.alert, replicas: []scrape{{reply.Body.String(), report.Time}}, alerts: []string{c.alert}, after: c.after})
	}
	return append(all, situation{name: "Motley is stopped", alerts: []string{"NotCalled"}})
}

func (s situation) series(t *testing.T, length time.Duration) (all []series) {
	for i, replica := range s.replicas {
		all = append(all, replica.lasting(t, fmt.Sprint(s.name, i), length)...)
	}
	return all
}

func chartFile(t *testing.T, name string, decode func([]byte) error) string {
	path := filepath.Join(modules.Root(), "deploy", "chart", name)
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, decode(data))
	return path
}

func testAlerts(t *testing.T, all []situation) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations struct{ Summary, Description string }
			}
		}
	}
	path := chartFile(t, "alerts.yaml", func(data []byte) error { return yaml.Unmarshal(data, &file) })
	guide, err := os.ReadFile(filepath.Join(modules.Root(), "docs", "guides", "monitoring.md"))
	must(t, err)
	var lacksLabel []string
	for _, rule := range file.Groups[0].Rules {
		fires := slices.ContainsFunc(all, func(s situation) bool { return slices.Contains(s.alerts, strings.TrimPrefix(rule.Alert, "Motley")) })
		if documented := strings.Contains(string(guide), "`"+rule.Alert+"`"); rule.Alert != "" && (!fires || !documented) {
			t.Errorf("%s fires in a test: %t, and is in the guide: %t", rule.Alert, fires, documented)
		}
		for _, label := range regexp.MustCompile(`\$labels\.(\w+)`).FindAllStringSubmatch(fmt.Sprint(rule.Annotations), -1) {
			lacksLabel = append(lacksLabel, fmt.Sprintf(`ALERTS{alertname=%q,%s=""}`, rule.Alert, label[1]))
		}
	}

	var cases []ruleTest
	for _, s := range all {
		after := cmp.Or(s.after, 28*time.Minute)
		firing := queryTest{Expr: `group by (alertname) (ALERTS{alertstate="firing"})`, At: after.String()}
		for _, alert := range s.alerts {
			firing.Want = append(firing.Want, sample{Labels: fmt.Sprintf(`{alertname="Motley%s"}`, alert), Value: 1})
		}
		cases = append(cases, ruleTest{Name: s.name, Series: s.series(t, after), Queries: []queryTest{
			firing,
			{Expr: strings.Join(lacksLabel, " or "), At: after.String()},
			// A rollout or a short outage must wake nobody.
			{Expr: `ALERTS{alertstate="firing",alertname!="MotleyCertificateExpiring"}`, At: scrapeEvery.String()},
		}})
	}
	promtool(t, cases, path)
}

// testDashboard scrapes all situations side by side, so that each panel has something to show.
func testDashboard(t *testing.T, all []situation) {
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
		Templating struct {
			List []struct{ Query string }
		}
	}
	chartFile(t, "dashboard.json", func(data []byte) error { return json.Unmarshal(data, &dashboard) })
	const length = 3 * scrapeEvery
	test := ruleTest{Name: "dashboard"}
	for _, s := range all {
		test.Series = append(test.Series, s.series(t, length)...)
	}
	// expect wants an answer, in which some series has all of the labels.
	expect := func(expr string, labels ...string) {
		expr = strings.NewReplacer("$job", "motley", "$__rate_interval", length.String()).Replace(expr)
		for _, label := range labels {
			expr = fmt.Sprintf("(%s) unless on (%s) vector(0)", expr, label)
		}
		test.Queries = append(test.Queries, queryTest{Expr: "group(" + expr + ")", At: length.String(), Want: []sample{{Labels: "{}", Value: 1}}})
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			var legend []string
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				legend = append(legend, label[1])
			}
			expect(target.Expr, legend...)
			// An `or` could hide a metric that does not exist.
			for _, selector := range regexp.MustCompile(`motley_\w+({.*?})?`).FindAllString(target.Expr, -1) {
				expect(selector)
			}
		}
	}
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(variable.Query); match != nil {
			expect(match[1], match[2])
		}
	}
	if len(test.Queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	promtool(t, []ruleTest{test})
}
