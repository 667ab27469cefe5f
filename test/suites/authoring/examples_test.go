package authoring

import (
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/hetznersim"
)

const hetznerAPI = "https://api.hetzner.cloud/v1"

func TestAVendorsWholeClientTakesSeveralConfigMaps(t *testing.T) {
	t.Parallel()
	s, cluster := newShell(t), controlplane.Shared(t)
	s.run("motley", "plugin", "build", inCheckout("examples/hcloud")).
		has(`splits it into \d parts`, `\d{4} KiB  github.com/hetznercloud/hcloud-go/v2/hcloud\n`, `\d{4} KiB  \S+/sdk/sdkhttp\n`)

	const token = "a-simulated-token"
	cloud := hetznersim.New(hetznersim.Options{Token: token})
	server := cloud.AddServer(hetznersim.Server{Labels: map[string]string{"example.com/cluster": "test", "example.com/group": "workers"}})
	api, namespace := serve(t, cloud)+"/v1", cluster.Namespace(t)
	s.write("plugin.yaml", strings.ReplaceAll(s.read(inCheckout("examples/hcloud/plugin.yaml")), hetznerAPI, api))
	cluster.Kubectl(t, "-n", namespace, "create", "secret", "generic", "hcloud", "--from-literal=token="+token)
	cluster.Kubectl(t, "-n", namespace, "annotate", "secret", "hcloud", "motley/plugins=hcloud", "motley/urls="+api)

	motley := s.watch(namespace, "--allow-url", api, "--cluster-name", "test")
	s.run("motley", "plugin", "push", "hcloud.wasm.zst", "-n", namespace, "--timeout", "10m").has(`in [3-9] ConfigMap`, "hcloud is accepted")
	view := loop(t, motley.GRPC, autoscaler.Node{Name: server.Name, ProviderID: server.ProviderID()})
	if group := view.Groups["hcloud/workers"]; group.Target != 1 || view.Nodes[server.Name].ID != "hcloud/workers" {
		t.Errorf("Cluster Autoscaler hears %+v", view)
	}

	// The host has left the compiled code in the cache.
	s.run("motley", check("hcloud.wasm.zst", "-n", namespace, "--cluster-name", "test", "--rehearse", "workers")...).has("ok +outage", "ok +scaling +deleted")
	if left := cloud.Servers(); len(left) != 1 || left[0].ID != server.ID {
		t.Errorf("the rehearsal left %+v", left)
	}
}

func TestHybridCluster(t *testing.T) {
	t.Parallel()
	s, cluster := newShell(t), controlplane.Shared(t)
	cloud := hetznersim.New(hetznersim.Options{Token: "replace-with-a-read-and-write-token"})
	worker, control := cloud.AddPoolServer("workers"), cloud.AddServer(hetznersim.Server{})
	api, namespace := serve(t, cloud)+"/v1", cluster.Namespace(t)
	simulated := func(file string) string {
		return strings.ReplaceAll(s.read(inCheckout("examples/hybrid/"+file)), hetznerAPI, api)
	}
	s.write("values.yaml", simulated("values.yaml"))
	cluster.Apply(t, namespace, simulated("secret.yaml"))
	cluster.Apply(t, namespace, controlplane.Output(t, s.command(controlplane.Tool(t, "helm"),
		"template", namespace, inCheckout("deploy/chart"), "-n", namespace, "--values", "values.yaml", "--kube-version", "1.36.0")))
	motley := install.NewPod(t, cluster, namespace, namespace).StartMotley("--cache-dir", modules.CacheDir())
	s.run("motley", "plugin", "push", s.module("examples/onprem"), "--manifest", inCheckout("examples/onprem/plugin.yaml"), "-n", namespace, "--kubeconfig", cluster.Kubeconfig)

	nodes := []autoscaler.Node{
		{Name: worker.Name, ProviderID: worker.ProviderID()},
		{Name: control.Name, ProviderID: control.ProviderID()},
		{Name: "basement", Labels: map[string]string{"topology.kubernetes.io/zone": "basement"}},
		{Name: "dedicated", ProviderID: "hrobot://7"},
	}
	view := loop(t, motley.GRPC, nodes...)
	// The last node has robot compiled, which can outlast a loop.
	for strings.Contains(motley.Routes()["dedicated"].Reason, "not been asked") {
		view = loop(t, motley.GRPC, nodes...)
	}
	if view.Groups["workers"].Max != 10 || view.Groups["batch"].Max != 20 {
		t.Errorf("Cluster Autoscaler hears %+v\n%+v", view.Groups, motley.Status().Problems)
	}
	routes := motley.Routes()
	for node, want := range map[string]string{worker.Name: "hetzner managed", control.Name: "hetzner fixed", "dedicated": "robot fixed", "basement": "onprem fixed"} {
		if route := routes[node]; route.Plugin+" "+route.State != want {
			t.Errorf("%s: got %+v, want %s", node, route, want)
		}
	}
}
