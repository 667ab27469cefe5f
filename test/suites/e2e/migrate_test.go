//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/install"
)

func TestHetznerK3sMigratesBesideItsRunningAutoscalerAndBack(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner()
	setUp := install.SetUp{
		Tool: install.HetznerK3s, Namespace: namespace, Endpoint: w.values.Env[0].Value,
		Pools: []string{"0:3:CX23:FSN1:workers"}, Flags: []string{"--address=:8085", "--leader-elect=false"},
	}
	for name, value := range shortTimers {
		setUp.Flags = append(setUp.Flags, "--"+name+"="+value)
	}
	// rollOut stands in for the Deployment's controller and the kubelet.
	rollOut := func() {
		if w.autoscaler != nil {
			w.autoscaler.Kill()
		}
		if w.motley != nil {
			w.motley.Kill()
		}
		w.pod, w.motley = install.NewPod(t, w.Cluster, namespace, setUp.Deployment()), nil
		if len(w.pod.Spec.InitContainers) > 0 {
			w.motley = w.startMotley(w.pod)
		}
		w.autoscaler = w.startAutoscaler(w.pod)
		w.awaitLoops(1)
	}
	setUp.Run(t, w.Cluster)
	rollOut()
	w.addPod("first")
	adopted := w.awaitRunning("first")
	w.awaitLoops(2)

	shell := install.NewShell(t, w.Kubeconfig)
	if plan := shell.Run("motley plan"); !strings.Contains(plan, adopted) || !strings.Contains(plan, "No problems") {
		t.Errorf("the plan lacks %s, or has problems", adopted)
	}
	shell.Run("motley migrate --image example.com/motley:0.2.0 | sh")
	rollOut()
	w.awaitRoute(adopted, "managed")
	w.await("status --check passes", func() bool {
		_, _, code := shell.Try("motley status --check")
		return code == 0
	})

	setUp.Pools = append(setUp.Pools, "0:3:CX33:NBG1:added")
	setUp.Run(t, w.Cluster)
	rollOut()
	w.addPod("second", selecting(poolLabel, "added"), requesting("3500m"))
	made := w.awaitRunning("second")
	w.deletePod("first")
	w.awaitGone(adopted)
	w.expectNoFailedCall()

	shell.Run("motley migrate --undo | sh")
	rollOut()
	if w.motley != nil {
		t.Fatal("the pod still has the sidecar")
	}
	w.deletePod("second")
	w.awaitGone(made)
	w.expectOrders(cloud, 2, 2)
}
