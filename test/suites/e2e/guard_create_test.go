//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/sim/liarsim"
)

const missing = "missing from its plugin's listing"

func TestMachinesThatAreNeverListedStillCount(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MinSize: 2, MaxSize: 3, ForgetLabel: true})
	w.start()

	w.await("the minimum is bought", func() bool { return cloud.Made() >= 2 })
	w.awaitLoops(provisionLoops)
	cloud.expect(2, 2)
	w.awaitProblem(missing)

	w.restartMotley()
	w.awaitLoops(provisionLoops)
	cloud.expect(2, 2)
	w.awaitProblem(missing)
}

func TestEmptyListingsBuyNothing(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MinSize: 5, MaxSize: 5})
	cloud.Add("workers", 5)
	w.start()
	cloud.fill(5)
	w.addPod("pending")

	cloud.SetFaults(liarsim.Faults{EmptyListings: 1})
	w.awaitLoops(6)
	cloud.expect(5, 5)

	cloud.SetFaults(liarsim.Faults{EmptyListings: 1000})
	w.await("the group is frozen", func() bool { return cloud.group().Frozen != "" })
	w.awaitLoops(provisionLoops)
	cloud.expect(5, 5)

	cloud.SetFaults(liarsim.Faults{})
	w.await("the group thaws by itself", func() bool { return cloud.group().Frozen == "" })
	w.awaitLoops(3)
	cloud.expect(5, 5)
	w.expectNoFailedCall()
}

func TestOnlyTheReplicaWithTheLeaseBuys(t *testing.T) {
	for name, moves := range map[string]int{"away": 1, "away and back": 2} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			cloud := w.addLiar(liarsim.Revision{MaxSize: 10})
			w.values.Autoscaler.Flags["max-node-provision-time"] = "5m"
			w.shortLease()
			cloud.SetFaults(liarsim.Faults{CreateStatus: http.StatusServiceUnavailable})
			w.addPods("pending", 10)
			w.start()
			standby := w.addStandby()

			awaitOrders := func() {
				w.await("ten machines are ordered", func() bool { return cloud.group().Target == 10 })
			}
			awaitOrders()
			standby = w.moveLease(standby)
			awaitOrders()
			if moves == 2 {
				// The other replica fills the group, which the first must learn before it goes on.
				cloud.SetFaults(liarsim.Faults{})
				w.await("ten machines are made", func() bool { return cloud.Made() >= 10 })
				standby = w.moveLease(standby)
			}
			cloud.SetFaults(liarsim.Faults{})
			for i := range 10 {
				w.awaitRunning(fmt.Sprint("pending-", i))
			}
			w.awaitLoops(retryLoops)
			cloud.expect(10, 10)
			if standby.motley.Status().Active {
				t.Error("the sidecar that lost its Cluster Autoscaler says that it is active")
			}
			w.awaitPublishedByTheLeader()
		})
	}
}

// awaitPublishedByTheLeader waits until motley-status holds the report of a replica that is active and sees the full group.
func (w *world) awaitPublishedByTheLeader() {
	w.t.Helper()
	w.await("the leader's status is published", func() bool {
		var published motleyproc.Status
		w.must(json.Unmarshal([]byte(w.run("status", "-o", "json")), &published))
		return published.Active && published.Nodes.Managed == 10
	})
}

func TestLoweredMaximumStopsCreatesThatHaveNotBegun(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{Version: "large", MinSize: 120, MaxSize: 120})
	w.values.Autoscaler.Flags["max-node-provision-time"] = "5m"
	w.values.Autoscaler.Flags["scale-down-unneeded-time"] = "5m"
	held := make(chan struct{})
	cloud.SetFaults(liarsim.Faults{HoldCreates: held})
	w.start()
	w.await("120 machines are ordered", func() bool { return cloud.group().Target == 120 })
	w.awaitLoops(3)

	cloud.push(liarsim.Revision{Version: "small", MaxSize: 5})
	cloud.awaitServing("small")
	w.awaitLoops(2)
	begun := cloud.Requests().Creates
	if begun <= 5 || begun == 120 {
		t.Fatalf("%d creates have begun, which proves nothing", begun)
	}
	close(held)
	w.await("those machines are managed", func() bool { return w.motley.Status().Nodes.Managed >= begun })
	w.awaitLoops(5)
	cloud.expect(begun, begun)
	if group := cloud.group(); group.Frozen != "" || group.Target != begun {
		t.Errorf("want a target of %d and no freeze: %+v", begun, group)
	}
}

func TestCreatesThatReturnOneMachineAreReported(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 4})
	cloud.SetFaults(liarsim.Faults{SameID: true})
	w.addPods("pending", 4)
	w.start()

	w.awaitProblem(liarGroup, "create")
	w.awaitRoute("node-1", "managed")
	// The failed orders are cleaned up, which must not cost the machine that they named.
	w.awaitLoops(provisionLoops)
	cloud.expect(1, 1)
}

func TestSlowMachineThatOnlyFinishKnowsIsAwaited(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MaxSize: 3, Finish: true})
	w.values.Autoscaler.Flags["max-node-provision-time"] = "5m"
	cloud.SetFaults(liarsim.Faults{SlowCreates: true})
	w.addPod("pending")
	w.start()

	w.awaitLoops(50)
	cloud.SetFaults(liarsim.Faults{})
	w.awaitRoute(w.awaitRunning("pending"), "managed")
	cloud.expect(1, 1)
}

func TestMachineThatIsDeletedByHandIsReplaced(t *testing.T) {
	w := newWorld(t)
	cloud := w.addLiar(liarsim.Revision{MinSize: 2, MaxSize: 2})
	w.start()
	cloud.fill(2)

	cloud.Remove(1)
	w.awaitRoute("node-3", "managed")
	w.awaitLoops(5)
	cloud.expect(3, 2)
	if frozen := cloud.group().Frozen; frozen != "" {
		t.Errorf("the group is frozen: %s", frozen)
	}
}
