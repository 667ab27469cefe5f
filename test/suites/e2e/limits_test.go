//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/sim/liarsim"
)

var stalled = regexp.MustCompile(`(?m)^.*(skipping the iteration|Disabling scale-up|Failed to fix node group).*$`)

// expectNoStall fails the test if Cluster Autoscaler has skipped a loop, or backed off from a group.
func (w *world) expectNoStall() {
	w.t.Helper()
	if lines := stalled.FindAllString(w.autoscaler.Log(), 5); lines != nil {
		w.t.Errorf("Cluster Autoscaler stalled:\n%s", strings.Join(lines, "\n"))
	}
}

func TestAPauseHoldsThroughAFailoverAndLeavesOtherGroupsAlone(t *testing.T) {
	w := newWorld(t)
	other := w.addHetzner("0:3:cx23:fsn1:other")
	cloud := w.addLiar(liarsim.Revision{MinSize: 1, MaxSize: 3})
	w.shortLease()
	w.start()
	w.await("the minimum has joined", func() bool { return len(w.nodes()) == 2 })
	w.run("pause", "other", "--up")
	nodes := cloud.fill(2)
	w.run("resume")

	w.run("pause", liarGroup, "--reason", "an incident")
	w.addPod("elsewhere")
	if node := w.awaitRunning("elsewhere"); !slices.Contains(other.pool("other"), node) {
		t.Errorf("the pod runs on %s, and not in the group that is not paused", node)
	}
	w.deletePod("busy-0")
	w.awaitLoops(provisionLoops)
	w.moveLease(w.addStandby())
	w.awaitLoops(provisionLoops)
	cloud.expect(2, 2)
	if deletes := cloud.Requests().Deletes; deletes > 0 || strings.Contains(w.autoscaler.Log(), "removing empty node") {
		t.Errorf("a paused group was drained, with %d deletes", deletes)
	}
	w.expectNoStall()
	w.expectNoFailedCall()

	w.run("resume", liarGroup)
	w.awaitGone(nodes[0])
}

func TestAPauseEndsRetriesAndKeepsMachinesWithoutStallingTheLoop(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 2})
	w.start()
	drained := cloud.drainInVain()
	w.run("pause", "--down")
	cloud.SetFaults(liarsim.Faults{})
	w.addPod("back", selecting(corev1.LabelHostname, drained))
	w.awaitRunning("back")

	// Cluster Autoscaler asks to delete a machine that never joins, and backs off from its group as it always does then.
	cloud.SetFaults(liarsim.Faults{SlowCreates: true})
	w.addPod("stuck")
	w.awaitProblem("is kept", "scale-down of all groups is paused")
	w.awaitLoops(provisionLoops)
	log := w.autoscaler.Log()
	if asked := strings.Count(log, "Failed to remove unregistered nodes"); asked > 1 || strings.Contains(log, "skipping the iteration") || len(cloud.Machines()) != 2 {
		t.Errorf("Cluster Autoscaler asked %d times, and there are %d machines", asked, len(cloud.Machines()))
	}

	w.deletePod("stuck")
	w.run("resume")
	w.await("the machine that never joined is deleted", func() bool { return len(cloud.Machines()) == 1 })
}

func TestTheCapTurnsTheAutoscalerToACheaperPool(t *testing.T) {
	w := newWorld(t)
	// A dear server costs 0.0192, and a cheap one 0.0048.
	cloud := w.addHetzner("0:5:ccx13:fsn1:dear", "0:5:cx23:fsn1:cheap")
	w.values.Autoscaler.Flags["expander"] = "priority"
	w.values.MaxHourlyCost = 0.03
	w.Apply(t, namespace, `{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-autoscaler-priority-expander}, data: {priorities: "{20: [dear], 10: [cheap]}"}}`)
	w.start()

	w.addPods("busy", 5)
	w.await("three servers have joined", func() bool { return len(w.nodes()) == 4 })
	w.awaitProblem("cheap", "past the --max-hourly-cost of 0.03")
	w.restartMotley()
	w.awaitLoops(5)
	if dear, cheap := cloud.pool("dear"), cloud.pool("cheap"); len(dear) != 1 || len(cheap) != 2 {
		t.Errorf("there are the servers %q and %q, want one dear one and two cheap ones", dear, cheap)
	}
	w.expectOrders(cloud, 3, 0)
	w.expectNoStall()
	if cost := w.run("cost"); !strings.Contains(cost, "Total: 0.0288 an hour. The cap is 0.03.") {
		t.Errorf("motley cost says:\n%s", cost)
	}
	history := w.run("history")
	if strings.Count(history, " created ") != 3 || strings.Contains(history, install.HetznerToken) {
		t.Errorf("motley history says:\n%s", history)
	}
}
