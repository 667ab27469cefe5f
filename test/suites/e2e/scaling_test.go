//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const workers = "0:10:cx23:fsn1:workers"

// foreignNodes belong to no group. Each comes with the state that Motley must give it.
var foreignNodes = []struct{ name, providerID, state string }{
	{"azure", "azure:///subscriptions/0/resourceGroups/rg/providers/Microsoft.Compute/virtualMachines/vm1", "fixed"},
	{"ec2", "aws:///eu-central-1a/i-0123456789abcdef0", "fixed"},
	{"fargate", "aws:///eu-central-1a/0123456789/fargate-ip-10-0-0-1", "fixed"},
	{"dedicated", "hrobot://321", "fixed"},
	{"bare-metal", "hcloud://bm-1001", "fixed"},
	{"k3s", "k3s://k3s", "unmanaged"},
	{"empty", "", "unmanaged"},
	{"no-number", "hcloud://", "unmanaged"},
	{"not-a-number", "hcloud://1001/../1002", "unmanaged"},
	{"garbage", "://%zz \"\\ ☃", "unmanaged"},
}

func (w *world) addForeignNodes() {
	w.t.Helper()
	for _, node := range foreignNodes {
		w.addNodes(machine{name: node.name, providerID: node.providerID})
	}
}

func TestPoolGrowsAndShrinksAmongForeignNodes(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(workers)
	w.addForeignNodes()
	w.start()

	for _, pod := range []string{"stays", "leaves", "shrinks"} {
		w.addPod(pod)
	}
	kept, emptied, drained := w.awaitRunning("stays"), w.awaitRunning("leaves"), w.awaitRunning("shrinks")
	w.expectOrders(cloud, 3, 0)

	w.deletePod("leaves")
	w.awaitGone(emptied)

	// A node with only a small pod is drained first.
	w.addPod("small", requesting("100m"), func(pod *corev1.Pod) { pod.Spec.NodeName = drained })
	w.awaitRunning("small")
	w.deletePod("shrinks")
	w.awaitGone(drained)
	if pods := w.Kubectl(t, "get", "pods", "--output=name"); pods != "pod/stays\n" {
		t.Errorf("pods after the drain: %q", pods)
	}

	w.awaitLoops(3)
	if servers := cloud.pool("workers"); !slices.Equal(servers, []string{kept}) {
		t.Errorf("the pool has %q, want only %s", servers, kept)
	}
	w.expectOrders(cloud, 3, 2)
	w.expectNoFailedCall()
}

func TestRobotNodeAndDeletedServerLeaveOneServerForOnePod(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(workers)
	deleted := cloud.AddPoolServer("workers")
	cloud.RemoveServer(deleted.ID)
	// Both carry the pool's label, which is what misleads the in-tree provider.
	inPool := map[string]string{poolLabel: "workers"}
	w.addNodes(
		machine{name: "robot", providerID: "robot://1", labels: inPool},
		machine{name: deleted.Name, providerID: deleted.ProviderID(), labels: inPool, cpu: "2", memory: "4Gi", unready: true},
	)
	w.start()

	w.addPod("pending")
	w.awaitRunning("pending")
	w.awaitLoops(5)
	w.expectOrders(cloud, 1, 0)
	w.awaitRoute("robot", "fixed")
	w.awaitRoute(deleted.Name, "fixed")
	w.expectNoFailedCall()
}

func TestRetiredServerTypeStopsOnlyItsPool(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner("0:10:cx22:fsn1:old", "0:10:cx33:fsn1:new")
	w.start()

	// The retired type would fit this pod better.
	w.addPod("pending")
	if node := w.awaitRunning("pending"); !slices.Equal(cloud.pool("new"), []string{node}) {
		t.Errorf("the pod runs on %s, and pool new has %q", node, cloud.pool("new"))
	}
	w.expectOrders(cloud, 1, 0)
	if problem := w.awaitProblem("cx22"); problem.Group != "old" || problem.Fix == "" {
		t.Errorf("status must name the pool and what to do: %+v", problem)
	}
	w.expectNoFailedCall()
}

func TestForeignProviderIDsFailNoCall(t *testing.T) {
	w := newWorld(t)
	w.addHetzner(workers)
	w.addForeignNodes()
	w.start()

	w.addPod("pending")
	w.awaitRoute(w.awaitRunning("pending"), "managed")
	for _, node := range foreignNodes {
		if route := w.awaitRoute(node.name, node.state); route.Reason == "" || route.Group != "" {
			t.Errorf("want a reason and no group: %+v", route)
		}
	}
	w.expectNoFailedCall()
}

func TestNodesInNoGroupMakeNoNoise(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner("1:10:cx23:fsn1:workers")
	cloud.AddPoolServer("workers")
	for i := range 200 {
		kinds := []machine{
			{providerID: fmt.Sprintf("aws:///eu-central-1a/i-%017x", i), labels: map[string]string{"karpenter.sh/nodepool": "default"}},
			{providerID: fmt.Sprintf("aws:///eu-central-1a/%010x/fargate-ip-10-0-0-%d", i, i), labels: map[string]string{"eks.amazonaws.com/compute-type": "fargate"}},
			{providerID: fmt.Sprintf("k3s://node-%d", i), labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
		}
		m := kinds[i%len(kinds)]
		m.name = fmt.Sprint("node-", i)
		w.addNodes(m)
	}
	w.start()
	w.await("every node is routed", func() bool {
		routes := w.motley.Routes()
		return routes["node-198"].State == "fixed" && len(routes) == len(w.nodes())
	})
	w.awaitLoops(5)

	motleyBefore, autoscalerBefore := len(w.motley.Log()), len(w.autoscaler.Log())
	w.awaitLoops(5)
	if added := w.motley.Log()[motleyBefore:]; added != "" {
		t.Errorf("unchanged loops added to Motley's log:\n%s", added)
	}
	if added := complaint.FindAllString(w.autoscaler.Log()[autoscalerBefore:], 5); added != nil {
		t.Errorf("unchanged loops made Cluster Autoscaler complain:\n%s", strings.Join(added, "\n"))
	}
	w.expectNoFailedCall()
}

func TestIgnoredNodeIsNeverScaledDown(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(workers)
	ignored, idle := cloud.AddPoolServer("workers"), cloud.AddPoolServer("workers")
	w.joinNow()
	w.Kubectl(t, "label", "node", ignored.Name, "motley/ignore=true")
	w.start()

	w.awaitRoute(ignored.Name, "unmanaged")
	w.awaitGone(idle.Name)
	w.awaitLoops(5)
	w.expectOrders(cloud, 0, 1)

	w.Kubectl(t, "label", "node", ignored.Name, "motley/ignore-")
	w.awaitGone(ignored.Name)
	w.expectNoFailedCall()
}

const belowMinimum = "6:10:cx23:fsn1:workers"

func TestPoolReachesItsMinimumWithTheChartsFlags(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(belowMinimum)
	cloud.AddPoolServer("workers")
	w.start()

	w.await("six nodes are managed", func() bool { return w.motley.Status().Nodes.Managed == 6 })
	w.awaitLoops(5)
	w.expectOrders(cloud, 5, 0)
	w.expectNoFailedCall()
}

func TestStatusSaysWhyAPoolStaysBelowItsMinimum(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(belowMinimum)
	cloud.AddPoolServer("workers")
	w.values.Autoscaler.Flags["enforce-node-group-min-size"] = ""
	w.start()

	w.awaitProblem("workers", "--enforce-node-group-min-size")
	w.awaitLoops(3)
	w.expectOrders(cloud, 0, 0)
}

// The in-tree provider deletes such a server, busy or not, once the provision time has passed.
func TestServerThatJoinsUnderAForeignProviderIDIsKept(t *testing.T) {
	w := newWorld(t)
	cloud := w.newHetzner(workers)
	w.kubelets.watch(func() []machine {
		machines := cloud.machines()
		for i, m := range machines {
			machines[i].providerID = "k3s://" + m.name
		}
		return machines
	})
	w.values.Autoscaler.Flags["max-node-provision-time"] = "8s"
	w.start()

	w.addPod("busy")
	node := w.awaitRunning("busy")
	w.awaitProblem("k3s://")
	w.awaitLoops(15)
	if servers := cloud.pool("workers"); !slices.Equal(servers, []string{node}) {
		t.Errorf("the pool has %q, want only %s", servers, node)
	}
	w.expectOrders(cloud, 1, 0)
	w.expectNoFailedCall()
}

const halted = "has halted all scaling"

func worldWithManyUnreadyNodes(t *testing.T) (*world, *hetzner) {
	w := newWorld(t)
	cloud := w.addHetzner("2:10:cx23:fsn1:workers")
	for i := range 2 {
		w.addPod(fmt.Sprint("busy-", i))
		cloud.AddPoolServer("workers")
	}
	for i := range 5 {
		dead := machine{name: fmt.Sprint("dead-", i), providerID: fmt.Sprint("metal3://dead-", i), unready: true}
		w.CreateOldNode(t, dead.node(), time.Hour)
	}
	w.awaitRunning("busy-0")
	w.awaitRunning("busy-1")
	w.addPod("pending")
	return w, cloud
}

func TestManyUnreadyNodesDoNotHaltTheChartsFlags(t *testing.T) {
	w, cloud := worldWithManyUnreadyNodes(t)
	w.start()

	w.awaitRunning("pending")
	w.expectOrders(cloud, 1, 0)
	if problem, found := w.motley.Status().Problem(halted); found {
		t.Errorf("status reports a halt: %+v", problem)
	}
}

func TestStatusSaysWhenManyUnreadyNodesHaltStockFlags(t *testing.T) {
	w, cloud := worldWithManyUnreadyNodes(t)
	w.values.Autoscaler.Flags["max-total-unready-percentage"] = ""
	w.start()

	w.awaitProblem(halted, "--max-total-unready-percentage")
	w.awaitLoops(5)
	w.expectOrders(cloud, 0, 0)
}
