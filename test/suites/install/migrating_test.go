//go:build e2e

// These are too slow for `make test`. `make e2e` picks them by the start of their names.

package install_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/awssim"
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

func TestMigratingAWSWithLiteralKeys(t *testing.T) {
	cloud := awssim.New("eu-central-1", time.Now)
	cloud.AddGroup(awssim.Group{Name: "burst", Max: 5})
	api := httptest.NewServer(cloud)
	t.Cleanup(api.Close)
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, strings.Replace(read(t, "testdata/autoscaler.yaml"), "hetzner, --nodes=0:10:cpx32:fsn1:workers]", fmt.Sprintf(`aws]
          args: [--nodes, "2:5:burst"]
          env:
            - {name: AWS_REGION, value: eu-central-1}
            - {name: AWS_ENDPOINT_URL, value: %q}
            - {name: AWS_ACCESS_KEY_ID, value: %q}
            - {name: AWS_SECRET_ACCESS_KEY, value: %q}`, api.URL, awssim.AccessKeyID, awssim.SecretAccessKey), 1))
	shell := install.NewShell(t, cluster.Kubeconfig, "AWS_SESSION_TOKEN=of-other-keys")

	output := shell.Run("motley plan -n " + namespace)
	expectText(t, output, `burst: 2 machines`, `Action=SetDesiredCapacity.*DesiredCapacity=2`, `ec2:DescribeInstanceTypes`)
	if desired := cloud.Desired("burst"); desired != 0 {
		t.Errorf("the plan left a desired capacity of %d", desired)
	}
	output += shell.Run("motley migrate -n " + namespace + " --image " + motleyImage + " > migrate.sh && sh migrate.sh && cat migrate.sh")
	if strings.Contains(output, awssim.SecretAccessKey) || strings.Contains(output, awssim.AccessKeyID) {
		t.Error("a key was printed")
	}
	pod := install.NewPod(t, cluster, namespace, "cluster-autoscaler")
	pod.StartMotley("--cache-dir=" + modules.CacheDir())
	view, err := autoscaler.Connect(t, providerAddress(t, pod)).Loop(t.Context())
	if _, listed := view.Groups["burst"]; err != nil || !listed {
		t.Errorf("the sidecar has the groups %v: %v", view.Groups, err)
	}
}
