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
	cluster := controlplane.Start(t)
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
