//go:build e2e

package e2e

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/sim/hetznersim"
)

func TestNodeLeftMidDrainIsUsableAfterThePodStarts(t *testing.T) {
	const deletionTaint = "ToBeDeletedByClusterAutoscaler"
	w := newWorld(t)
	cloud := w.addHetzner("1:1:cx23:fsn1:workers")
	node := cloud.AddPoolServer("workers").Name
	// The first run leaves the module compiled, so that only the cloud delays the second.
	w.start()
	w.autoscaler.Kill()
	w.motley.Kill()
	w.autoscaler = nil
	w.Kubectl(t, "taint", "node", node, deletionTaint+"=1700000000:NoSchedule")
	w.Kubectl(t, "cordon", node)

	// That is time enough for a Cluster Autoscaler that started too early to do its clean-up.
	cloud.Inject(hetznersim.Fault{Route: "GET /servers", Times: 1, Before: func() { time.Sleep(12 * time.Second) }})
	w.startAsKubeletWould(w.newReplica())
	w.awaitLoops(1)
	for _, n := range w.nodes() {
		if n.Spec.Unschedulable || slices.ContainsFunc(n.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == deletionTaint }) {
			t.Errorf("%s is still closed to pods: %+v", n.Name, n.Spec)
		}
	}
	w.expectOrders(cloud, 0, 0)
}

// startAsKubeletWould starts Cluster Autoscaler the moment that the sidecar passes its startup probe.
func (w *world) startAsKubeletWould(pod *install.Pod) {
	w.t.Helper()
	args, env := pod.Container("motley")
	sidecar := exec.Command(modules.Binary(w.t), append(args, "--cache-dir="+modules.CacheDir())...)
	sidecar.Env = motleyproc.Environment(env...)
	controlplane.StartProcess(w.t, sidecar)
	w.await("the sidecar passes its startup probe", pod.Probe(pod.ContainerSpec("motley").StartupProbe))
	w.autoscaler = w.startAutoscaler(pod)
}

func TestScaleUpIsBalancedOverGroupsThatDifferInAWSZoneLabels(t *testing.T) {
	w := newWorld(t)
	cloud := w.newHetzner("1:5:cx23:fsn1:a", "1:5:cx23:fsn1:b")
	w.kubelets.watch(func() []machine {
		running := cloud.machines()
		for _, m := range running {
			for _, label := range []string{"topology.ebs.csi.aws.com/zone", "topology.k8s.aws/zone-id", "eks.amazonaws.com/nodegroup"} {
				m.labels[label] = m.labels[poolLabel]
			}
			delete(m.labels, poolLabel)
		}
		return running
	})
	cloud.AddPoolServer("a")
	cloud.AddPoolServer("b")
	w.values.Autoscaler.Flags["balance-similar-node-groups"] = "true"
	w.joinNow()
	// Cluster Autoscaler compares a group's real node only once that has been Ready for a minute.
	for _, n := range w.nodes() {
		w.Kubectl(t, "patch", "node", n.Name, "--subresource=status", "--patch", `{"status":{"conditions":[{"type":"Ready","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`)
	}
	w.addPods("work", 6)
	w.start()
	w.await("the pools have six servers", func() bool { return len(cloud.Servers()) >= 6 })
	if a, b := len(cloud.pool("a")), len(cloud.pool("b")); a != 3 || b != 3 {
		t.Errorf("the pools have %d and %d servers, want 3 each", a, b)
	}
}
