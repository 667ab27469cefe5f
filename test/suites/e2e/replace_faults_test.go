//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/hetznersim"
)

func TestAPodThatComesAfterTheDrainKeepsItsMachine(t *testing.T) {
	w, cloud, web := startOutdated(t, "2:5:cx23:fsn1:workers")
	const route = "DELETE /servers/{id}"
	node := cloud.pool("workers")[0]
	cloud.Inject(hetznersim.Fault{Route: route, Status: http.StatusServiceUnavailable, Code: "unavailable"})
	w.expectFailure(`there is no node "nobody"`, "replace", node, "nobody")
	if output := w.run("replace", node, "Node/"+strings.ToUpper(node), "--timeout=0"); !strings.Contains(output, "for 1 node(s)") {
		t.Errorf("one node that is named twice is not taken for one: %s", output)
	}
	w.await("a delete has failed", func() bool { return cloud.Count(route) > 0 })
	w.addPod("late", func(pod *corev1.Pod) { pod.Spec.NodeName = node })

	w.awaitProblem("its replacement failed", "the pod default/late has come")
	w.awaitSchedulable()
	web.expectBudgetKept()
}

func TestAnAutoScalingGroupIsReplacedAcrossAFailover(t *testing.T) {
	w := newWorld(t)
	aws := w.addAWS()
	aws.AddGroup(awssim.Group{Name: "burst", Min: 2, Max: 3, Desired: 2})
	aws.AddLaunchTemplate(awssim.LaunchTemplate{Name: "burst", Versions: []string{"m5.large", "m5.large"}})
	aws.UpdateGroup("burst", func(g *awssim.Group) { g.TemplateVersion = "2" })
	w.values.Nodes = append(w.values.Nodes, "aws:2:3:burst")
	instances := func() (ids []string) {
		for _, instance := range aws.Instances() {
			ids = append(ids, instance.ID)
		}
		return ids
	}
	old := instances()
	w.joinNow()
	web := w.addWorkload("web", 4)
	web.awaitOn("the old instances", instances)
	w.shortLease()
	w.start()
	standby := w.addStandby()
	w.await("the published routes show both instances as outdated", func() bool {
		output, _ := w.try("route")
		return strings.Count(output, "outdated:") == 2
	})

	web.stalled.Store(true)
	w.run("replace", "--outdated", "burst", "--timeout=0")
	w.awaitProblem("being replaced", "waiting for the disruption budget")
	w.moveLease(standby)
	web.stalled.Store(false)
	w.await("an old instance ends", func() bool { return len(aws.Terminations()) > 0 })
	w.restartMotley()
	w.await("both old instances end", func() bool { return len(aws.Terminations()) > 1 })
	web.awaitOn("new instances", func() []string {
		return slices.DeleteFunc(instances(), func(id string) bool { return slices.Contains(old, id) })
	})
	w.awaitSchedulable()
	w.awaitLoops(5)

	web.expectBudgetKept()
	ended := aws.Terminations()
	unasked := slices.ContainsFunc(ended, func(end awssim.Termination) bool { return end.ScaleIn || !slices.Contains(old, end.ID) })
	if len(ended) != 2 || unasked || aws.Desired("burst") != 2 {
		t.Errorf("AWS has ended %v, and has the size %d; want just %q ended, and the size 2", ended, aws.Desired("burst"), old)
	}
	t.Log(w.run("history"))
}
