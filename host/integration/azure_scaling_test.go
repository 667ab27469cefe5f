package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/azuresim"
)

func startAzure(tb testing.TB, api http.Handler, flags server.Options) *hosttest.Host {
	return hosttest.Start(tb, hosttest.Options{Bundled: []string{"azure"}, Env: azuresim.Serve(tb, api), Server: flags})
}

// azureNodes have their provider IDs in capitals, which no listing has.
func azureNodes(cloud *azuresim.Cloud, sets ...string) (nodes []autoscaler.Node) {
	for _, set := range sets {
		for _, vm := range cloud.VMs(set) {
			if vm.Power == "running" {
				nodes = append(nodes, node(strings.ToLower(vm.ComputerName), strings.ToUpper(vm.ProviderID())))
			}
		}
	}
	return nodes
}

func TestAzureScalesBothKindsOfScaleSetThroughTheBundledGrants(t *testing.T) {
	t.Parallel()
	cloud := azuresim.New(time.Now)
	cloud.Behave(azuresim.Behavior{PageSize: 2})
	cloud.AddSet(azuresim.Set{Name: "uniform"})
	cloud.AddSet(azuresim.Set{Name: "flexible", Flexible: true, Tags: map[string]string{"scaled": "yes"}})
	h := startAzure(t, cloud, server.Options{Nodes: []string{"0:5:uniform"}, Discovery: []string{"label:scaled=yes,min=0,max=5"}})
	single := node("single", "azure:///subscriptions/s/resourceGroups/r/providers/Microsoft.Compute/virtualMachines/vm")
	nodes := func() []autoscaler.Node { return append(azureNodes(cloud, "uniform", "flexible"), single) }
	h.Loop(single)
	wantRoute(t, h, "single", "azure", diagnose.Fixed, "Azure VM")

	for _, set := range []string{"uniform", "flexible"} {
		must(t, h.CA.Increase(t.Context(), set, 3))
		h.Settle()
		cloud.Advance()
		joined := azureNodes(cloud, set)
		h.LoopUntil("three Nodes in "+set, 10, func(view autoscaler.View) bool {
			return len(joined) == 3 && !slices.ContainsFunc(joined, func(n autoscaler.Node) bool {
				return view.Nodes[n.Name].ID != set || !slices.Contains(view.Groups[set].InstanceIDs(), n.ProviderID)
			})
		}, nodes()...)

		must(t, h.CA.Delete(t.Context(), set, joined[1]))
		h.Settle()
		cloud.Advance()
		view := h.Loop(nodes()...)
		if left := azureNodes(cloud, set); len(left) != 2 || left[0].Name != joined[0].Name || left[1].Name != joined[2].Name || view.Groups[set].Target != 2 {
			t.Errorf("%s is left with %+v, and the target %d", set, left, view.Groups[set].Target)
		}
	}
	if victims := cloud.Victims(); len(victims) > 0 {
		t.Errorf("Azure picked the victims %q", victims)
	}
}

func TestAzureSoldOutIsReportedAndCleanedUp(t *testing.T) {
	t.Parallel()
	// To the plugin, which reads the real clock, each operation has ended long ago.
	cloud := azuresim.New(func() time.Time { return time.Now().Add(-time.Hour) })
	cloud.AddSet(azuresim.Set{Name: "workers", Capacity: 1})
	soldOut := azuresim.Error{Code: "ZonalAllocationFailed", Message: "We do not have sufficient capacity for the requested VM size in this zone."}
	h := startAzure(t, cloud, server.Options{Nodes: []string{"azure:0:5:workers"}})
	nodes := azureNodes(cloud, "workers")
	h.Loop(nodes...)

	// The second failed VM has the instance ID of the first. The third order leaves only unfilled capacity.
	for round, noVMs := range []bool{false, false, true} {
		cloud.Behave(azuresim.Behavior{LaunchFailure: soldOut, NoVMs: noVMs})
		must(t, h.CA.Increase(t.Context(), "workers", 1))
		h.Settle()
		view := h.LoopUntil("a failure", 10, func(view autoscaler.View) bool { return len(view.Groups["workers"].Failed()) == 1 }, nodes...)
		h.WantProblem("sufficient capacity")
		must(t, h.CA.DeleteFailed(t.Context(), view.Groups["workers"]))
		view = h.LoopUntil("the capacity is back", 10, func(autoscaler.View) bool { return cloud.Capacity("workers") == 1 && len(cloud.VMs("workers")) == 1 }, nodes...)
		if view.Groups["workers"].Target != 1 || len(cloud.Victims()) > 0 {
			t.Fatalf("round %d: the target is %d, with the victims %q", round, view.Groups["workers"].Target, cloud.Victims())
		}
	}
}
