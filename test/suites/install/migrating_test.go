//go:build e2e

// These are too slow for `make test`. `make e2e` picks them by the start of their names.

package install_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/install"
)

func TestMigratingThroughTheOfficialChartsValuesAndBack(t *testing.T) {
	c := newInTree(t, install.OfficialChart)
	before := c.template()
	c.sh("motley migrate NS --to official-chart --image " + motleyImage + " > motley-values.yaml")
	values := read(t, c.Dir, "motley-values.yaml")
	c.expectNoSecret(values)
	c.generate(filepath.Join(c.Dir, "motley-values.yaml"))
	c.expectToScale(c.Deployment(), c.Container(), "workers")

	expectText(t, c.refused("motley migrate NS --undo"), "from its chart's values")
	expectText(t, c.sh("motley migrate NS --to official-chart"), "enforce-node-group-min-size", "name: motley-cache")
	c.generate()
	if diff := cmp.Diff(before, c.template(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("without the values (-before +after):\n%s", diff)
	}
}

func TestMigratingFromThePatchToTheChartAndBack(t *testing.T) {
	c := newInTree(t, install.HetznerK3s)
	// The token becomes a literal, with characters that a shell or YAML could take for their own.
	const token = `it's"a"\$token#1:{x}`
	c.cloud.SetToken(token)
	d, err := c.cluster.Client.AppsV1().Deployments(c.Namespace).Get(t.Context(), c.Deployment(), metav1.GetOptions{})
	must(t, err)
	d.Spec.Template.Spec.Containers[0].Env[0] = corev1.EnvVar{Name: "HCLOUD_TOKEN", Value: token}
	_, err = c.cluster.Client.AppsV1().Deployments(c.Namespace).Update(t.Context(), d, metav1.UpdateOptions{})
	must(t, err)
	c.sh("motley migrate NS --image " + motleyImage + " | sh")
	c.sh(`kubectl NS patch configmap motley-state --patch '{"data": {"kept": "yes"}}'`)
	replicas := func() string {
		return c.sh("kubectl NS get deployment cluster-autoscaler -o jsonpath={.spec.replicas}")
	}

	if _, _, code := c.Try("motley migrate -n " + c.Namespace + " --to chart --chart ./none | sh"); code == 0 || replicas() != "1" {
		t.Fatal("a chart that cannot be installed cost the running autoscaler")
	}
	c.sh("motley migrate NS --to chart > migrate.sh")
	script := read(t, c.Dir, "migrate.sh")
	if output := c.sh("sh migrate.sh"); strings.Contains(script+output, "token#1") {
		t.Error("the token was printed")
	}
	if replicas() != "0" {
		t.Error("two autoscalers run")
	}
	c.expectToScale("motley", "cluster-autoscaler", "workers")

	c.sh(suggested(t, script, "helm uninstall"))
	if replicas() != "1" || c.sh("kubectl NS get configmap motley-state -o jsonpath={.data.kept}") != "yes" {
		t.Error("the way back did not bring the old Deployment back with its ledger")
	}
}

func TestMigratingPastAMissingFirewallNeedsItUnset(t *testing.T) {
	c := newInTree(t, install.HetznerK3s, func(s *install.SetUp) { s.Firewall = "never-made" })
	expectText(t, c.refused("motley plan NS"), `error +no group can grow`, `"never-made" does not exist`, `give plan and migrate --unset-env HCLOUD_FIREWALL\.`)
	c.sh("motley plan NS --unset-env HCLOUD_FIREWALL")
	c.sh("motley migrate NS --unset-env HCLOUD_FIREWALL --image " + motleyImage + " | sh")
	if server := c.expectToScale(c.Deployment(), c.Container(), "workers"); len(server.Firewalls) != 0 {
		t.Errorf("the server has the firewalls %v", server.Firewalls)
	}
	// From now on plan goes by the sidecar, and by its ledger.
	expectText(t, c.sh("motley plan NS"), `workers +hetzner +0 +1 +10 +ok`, `workers +\w+ +deleted +the ledger shows`)
	if left, err := os.ReadDir(c.TempDir); err != nil || len(left) > 0 {
		t.Errorf("plan left %v behind: %v", left, err)
	}
}
