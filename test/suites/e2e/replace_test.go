//go:build e2e

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/hetznersim"
)

// Cluster Autoscaler removes an empty Node after two seconds here, so these tests also show that it leaves the new Node alone.

func TestOverflowComesBackUnderACap(t *testing.T) {
	w := newWorld(t)
	hetzner, aws := w.addHetzner("0:5:cx23:fsn1:cheap"), w.addAWS()
	aws.AddGroup(awssim.Group{Name: "burst", Max: 5})
	w.values.Nodes = append(w.values.Nodes, "aws:0:5:burst")
	w.values.Manifests["aws-passthrough"] = "overrides: {burst: {hourlyPrice: 0.05}}"
	// The cap has room for two machines of AWS and one of Hetzner, and no more.
	const hetznerPrice, awsPrice, limit = 0.0048, 0.05, 0.105
	w.values.MaxHourlyCost, w.values.Overflow, w.values.OverflowDelay = limit, []string{"cheap=burst"}, "3s"
	w.values.Autoscaler.Flags["expander"] = "price"
	onHetzner := func() []string { return hetzner.pool("cheap") }
	onAWS := func() (names []string) {
		for _, instance := range aws.Instances() {
			names = append(names, instance.ID)
		}
		return names
	}
	hetzner.SetSoldOut("cx23", "fsn1", true)
	w.start()

	web := w.addWorkload("web", 4)
	web.awaitOn("AWS", onAWS)
	w.awaitProblem("cheap", "do not move back yet", "the next try is at", "sold")
	t.Log(w.run("status"))
	overflow := onAWS()

	hetzner.SetSoldOut("cx23", "fsn1", false)
	for left := len(overflow); left > 0; left-- {
		w.await("a machine of AWS goes", func() bool {
			// Hetzner is counted first, so the sum is never more than ran at one moment.
			if cost := float64(len(onHetzner()))*hetznerPrice + float64(len(onAWS()))*awsPrice; cost > limit {
				t.Fatalf("the machines cost %v, past the cap", cost)
			}
			return len(onAWS()) < left
		})
	}
	web.awaitOn("Hetzner", onHetzner)
	w.awaitLoops(10)

	web.expectBudgetKept()
	if len(overflow) != 2 || len(aws.Terminations()) != 2 || aws.Desired("burst") != 0 {
		t.Errorf("AWS had %q, ended %v, and has the size %d; want two machines, and both ended", overflow, aws.Terminations(), aws.Desired("burst"))
	}
	if deletes := hetzner.Count("DELETE /servers/{id}"); len(onHetzner()) != 2 || deletes != 0 {
		t.Errorf("Hetzner has %q after %d deletes, want two servers and none deleted", onHetzner(), deletes)
	}
	history := w.run("history")
	for _, node := range overflow {
		if !strings.Contains(history, "the pods of "+node+" move back from burst to cheap") {
			t.Errorf("the history does not say why %s went", node)
		}
	}
	t.Log(history)
	w.expectNoFailedCall()
}

// startOutdated runs a workload on two servers of another type than their pool has now.
func startOutdated(t *testing.T, pool string) (*world, *hetzner, *workload) {
	w := newWorld(t)
	cloud := w.addHetzner(pool)
	for range 2 {
		cloud.UpdateServer(cloud.AddPoolServer("workers").ID, func(s *hetznersim.Server) { s.Type = "cpx22" })
	}
	w.joinNow()
	web := w.addWorkload("web", 4)
	web.awaitOn("the old servers", func() []string { return cloud.pool("workers") })
	w.start()
	w.await("the published routes show both servers as outdated", func() bool {
		output, _ := w.try("route") // It fails until Motley has published.
		return strings.Count(output, "outdated:") == 2
	})
	return w, cloud, web
}

// try is run for a command that may fail.
func (w *world) try(args ...string) (string, error) {
	cmd := exec.CommandContext(w.t.Context(), modules.Binary(w.t), append(args, "--kubeconfig", w.Kubeconfig, "--namespace", namespace)...)
	cmd.Env = motleyproc.Environment()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (w *world) expectFailure(words string, args ...string) {
	w.t.Helper()
	output, err := w.try(args...)
	if err == nil || !strings.Contains(output, words) {
		w.t.Fatalf("motley %q ends with %v, want a failure that says %q:\n%s", args, err, words, output)
	}
	w.t.Log(output)
}

func (w *world) awaitSchedulable() {
	w.t.Helper()
	w.await("every Node is schedulable", func() bool {
		return !slices.ContainsFunc(w.nodes(), func(node corev1.Node) bool {
			return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule })
		})
	})
}

func TestOutdatedNodesAreReplacedAcrossRestarts(t *testing.T) {
	w, cloud, web := startOutdated(t, "2:5:cx23:fsn1:workers")
	old := cloud.pool("workers")
	w.expectFailure("is unmanaged, so Motley cannot replace it", "replace", "control-plane")
	w.expectFailure("there is no node", "replace", "nobody")
	w.expectFailure("there is no group", "replace", "--outdated", "nobody")

	web.stalled.Store(true)
	w.run("replace", "--outdated", "workers", "--timeout=0")
	w.awaitProblem("being replaced", "waiting for the disruption budget")
	t.Log(w.run("status"))
	w.restartMotley()
	w.restartAutoscaler()
	w.awaitLoops(5)
	web.stalled.Store(false)
	output := w.run("replace", "--outdated", "workers")
	if !strings.Contains(output, "Replaced 2 of 2") {
		t.Errorf("the command did not follow both to their end")
	}
	t.Log(output)

	web.awaitOn("new servers", func() []string {
		return slices.DeleteFunc(cloud.pool("workers"), func(name string) bool { return slices.Contains(old, name) })
	})
	w.awaitLoops(5)
	w.expectOrders(cloud, 2, 2)
	web.expectBudgetKept()
}

func TestAFullGroupWaitsUnlessItMayDrainFirst(t *testing.T) {
	w, cloud, web := startOutdated(t, "2:2:cx23:fsn1:workers")
	node := cloud.pool("workers")[0]
	w.run("replace", "node/"+node, "--timeout=0")
	w.awaitProblem("its replacement waits", "maximum of 2", "--drain-first")
	t.Log(w.run("status"), w.run("replace", "--cancel"))

	// The evicted pod has nowhere to run, so the budget keeps the other, and the drain is undone.
	w.expectFailure("draining took over 8s", "replace", node, "--drain-first", "--drain-timeout=8s")
	w.awaitSchedulable()
	web.awaitOn("the old servers", func() []string { return cloud.pool("workers") })
	web.expectBudgetKept()
	w.expectOrders(cloud, 0, 0)

	w.Kubectl(t, "--namespace", "default", "patch", "poddisruptionbudget", "web", "--type=merge", "--patch", `{"spec":{"selector":{"matchLabels":{"app":"other"}}}}`)
	t.Log(w.run("replace", node, "--drain-first"))
	web.awaitOn("the pool", func() []string { return cloud.pool("workers") })
	w.awaitLoops(5)
	w.expectOrders(cloud, 1, 1)
	w.expectNoFailedCall()
}
