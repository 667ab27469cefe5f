package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/server"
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
			nodes = append(nodes, autoscaler.Node{Name: m.Name, ProviderID: m.ProviderID, Annotations: m.NodeAnnotations})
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

			must(t, p.CA.Increase(t.Context(), p.id, 2))
			p.expect(t, p.loops(3), 4)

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

	t.Run("from zero", func(t *testing.T) {
		p := startMachinePool(t, cluster, machines.ClusterAPI, true)
		p.controller.Patch("MachineDeployment", "pool", `{"spec": {"replicas": 0}}`)
		if group := p.loops(9); group.Max != 0 {
			t.Errorf("without a template the bounds are %+v", group.Bounds)
		}
		p.controller.Patch("MachineDeployment", "pool",
			`{"spec": {"template": {"spec": {"infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "SimulatedMachineTemplate", "name": "big"}}}}}`)
		cluster.Apply(t, strings.Split(p.id, "/")[1], `{"apiVersion": "`+machines.Infrastructure.String()+`", "kind": "SimulatedMachineTemplate",
			"metadata": {"name": "big"}, "status": {"capacity": {"cpu": "16", "memory": "64Gi"}}}`)
		if group := p.loops(8); group.Max != 9 || group.Template.Status.Capacity.Cpu().Value() != 16 {
			t.Errorf("bounds %+v, capacity %v", group.Bounds, group.Template.Status.Capacity)
		}
	})
}
