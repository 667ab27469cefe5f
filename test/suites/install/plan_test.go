package install_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/hetznersim"
	"github.com/motley/motley/test/sim/liarsim"
	"github.com/motley/motley/test/sim/machines"
)

// reader may read what plan needs, in one namespace, and write nothing.
const reader = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [hcloud], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: node-reader}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-reader}
subjects: [{kind: ServiceAccount, name: reader, namespace: %[1]s}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-status}
data:
  status: |
    nodeGroups:
      - {name: workers, health: {minSize: 4, maxSize: 10, cloudProviderTarget: 3}}
      - {name: forgotten, health: {minSize: 0, maxSize: 3, cloudProviderTarget: 1}}
`

func addNode(t *testing.T, name, providerID string) {
	t.Helper()
	nodes := controlplane.Shared(t).Client.CoreV1().Nodes()
	_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, nodes.Delete(context.Background(), name, metav1.DeleteOptions{})) })
}

func TestPlanShowsARunningClusterWithReadAccessOnly(t *testing.T) {
	c := newInTree(t, install.HetznerK3s, func(s *install.SetUp) {
		s.Pools, s.Flags = []string{"4:10:CX23:FSN1:workers"}, []string{"--namespace=" + s.Namespace}
	})
	joined, stray := c.cloud.AddPoolServer("workers"), c.cloud.AddPoolServer("workers")
	addNode(t, joined.Name, joined.ProviderID())
	addNode(t, "dedicated", "hrobot://7")
	addNode(t, "edge", "k3s://edge")
	c.cluster.Apply(t, c.Namespace, fmt.Sprintf(reader, c.Namespace))
	// This shell's own settings are for another project.
	c.Shell = install.NewShell(t, c.cluster.ServiceAccountKubeconfig(t, c.Namespace, "reader"), "HCLOUD_TOKEN=another", "HCLOUD_SSH_KEY=laptop")

	expectText(t, c.sh("motley plan"),
		`workers +hetzner +4 +2 +10 +ok`,
		joined.Name+` +hcloud://\d+ +hetzner +managed +workers`, `dedicated +hrobot://7 +robot +fixed`, `edge +k3s://edge +- +unmanaged`,
		stray.Name+` +`+stray.ProviderID()+` +workers +running +kept +Motley has no record`,
		`workers: 2 machines, for 0\.\d+ an hour`,
		`workers: POST http://127\.0\.0\.1:\d+/v1/servers\n.*server_type:"cx23".*user_data:<\d+ bytes>`,
		`would keep and report 1 machine without a Node`, `--max-total-unready-percentage=100`, `hcloud_api_`, `workers has \d+Mi of 4096Mi`,
		`size 2 and maximum 10\. The running autoscaler last reported 4, 3 and 10`, `warning +group forgotten: the running autoscaler reports this group`)

	var plan struct {
		Deployment string
		Groups     []struct {
			ID      string
			Outlook struct{ BelowMinimum int }
			ScaleUp struct{ Method string }
		}
	}
	must(t, json.Unmarshal([]byte(c.sh("motley plan -o json --nodes 3:5:cx23:fsn1:workers --deployment cluster-autoscaler")), &plan))
	if got, want := fmt.Sprint(plan), "{"+c.Namespace+"/cluster-autoscaler [{workers {1} {POST}}]}"; got != want {
		t.Errorf("with a flag of its own, the plan is %s, want %s", got, want)
	}
	if creates := c.cloud.Count("POST /servers"); creates != 0 {
		t.Errorf("the cloud got %d creates", creates)
	}

	c.cluster.Kubectl(t, "-n", c.Namespace, "set", "env", "deployment/cluster-autoscaler", "HCLOUD_CLUSTER_CONFIG_FILE=/etc/passwd")
	expectText(t, c.refused("motley plan"), `HCLOUD_CLUSTER_CONFIG_FILE: open /etc/passwd: no such file`, `there is no group`)
	c.cluster.Kubectl(t, "-n", c.Namespace, "patch", "role", "reader", "--type=json", "--patch", `[{"op": "remove", "path": "/rules/2"}]`)
	eventually(t, "the Secret is forbidden", func() bool {
		_, stderr, code := c.Try("motley plan")
		return code == 1 && strings.Contains(stderr, `HCLOUD_TOKEN: secrets "hcloud" is forbidden`)
	})
}

func TestPlanWritesNothingEvenWithEveryRight(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	machines.Install(t, cluster)
	controller := machines.New(t, cluster, machines.ClusterAPI, namespace)
	controller.Add("pool", 2, 5, 9)
	// Serve would put an Event on this one.
	cluster.Apply(t, namespace, `{apiVersion: v1, kind: ConfigMap, metadata: {name: acme, labels: {motley/plugin: acme}}, data: {acme.wasm: "no module"}}`)
	shell := install.NewShell(t, cluster.Kubeconfig)
	state := func() string {
		return cluster.Kubectl(t, "-n", namespace, "get", "configmaps,events,machinedeployments.cluster.x-k8s.io,machines.cluster.x-k8s.io", "-o=json")
	}

	before := state()
	// With --cloud-config the plugin has a connection of its own, as for a management cluster.
	stdout, _, code := shell.Try(fmt.Sprintf("motley plan -n %[1]s --node-group-auto-discovery clusterapi:namespace=%[1]s --cloud-config %[2]s --state-dir state", namespace, cluster.Kubeconfig))
	expectText(t, stdout, `pool: 3 machines`, `pool: PATCH https://.*/machinedeployments/pool/scale.*\n.*replicas:5`, `error +plugin acme`)
	if code != 1 {
		t.Errorf("with a plugin that is rejected, plan exited with %d", code)
	}
	if after := state(); after != before {
		t.Errorf("the cluster was\n%s\nand is\n%s", before, after)
	}
	if _, err := os.Stat(filepath.Join(shell.Dir, "state")); !os.IsNotExist(err) {
		t.Errorf("the folder of the ledger: %v", err)
	}
}

func TestPlanNeedsNoCluster(t *testing.T) {
	cloud := hetznersim.New(hetznersim.Options{Token: install.HetznerToken})
	api := httptest.NewServer(cloud)
	t.Cleanup(api.Close)
	var env []string
	pools := []string{"2:9:cx23:fsn1:a", "2:9:cx23:fsn1:b", "0:1:cx22:fsn1:retired"}
	for _, v := range install.HetznerEnv(t, api.URL+"/v1", pools...) {
		env = append(env, v.Name+"="+v.Value)
	}
	shell := install.NewShell(t, os.DevNull, env...)
	// The cap has room for three of the four machines, at 0.0048 each.
	stdout, _, code := shell.Try("motley plan --listen 127.0.0.1:0 --cluster-name demo --max-hourly-cost 0.015 --nodes " + strings.Join(pools, " --nodes "))
	expectText(t, stdout, `There is no cluster to read`, `motley/cluster:"demo"`, `retired +hetzner +0 +0 +1 +cannot grow`, `a: 2 machines, .*\nb: 1 machine,`)
	if code != 1 || strings.Contains(stdout, "no group can grow") {
		t.Errorf("with one group unable to grow, plan exited with %d", code)
	}
}

func TestPlanWithAStateFolderLeavesKubectlsClusterAlone(t *testing.T) {
	api := httptest.NewServer(&liarsim.Cloud{})
	t.Cleanup(api.Close)
	away := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(away.Close)
	shell := install.NewShell(t, "kubeconfig")
	for name, content := range map[string][]byte{
		"kubeconfig": fmt.Appendf(nil, "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", away.URL),
		"liar.yaml":  liarsim.Revision{MinSize: 2, MaxSize: 5}.Manifest(api.URL), "liar.wasm": modules.Build(t, "test/harness/fixtures/liar"),
	} {
		must(t, os.WriteFile(filepath.Join(shell.Dir, name), content, 0o600))
	}
	shell.Run("mkdir state plugins && mv liar.* plugins && motley pause --up --reason audit --state-dir state --timeout 0")
	expectText(t, shell.Run("motley plan --plugins plugins --state-dir state"), `liar/workers +liar +2 +0 +5 +scale-up of all groups is paused: audit`, `MINIMUMS\nNothing`)
	_, stderr, _ := shell.Try("motley plan --plugins plugins")
	expectText(t, stderr, `kubectl's current context.*KUBECONFIG=/dev/null`)
}

func TestPlanWithholdsAndReportsAListingThatWrites(t *testing.T) {
	var reads, writes atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			reads.Add(1)
		} else {
			writes.Add(1)
		}
	}))
	t.Cleanup(api.Close)
	shell := install.NewShell(t, os.DevNull)
	manifest := fmt.Sprintf("config: {flaw: deletes when listing}\nhttp: [{name: api, url: %q, methods: [GET, POST, DELETE]}]", api.URL)
	must(t, os.WriteFile(filepath.Join(shell.Dir, "flawed.yaml"), []byte(manifest), 0o600))
	must(t, os.WriteFile(filepath.Join(shell.Dir, "flawed.wasm"), modules.Build(t, "test/harness/fixtures/flawed"), 0o600))

	stdout, _, code := shell.Try("motley plan --plugins .")
	expectText(t, stdout, `flawed/small: POST `, `error +plugin flawed: its listing tried DELETE \S+/machines, which was not sent`)
	if code != 1 || reads.Load() == 0 || writes.Load() > 0 {
		t.Errorf("plan exited with %d, and the cloud got %d reads and %d writes", code, reads.Load(), writes.Load())
	}
}
