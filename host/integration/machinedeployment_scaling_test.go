package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/sim/machines"
)

// machinePool is a host with one MachineDeployment of two Machines, in a namespace of its own.
type machinePool struct {
	*hosttest.Host
	controller *machines.Controller
	id         string
}

func startMachinePool(t *testing.T, cluster *controlplane.Cluster, api machines.API, discover bool) machinePool {
	namespace := cluster.Namespace(t)
	controller := machines.New(t, cluster, api, namespace)
	controller.Add("pool", 2, 0, 9)
	opts := hosttest.Options{Bundled: []string{"machinedeployment", "hetzner"}, Server: server.Options{Cluster: cluster.Config, Namespace: namespace}}
	if discover {
		opts.Server.Discovery = []string{"clusterapi:namespace=" + namespace}
	}
	if api == machines.KubeOne {
		opts.Env = map[string]string{"CAPI_GROUP": api.Group, "CAPI_VERSION": api.Version}
	}
	return machinePool{hosttest.Start(t, opts), controller, "MachineDeployment/" + namespace + "/pool"}
}

func (p machinePool) nodes() (nodes []autoscaler.Node) {
	for _, m := range p.controller.Machines() {
		if m.Joined {
			nodes = append(nodes, autoscaler.Node{Name: m.Name, ProviderID: m.ProviderID, Labels: m.NodeLabels, Annotations: m.NodeAnnotations})
		}
	}
	return nodes
}

// loops lets the controller and CA take turns, and returns the group as CA then sees it.
func (p machinePool) loops(n int) (group autoscaler.Group) {
	for range n {
		p.Settle()
		p.controller.Step()
		group = p.Loop(p.nodes()...).Groups[p.id]
	}
	return group
}

func (p machinePool) expect(t *testing.T, group autoscaler.Group, replicas int, deleted ...string) {
	t.Helper()
	var ids []string
	for _, node := range p.nodes() {
		ids = append(ids, node.ProviderID)
	}
	if got := p.controller.Replicas("pool"); got != replicas || !slices.Equal(p.controller.Deleted(), deleted) || !slices.Equal(group.InstanceIDs(), ids) {
		t.Errorf("%d replicas, %q deleted, and CA sees %q; want %d, %q and %q", got, p.controller.Deleted(), group.InstanceIDs(), replicas, deleted, ids)
	}
}

const narrowMachineManifest = `
order: 11
groupPrefix: ""
config: {discovery: {$flag: node-group-auto-discovery}}
http:
  - {name: read, kubernetes: true, paths: [/apis/*, /apis/*/*/namespaces/*/machinedeployments, /apis/*/*/namespaces/*/machinesets, /apis/*/*/namespaces/*/machines]}
  - {name: write, kubernetes: true, methods: [PATCH], paths: [/apis/*/*/namespaces/*/machinedeployments/*/scale, /apis/*/*/namespaces/*/machines/*]}
`

func TestMachineDeployments(t *testing.T) {
	cluster := controlplane.Shared(t)
	machines.Install(t, cluster)

	t.Run("off by default", func(t *testing.T) {
		p := startMachinePool(t, cluster, machines.ClusterAPI, false)
		if view := p.Loop(p.nodes()...); len(view.Groups) > 0 || p.Routes()["pool-001"].Plugin != "hetzner" {
			t.Errorf("groups: %+v; routes: %+v", view.Groups, p.Routes())
		}
	})

	for _, api := range []machines.API{machines.ClusterAPI, machines.KubeOne} {
		t.Run(api.Version, func(t *testing.T) {
			p := startMachinePool(t, cluster, api, true)
			p.Loop(append(p.nodes(), autoscaler.Node{Name: "plain", ProviderID: "hcloud://7"})...)
			if routes := p.Routes(); routes["pool-001"].Group != p.id || routes["plain"].Plugin != "hetzner" {
				t.Fatalf("routes: %+v", routes)
			}

			// Under KubeOne such a Node has no annotation that names its Machine.
			p.controller.SetBoot(machines.NeverReady)
			must(t, p.CA.Increase(t.Context(), p.id, 2))
			p.expect(t, p.loops(3), 4)
			if problem, found := p.Problem("pool-003"); found || p.Routes()["pool-003"].Plugin != "machinedeployment" {
				t.Errorf("problem %+v, route %+v", problem, p.Routes()["pool-003"])
			}

			must(t, p.CA.Delete(t.Context(), p.id, p.nodes()[1:3]...))
			p.expect(t, p.loops(6), 2, "pool-002", "pool-003")

			p.controller.SetBoot(machines.Fail)
			must(t, p.CA.Increase(t.Context(), p.id, 2))
			failing := p.loops(2)
			if err := p.CA.DeleteFailed(t.Context(), failing); err != nil || len(failing.Failed()) != 2 {
				t.Fatalf("deleting %v: %v", failing.Failed(), err)
			}
			p.WantProblem(p.id, machines.FailureMessage)
			p.expect(t, p.loops(6), 2, "pool-002", "pool-003", "pool-005", "pool-006")
		})
	}

	t.Run("restart before the controller acts", func(t *testing.T) {
		p := startMachinePool(t, cluster, machines.KubeOne, true)
		nodes := p.nodes()
		for range 2 {
			p.Loop(nodes...)
			must(t, p.CA.Delete(t.Context(), p.id, nodes[1]))
			p.Settle()
			p.Host = p.Restart()
		}
		p.expect(t, p.loops(9), 1, "pool-002")
	})

	t.Run("an unhealthy Machine pins the others", func(t *testing.T) {
		p := startMachinePool(t, cluster, machines.KubeOne, true)
		p.controller.Patch("Machine", "pool-001", `{"status": {"errorReason": "UpdateError"}}`)
		p.LoopUntil("pool-002 is pinned", 9, func(v autoscaler.View) bool { return v.Pinned("pool-002") }, p.nodes()...)
		if err := p.CA.Delete(t.Context(), p.id, p.nodes()[1]); err == nil {
			t.Error("the pinned node's deletion was accepted")
		}
		if problem, found := p.Problem("provider ID"); found {
			t.Errorf("the pin is blamed on something else: %+v", problem)
		}
		must(t, p.CA.Delete(t.Context(), p.id, p.nodes()[0]))
		p.expect(t, p.loops(6), 1, "pool-001")
	})

	t.Run("a management cluster that allows update and no patch", func(t *testing.T) {
		namespace := cluster.Namespace(t)
		cluster.Apply(t, namespace, machines.InTreeRole)
		controller := machines.New(t, cluster, machines.ClusterAPI, namespace)
		controller.AddKind("MachinePool", "pool", 2, 0, 9)
		// The host has no cluster of its own, so only the kubeconfig can lead there.
		p := machinePool{hosttest.Start(t, hosttest.Options{Bundled: []string{"machinedeployment"}, Env: map[string]string{"CAPI_GROUP": machines.ClusterAPI.Group}, Server: server.Options{
			Discovery: []string{"clusterapi:namespace=" + namespace}, CloudConfig: cluster.ServiceAccountKubeconfig(t, namespace, "autoscaler"),
		}}), controller, "MachinePool/" + namespace + "/pool"}
		p.loops(2)
		must(t, p.CA.Increase(t.Context(), p.id, 1))
		p.expect(t, p.loops(3), 3)
		must(t, p.CA.Delete(t.Context(), p.id, p.nodes()[1]))
		p.expect(t, p.loops(6), 2, "pool-002")
	})

	t.Run("a manifest that grants no MachinePools and no update", func(t *testing.T) {
		p := startMachinePool(t, cluster, machines.ClusterAPI, true)
		p.Write("machinedeployment.yaml", []byte(narrowMachineManifest))
		p.AwaitPlugin("machinedeployment", func(plugin status.Plugin) bool { return plugin.Order == 11 })
		p.loops(2)
		if problem, found := p.Problem("machinepools"); found {
			t.Errorf("%+v", problem)
		}
		must(t, p.CA.Delete(t.Context(), p.id, p.nodes()[1]))
		p.expect(t, p.loops(6), 1, "pool-002")
	})

	t.Run("from zero by an override", func(t *testing.T) {
		p := startMachinePool(t, cluster, machines.KubeOne, true)
		p.controller.Patch("MachineDeployment", "pool", `{"spec": {"replicas": 0, "template": {"spec": {"metadata": {"labels": {"tier": "web"}}}}}}`)
		p.loops(9)
		p.WantProblem("the capacity of one is unknown")
		p.Write("machinedeployment.yaml", []byte("overrides: {"+p.id+": {template: {capacity: {cpu: 2, memory: 4Gi}}}}"))
		p.Await("the override lets the group grow", func() bool { return p.loops(1).Max == 9 })
		if labels := p.loops(1).Template.Labels; labels["tier"] != "web" {
			t.Errorf("the template has the labels %v", labels)
		}
	})

	t.Run("from zero", func(t *testing.T) {
		p := startMachinePool(t, cluster, machines.ClusterAPI, true)
		p.controller.Patch("MachineDeployment", "pool", `{"spec": {"replicas": 0}}`)
		if group := p.loops(9); group.Max != 0 {
			t.Errorf("without a template the bounds are %+v", group.Bounds)
		}
		p.controller.Patch("MachineDeployment", "pool",
			`{"spec": {"template": {"spec": {"infrastructureRef": {"apiGroup": "`+machines.OtherInfrastructure.Group+`", "kind": "SimulatedMachineTemplate", "name": "big"}}}}}`)
		cluster.Apply(t, strings.Split(p.id, "/")[1], `{"apiVersion": "`+machines.OtherInfrastructure.String()+`", "kind": "SimulatedMachineTemplate",
			"metadata": {"name": "big"}, "status": {"capacity": {"cpu": "16", "memory": "64Gi"}}}`)
		if group := p.loops(8); group.Max != 9 || group.Template.Status.Capacity.Cpu().Value() != 16 {
			t.Errorf("bounds %+v, capacity %v", group.Bounds, group.Template.Status.Capacity)
		}
	})
}
