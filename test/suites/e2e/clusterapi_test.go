//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

// holdDeletion is an annotation that keeps a Machine from going, as a PodDisruptionBudget would.
const holdDeletion = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/test"

// clusterAPIGroup is a group whose nodes have one pod each. A node has the name of its Machine.
type clusterAPIGroup struct {
	kind, name string
	podOn      map[string]string
	nodes      []string // sorted
}

func (g *clusterAPIGroup) id() string { return g.kind + "/" + fleet + "/" + g.name }

func TestClusterAPI(t *testing.T) {
	folder := clusterAPIFolder(t)
	w := newWorld(t)
	m := w.addManagementCluster(folder)
	groups := []*clusterAPIGroup{{kind: "MachineDeployment", name: "deployment"}, {kind: "MachineSet", name: "set"}, {kind: "MachinePool", name: "pool"}}
	for _, g := range groups {
		m.addGroup(g.kind, g.name)
	}
	w.start()

	// A Machine that was deleted in place of another would be missing here, and its replacement would have a new name.
	expect := func(g *clusterAPIGroup, replicas int, machines ...string) {
		t.Helper()
		holds := func() bool {
			gotReplicas, got := m.state(g.kind, g.name)
			return gotReplicas == replicas && slices.Equal(got, machines)
		}
		state := fmt.Sprintf("%s has %d replicas and the Machines %q", g.id(), replicas, machines)
		w.await(state, holds)
		w.awaitLoops(3)
		if !holds() {
			t.Fatalf("it did not last that %s", state)
		}
		t.Log(state)
	}
	pod := func(g *clusterAPIGroup, i int) string { return fmt.Sprint(g.name, "-", i) }

	// Each grows from zero to one, and then to three.
	for _, batch := range [][]int{{0}, {1, 2}} {
		for _, g := range groups {
			for _, i := range batch {
				w.addPod(pod(g, i), selecting("group", g.name))
			}
		}
		for _, g := range groups {
			g.podOn = map[string]string{}
			for i := range slices.Max(batch) + 1 {
				g.podOn[w.awaitRunning(pod(g, i))] = pod(g, i)
			}
			g.nodes = slices.Sorted(maps.Keys(g.podOn))
		}
	}
	for _, g := range groups {
		expect(g, 3, g.nodes...)
		if route := w.awaitRoute(g.nodes[1], "managed"); route.Group != g.id() {
			t.Errorf("%s is in group %q", g.nodes[1], route.Group)
		}
	}

	// Left to itself, the controller would choose the first by name.
	for _, g := range groups {
		w.deletePod(g.podOn[g.nodes[1]])
	}
	for _, g := range groups {
		expect(g, 2, g.nodes[0], g.nodes[2])
	}

	// A Machine that is stuck deleting holds up no other Machine of its MachineSet.
	sets, pool := groups[:2], groups[2]
	for _, g := range sets {
		m.Kubectl(t, "annotate", "--namespace", fleet, "machine", g.nodes[0], holdDeletion+"=yes")
		m.Kubectl(t, "delete", "--namespace", fleet, "machine", g.nodes[0], "--wait=false")
	}
	for _, g := range groups {
		w.deletePod(g.podOn[g.nodes[2]])
	}
	expect(pool, 1, pool.nodes[0])
	for _, g := range sets {
		expect(g, 0, g.nodes[0])
	}

	for _, g := range groups {
		w.deletePod(g.podOn[g.nodes[0]])
	}
	for _, g := range sets {
		m.Kubectl(t, "annotate", "--namespace", fleet, "machine", g.nodes[0], holdDeletion+"-")
	}
	for _, g := range groups {
		expect(g, 0)
	}
	w.expectNoFailedCall()
}
