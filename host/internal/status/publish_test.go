package status

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/test/harness/controlplane"
)

func TestMain(m *testing.M) {
	defer controlplane.StopShared()
	m.Run()
}

func TestAWordyPluginCannotSilenceTheReport(t *testing.T) {
	wordy := strings.Repeat("x", 2000)
	encoded, err := Report{
		Plugins:  []Plugin{{}},
		Groups:   slices.Repeat([]diagnose.GroupStatus{{Frozen: wordy}}, backend.MaxGroups),
		Problems: append([]diagnose.Problem{{Cause: "the gravest"}}, slices.Repeat([]diagnose.Problem{{Cause: wordy}}, 100)...),
	}.fitted()
	var got Report
	if err != nil || len(encoded) > pack.ConfigMapSize || json.Unmarshal(encoded, &got) != nil {
		t.Fatalf("%d bytes, %v", len(encoded), err)
	}
	if len(got.Plugins) != 1 || got.Problems[0].Cause != "the gravest" || !strings.Contains(got.Problems[len(got.Problems)-1].Cause, "cut short") {
		t.Errorf("%d plugins and %d problems are left", len(got.Plugins), len(got.Problems))
	}
}

func TestTheConfigMapIsWrittenOnAChangeOrAHeartbeat(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	publisher := Publisher{ConfigMaps: cluster.Client.CoreV1().ConfigMaps(namespace), Namespace: namespace}
	report, route := Report{Active: true, Time: time.Unix(0, 0)}, diagnose.Route{Name: "n"}
	for _, step := range []struct {
		what    string
		change  func()
		written bool
	}{
		{"the start", func() {}, true},
		{"another loop", func() { report.LastRefresh = report.Time }, false},
		{"a new reason", func() { route.Reason = "pinned" }, true},
		{"a new problem", func() { report.Problems = []diagnose.Problem{{Cause: "sold out"}} }, true},
		{"nothing", func() {}, false},
		{"a heartbeat", func() { report.Time = report.Time.Add(heartbeat) }, true},
	} {
		report.Time = report.Time.Add(time.Second)
		step.change()
		if err := publisher.Publish(t.Context(), report, []diagnose.Route{route}); err != nil {
			t.Fatal(err)
		}
		routes, published, err := FetchRoutes(t.Context(), publisher.ConfigMaps)
		if err != nil || !slices.Equal(routes, []diagnose.Route{route}) || published.Time.Equal(report.Time) != step.written {
			t.Errorf("after %s the ConfigMap has %+v of %v, and it is %v (%v)", step.what, routes, published.Time, report.Time, err)
		}
	}
}

func TestOnlyTheAuthorOfTheReportMarksItStopped(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	configMaps, now, routes := cluster.Client.CoreV1().ConfigMaps(namespace), time.Unix(1000, 0), []diagnose.Route{{Name: "n"}}
	var old, standby, next Publisher
	// The last is a namesake of the first, as pods on the host's network are.
	names := map[*Publisher]string{&old: "a", &standby: "b", &next: "a"}
	for p := range names {
		*p = Publisher{ConfigMaps: configMaps, Namespace: namespace}
	}
	publish := func(p *Publisher, called time.Time) error {
		return p.Publish(t.Context(), Report{Replica: names[p], Time: now, Ready: true, Active: !called.IsZero(), LastRefresh: called}, routes)
	}
	stop := func(p *Publisher) error { return p.Stop(t.Context(), names[p], now) }
	hungAt := now
	for _, step := range []struct {
		what string
		do   func() error
		want string
	}{
		{"the first report", func() error { return publish(&old, hungAt) }, "a active, last called 15s ago"},
		{"a standby's report", func() error { return publish(&standby, time.Time{}) }, "a active, last called 15s ago"},
		{"a standby's stop", func() error { return stop(&standby) }, "a active, last called 15s ago"},
		{"a takeover", func() error { return publish(&next, now) }, "a active, last called 0s ago"},
		{"a report from the pod whose autoscaler hangs", func() error { return publish(&old, hungAt) }, "a active, last called 0s ago"},
		{"that pod's stop", func() error { return stop(&old) }, "a active, last called 0s ago"},
		{"the active replica's stop", func() error { return stop(&next) }, "a stopped 0s ago"},
		{"a standby's report after that", func() error { return publish(&standby, time.Time{}) }, "b standing by"},
	} {
		now = now.Add(heartbeat)
		if err := step.do(); err != nil {
			t.Fatal(err)
		}
		gotRoutes, r, err := FetchRoutes(t.Context(), configMaps)
		if got := r.Replica + " " + r.headline(r.Time); err != nil || got != step.want || !slices.Equal(gotRoutes, routes) {
			t.Errorf("after %s the report says %q with the routes %v (%v), want %q", step.what, got, gotRoutes, err, step.want)
		}
	}
}
