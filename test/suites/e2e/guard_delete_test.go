//go:build e2e

package e2e

import (
	"net/http"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/sim/liarsim"
)

// drainInVain has Cluster Autoscaler drain the group's one node while the cloud answers deletes with 503.
func (l *liar) drainInVain() (node string) {
	l.w.t.Helper()
	node = l.fill(1)[0]
	l.SetFaults(liarsim.Faults{DeleteStatus: http.StatusServiceUnavailable})
	l.w.deletePod("busy-0")
	l.w.await("a delete has failed", func() bool { return l.Requests().Deletes > 0 })
	return node
}

func TestDeleteIsCalledOffWhenItsDrainIs(t *testing.T) {
	for name, replaceAutoscaler := range map[string]func(*world){
		"restart":  (*world).restartAutoscaler,
		"failover": func(w *world) { w.moveLease(w.addStandby()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			cloud := w.addLiar(liarsim.Revision{MaxSize: 1})
			w.shortLease()
			w.start()
			drained := cloud.drainInVain()

			// The pod lands when the next Cluster Autoscaler lifts the taint.
			w.addPod("late", selecting(corev1.LabelHostname, drained))
			replaceAutoscaler(w)
			w.awaitRunning("late")
			cloud.SetFaults(liarsim.Faults{})
			w.awaitLoops(retryLoops + 5)
			cloud.expect(1, 1)

			// A new drain is a new order.
			w.deletePod("late")
			w.awaitGone(drained)
		})
	}
}

func TestDeleteResumesUnderItsDrainAfterMotleyRestarts(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 1})
	w.start()
	drained := cloud.drainInVain()

	w.restartMotley()
	cloud.SetFaults(liarsim.Faults{})
	w.awaitGone(drained)
	cloud.expect(1, 0)
}

func TestDrainedNodeIsUsableAgainWhenItsDeleteIsRefused(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 1})
	w.start()
	drained := cloud.drainInVain()

	// Cluster Autoscaler has been told that the delete is under way, so it will not lift its taint.
	w.awaitLoops(5)
	cloud.SetFaults(liarsim.Faults{DeleteStatus: http.StatusForbidden})
	w.addPod("late", selecting(corev1.LabelHostname, drained))
	w.awaitRunning("late")
	w.awaitProblem("403")
	cloud.expect(1, 1)
}

func TestDeleteInTwoStepsResumesAfterMotleyRestarts(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 1})
	w.start()
	node := cloud.fill(1)[0]

	cloud.SetFaults(liarsim.Faults{SlowDeletes: true})
	w.deletePod("busy-0")
	w.awaitGone(node)
	w.motley.Kill()
	cloud.SetFaults(liarsim.Faults{})
	if !cloud.has(1) {
		t.Fatal("the first step has destroyed the machine")
	}
	w.restartMotley()
	w.await("the stopped machine is destroyed", func() bool { return !cloud.has(1) })
}

func TestRevisionThatRespellsProviderIDsCostsNoMachine(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{Version: "good", MaxSize: 3})
	w.start()
	cloud.fill(3)

	cloud.push(liarsim.Revision{Version: "respelled", MaxSize: 3, Respell: true})
	cloud.awaitRejection("respelled")

	w.restartMotley()
	w.awaitLoops(3)
	cloud.awaitRejection("respelled")

	// Even on the operator's word, it gets no busy machine deleted.
	w.run("plugin", "accept", "liar")
	cloud.awaitServing("respelled")
	w.restartAutoscaler() // It would remember the group's instances for two minutes.
	w.awaitLoops(provisionLoops)
	cloud.expect(3, 3)
}

func TestRevisionThatListsUnrelatedMachinesCostsNone(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{Version: "good", MaxSize: 5})
	cloud.Add("databases", 40)
	w.start()
	cloud.fill(1)

	cloud.push(liarsim.Revision{Version: "unfiltered", MaxSize: 5, ForgetFilter: true})
	cloud.awaitRejection("unfiltered")
	w.restartMotley()
	w.awaitLoops(3)
	cloud.awaitRejection("unfiltered")

	w.run("plugin", "accept", "liar")
	cloud.awaitServing("unfiltered")
	w.restartAutoscaler() // It would remember the group's instances for two minutes.
	w.awaitLoops(provisionLoops)
	cloud.expect(41, 41)
}

func TestListingThatGainsUnrelatedMachinesFreezesTheGroup(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 5})
	cloud.Add("databases", 40)
	w.start()
	cloud.fill(1)

	cloud.SetFaults(liarsim.Faults{IgnoreFilter: true})
	w.await("the group is frozen", func() bool { return cloud.group().Frozen != "" })
	w.awaitProblem(liarGroup, "motley thaw "+liarGroup)
	w.awaitGuardEvent(liarGroup)
	w.restartAutoscaler() // It would remember the group's instances for two minutes.
	w.awaitLoops(provisionLoops)
	cloud.expect(41, 41)

	// A thaw is no evidence that the machines are this cluster's.
	w.run("thaw", liarGroup)
	w.await("the group thaws", func() bool { return cloud.group().Frozen == "" })
	w.awaitProblem("kept", "motley release "+liarGroup)
	cloud.expect(41, 41)

	cloud.SetFaults(liarsim.Faults{})
	w.addPod("after")
	w.awaitRunning("after")
	cloud.expect(42, 42)
}

func TestMachineWithoutEvidenceIsKeptUntilReleased(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 3})
	stray := cloud.Add("workers", 1)[0]
	cloud.joinFrom.Store(2)
	w.start()

	id := strconv.Itoa(stray.ID)
	w.awaitProblem("kept", "motley release "+liarGroup)
	w.awaitGuardEvent(liarGroup)
	if w.refusals() == 0 {
		t.Error("the refusal is not counted")
	}
	// Cluster Autoscaler must not take it for a node that is on its way.
	cloud.fill(1)
	cloud.expect(2, 2)

	w.run("release", liarGroup, id)
	w.await("the released machine is deleted", func() bool { return !cloud.has(stray.ID) })
	w.await("the problem is gone", func() bool {
		_, found := w.motley.Status().Problem("kept")
		return !found
	})
	cloud.expect(2, 1)
}

func TestMachineThatNeverJoinsIsDeletedAcrossARestart(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 3})
	cloud.joinFrom.Store(2)
	w.values.Autoscaler.Flags["max-node-provision-time"] = "15s"
	w.start()

	w.addPod("pending")
	w.await("a machine is made", func() bool { return cloud.Made() == 1 })
	w.deletePod("pending")
	w.restartMotley()
	cloud.expect(1, 1)
	w.await("the machine is deleted", func() bool { return !cloud.has(1) })
}
