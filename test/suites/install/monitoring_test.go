package install_test

import (
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
)

// Both files are full of braces, which Helm must leave alone. host/integration tests what they say.
func TestChartCarriesTheAlertsAndTheDashboardUnchanged(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	release(t, namespace, "monitoring: {dashboard: true, labels: {team: a}}")
	found, err := cluster.Client.CoreV1().ConfigMaps(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "grafana_dashboard=1,team=a"})
	must(t, err)
	if len(found.Items) != 1 || found.Items[0].Data["motley.json"] != read(t, modules.Root(), "deploy/chart/dashboard.json") {
		t.Errorf("%d ConfigMaps have Grafana's label, or the dashboard in it has changed", len(found.Items))
	}

	var rule struct{ Spec any }
	var file any
	rendered := controlplane.Output(t, install.Template(t, "motley", "--set", "monitoring.alerts=true", "--show-only", "templates/monitoring.yaml"))
	must(t, yaml.Unmarshal([]byte(rendered), &rule))
	must(t, yaml.Unmarshal([]byte(read(t, modules.Root(), "deploy/chart/alerts.yaml")), &file))
	if !reflect.DeepEqual(rule.Spec, file) {
		t.Errorf("the PrometheusRule differs from alerts.yaml:\n%s", rendered)
	}
}
