package integration

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/sim/hetznersim"
)

// generated is what a tool that sets up Hetzner clusters gives Cluster Autoscaler, for the pool demo-burst.
type generated struct {
	spec, clusterConfig string
	inVariable          bool
	env                 map[string]string
}

func generators(cloud *hetznersim.Cloud) map[string]generated {
	network, firewall, key := fmt.Sprint(cloud.AddNetwork("demo")), fmt.Sprint(cloud.AddFirewall("demo")), fmt.Sprint(cloud.AddSSHKey("demo"))
	snapshot := fmt.Sprint(cloud.AddImage(hetznersim.Image{Labels: map[string]string{"os": "talos", "cluster": "demo"}}))
	config := func(images, pool string) string {
		return `{"imagesForArch": {` + images + `}, "nodeConfigs": {"demo-burst": {` + pool + `}}}`
	}
	return map[string]generated{
		"hetzner-k3s": {
			spec:          "0:3:CPX32:FSN1:demo-burst",
			clusterConfig: config(`"arm64": "ubuntu-24.04", "amd64": "ubuntu-24.04"`, `"cloudInit": "#cloud-config\n", "labels": {}, "taints": []`),
			env:           map[string]string{"HCLOUD_NETWORK": "demo", "HCLOUD_FIREWALL": "demo", "HCLOUD_SSH_KEY": "demo", "HCLOUD_PUBLIC_IPV4": "true", "HCLOUD_PUBLIC_IPV6": "true"},
		},
		"kube-hetzner": {
			spec:          "0:3:cpx32:fsn1:demo-burst",
			clusterConfig: config(`"amd64": "`+snapshot+`"`, `"cloudInit": "H4sIAAAAAAAAA8vKz8wDAF3u1q0EAAAA", "labels": {}, "serverLabels": {}, "taints": []`),
			env: map[string]string{
				"HCLOUD_CLOUD_INIT": "", "HCLOUD_IMAGE": snapshot, "HCLOUD_SERVER_CREATION_TIMEOUT": "15",
				"HCLOUD_NETWORK": network, "HCLOUD_FIREWALL": firewall, "HCLOUD_SSH_KEY": key,
			},
		},
		"hcloud-k8s": {
			spec: "0:3:cpx32:fsn1:demo-burst",
			clusterConfig: config(`"arm64": "os=talos,cluster=demo", "amd64": "os=talos,cluster=demo"`,
				`"cloudInit": "version: v1alpha1\n", "labels": {"nodepool": "burst"}, "taints": [{"key": "burst", "value": "", "effect": "NoSchedule"}]`),
			env: map[string]string{"HCLOUD_SERVER_CREATION_TIMEOUT": "10", "HCLOUD_NETWORK": network, "HCLOUD_FIREWALL": firewall, "HCLOUD_SSH_KEY": key},
		},
		"the official chart": {
			spec: "0:3:cpx32:fsn1:demo-burst", inVariable: true,
			clusterConfig: config(`"amd64": "`+snapshot+`", "arm64": null`, `"cloudInit": "version: v1alpha1\n", "labels": null, "taints": null`),
			env:           map[string]string{"HCLOUD_NETWORK": network},
		},
	}
}

func (r *hetznerRig) setUpLike(g generated) {
	r.options.Server.Nodes = []string{g.spec}
	delete(r.options.Env, "HCLOUD_CLOUD_INIT")
	delete(r.options.Env, "HCLOUD_IMAGE")
	maps.Copy(r.options.Env, g.env)
	if g.inVariable {
		r.options.Env["HCLOUD_CLUSTER_CONFIG"] = base64.StdEncoding.EncodeToString([]byte(g.clusterConfig))
		return
	}
	file := filepath.Join(r.tb.TempDir(), "config.json")
	must(r.tb, os.WriteFile(file, []byte(g.clusterConfig), 0o600))
	r.options.Env["HCLOUD_CLUSTER_CONFIG_FILE"] = file
}

// The cluster has three control planes and two fixed workers. Its pool's one Node is so new that no CSI driver has labelled it.
func TestAClusterFromAGeneratorHasNoProblems(t *testing.T) {
	cluster := controlplane.Shared(t) // The test is not parallel, so that no other sees its Nodes.
	registry := cluster.Client.CoreV1().Nodes()
	for _, name := range []string{"hetzner-k3s", "kube-hetzner", "hcloud-k8s", "the official chart"} {
		t.Run(name, func(t *testing.T) {
			r := newHetznerRig(t, hetznersim.Options{})
			r.setUpLike(generators(r.cloud)[name])
			r.options.Server.Cluster, r.options.Server.Namespace = cluster.Config, cluster.Namespace(t)
			member := hetznerRigNode(r.start().newest("demo-burst"))
			member.Labels = map[string]string{
				corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelInstanceTypeStable: "cpx32", corev1.LabelInstanceType: "cpx32",
				corev1.LabelTopologyRegion: "fsn1", "instance.hetzner.cloud/provided-by": "cloud", "nodepool": "burst",
			}
			nodes := []autoscaler.Node{member}
			for i := range 5 {
				nodes = append(nodes, autoscaler.Node{Name: fmt.Sprint("fixed-", i), ProviderID: fmt.Sprint("hcloud://", 900+i)})
			}
			defer func() { must(t, registry.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})) }()
			for _, n := range nodes {
				_, err := registry.Create(t.Context(), &corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}, Spec: corev1.NodeSpec{ProviderID: n.ProviderID},
					Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
				}, metav1.CreateOptions{})
				must(t, err)
			}
			r.Host = r.Restart() // It starts with every Node known, as after a migration.
			r.Loop(nodes...)
			r.Loop(nodes...)
			if report := r.Report(); len(report.Problems) > 0 || report.Check() != nil || r.Routes()[member.Name].Group != "demo-burst" {
				t.Errorf("the routes are %+v, and the problems:\n%s", r.Routes(), status.ProblemLines(report.Problems))
			}

			r.Clock.SetTime(time.Now().Add(3 * time.Minute))
			r.Loop(nodes...)
			r.WantProblem("promises csi.hetzner.cloud/location=fsn1, which")
		})
	}
}

func TestASettingThatLosesToAnotherIsInStatus(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:a")
	r.setNodeConfigs(`"a": {"cloudInit": "join", "maxSize": 10}`)
	r.options.Env["HCLOUD_CLUSTER_CONFIG_FILE"] = filepath.Join(t.TempDir(), "never read")
	r.options.Files = map[string][]byte{"acme.yaml": []byte("overrides: {b: {maxSize: 2}}"), "acme.wasm": scalingAcme(`{"name":"b","maxSize":5}`)}
	r.start().WantProblem("warning", "nodeConfigs.a.maxSize is ignored: maxSize in --nodes")
	r.WantProblem("warning", "HCLOUD_CLUSTER_CONFIG_FILE is ignored: HCLOUD_CLUSTER_CONFIG is set too")
	r.WantProblem("notice", "gives it 0 to 5 machines", "make that 0 to 2")
}
