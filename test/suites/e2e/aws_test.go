//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/sim/awssim"
)

func TestAnEmptyManagedNodeGroupGrowsOnlyForPodsThatItTakes(t *testing.T) {
	w := newWorld(t)
	w.addForeignNodes()
	cloud := w.addAWS()
	cloud.AddGroup(awssim.Group{Name: "eks-batch", Max: 5, Tags: map[string]string{"eks:cluster-name": "demo", "eks:nodegroup-name": "batch"}})
	cloud.AddNodeGroup(awssim.NodeGroup{
		Cluster: "demo", Name: "batch", Labels: map[string]string{"tier": "batch"},
		Taints: []awssim.Taint{{Key: "batch", Value: "true", Effect: "NO_SCHEDULE"}},
	})
	w.values.NodeGroupAutoDiscovery = []string{"asg:tag=eks:cluster-name=demo"}
	// The order is what counts here, so no instance launches.
	cloud.SetManual(true)
	w.start()

	w.addPod("intolerant", selecting(corev1.LabelTopologyRegion, awsRegion))
	w.awaitLoops(5)
	if desired := cloud.Desired("eks-batch"); desired != 0 {
		t.Fatalf("a pod that does not tolerate the taint bought %d instances", desired)
	}
	w.addPod("batch", selecting("tier", "batch"), func(pod *corev1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: "batch", Operator: corev1.TolerationOpExists})
	})
	w.await("an order for the pod that selects EKS's label", func() bool { return cloud.Desired("eks-batch") > 0 })
	w.awaitLoops(5)
	if desired := cloud.Desired("eks-batch"); desired != 1 {
		t.Errorf("one pod bought %d instances", desired)
	}
	w.expectNoFailedCall()
}
