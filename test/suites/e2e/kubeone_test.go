//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/motley/motley/test/sim/machines"
)

// addMachineController runs a stand-in controller in Motley's namespace, whose Machines join the cluster.
func (w *world) addMachineController(api machines.API) *machines.Controller {
	w.t.Helper()
	machines.Install(w.t, w.Cluster)
	controller := machines.New(w.t, w.Cluster, api, namespace)
	controller.Run()
	w.values.NodeGroupAutoDiscovery = append(w.values.NodeGroupAutoDiscovery, "clusterapi:namespace="+namespace)
	w.kubelets.watch(func() (running []machine) {
		for _, m := range controller.Machines() {
			if m.Joined {
				labels := map[string]string{"deployment": m.Deployment}
				maps.Copy(labels, m.NodeLabels)
				running = append(running, machine{
					name: m.Name, providerID: m.ProviderID, cpu: "2", memory: "4Gi",
					labels: labels, annotations: m.NodeAnnotations, unready: !m.Ready,
				})
			}
		}
		return running
	})
	return controller
}

// The MachineDeployment has no capacity annotations, and its Machines no provider ID, as KubeOne leaves them.
func TestKubeOneReachesItsMinimum(t *testing.T) {
	w := newWorld(t)
	kubeOne := w.addMachineController(machines.KubeOne)
	kubeOne.Add("pool", 1, 6, 10)
	w.start()

	w.await("the pool has six Machines", func() bool { return len(kubeOne.Machines()) == 6 })
	for _, m := range kubeOne.Machines() {
		if route := w.awaitRoute(m.Name, "managed"); route.Group != "MachineDeployment/kube-system/pool" {
			t.Errorf("%s is in group %q", m.Name, route.Group)
		}
	}
	w.awaitLoops(5)
	if replicas, deleted := kubeOne.Replicas("pool"), kubeOne.Deleted(); replicas != 6 || deleted != nil {
		t.Errorf("the pool has %d replicas and lost %q, want 6 and none", replicas, deleted)
	}
	w.expectNoFailedCall()
}

func TestKubeOneLosesOnlyItsFailedMachines(t *testing.T) {
	w := newWorld(t)
	kubeOne := w.addMachineController(machines.KubeOne)
	kubeOne.Add("pool", 1, 1, 10)
	kubeOne.SetBoot(machines.Fail)
	w.start()

	w.addPod("first")
	w.awaitRunning("first")
	w.addPod("second")
	w.addPod("third")
	w.awaitProblem("MachineDeployment/kube-system/pool", machines.FailureMessage)
	w.await("the failed Machines are gone", func() bool { return len(kubeOne.Deleted()) > 0 && len(kubeOne.Machines()) == 1 })
	if deleted := kubeOne.Deleted(); slices.Contains(deleted, "pool-001") {
		t.Errorf("the busy Machine is among the deleted: %q", deleted)
	}
}

func TestKubeOneLosesANodeThatNeverTurnsReady(t *testing.T) {
	w := newWorld(t)
	kubeOne := w.addMachineController(machines.KubeOne)
	kubeOne.Add("pool", 1, 1, 10)
	kubeOne.SetBoot(machines.NeverReady)
	kubeOne.Patch("MachineDeployment", "pool", `{"spec": {"replicas": 2}}`)
	w.await("the second Machine exists", func() bool { return len(kubeOne.Machines()) == 2 })
	w.addPod("busy")
	w.values.Autoscaler.Flags["scale-down-unready-time"] = "2s"
	w.start()

	w.awaitGone("pool-002")
	if replicas, deleted := kubeOne.Replicas("pool"), kubeOne.Deleted(); replicas != 1 || !slices.Equal(deleted, []string{"pool-002"}) {
		t.Errorf("the pool has %d replicas and lost %q, want 1 and pool-002", replicas, deleted)
	}
}
