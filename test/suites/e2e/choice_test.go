//go:build e2e

package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestSoldOutPoolGivesWayToAnother(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner("0:10:cx23:fsn1:cheap", "0:10:cx33:fsn1:backup")
	cloud.SetSoldOut("cx23", "fsn1", true)
	w.values.Autoscaler.Flags["expander"] = "price"
	w.start()

	w.addPod("pending")
	node := w.awaitRunning("pending")
	if servers := cloud.pool("backup"); !slices.Equal(servers, []string{node}) {
		t.Errorf("pool backup has %q, want only %s", servers, node)
	}
	w.expectOrders(cloud, 2, 0)
	w.expectNoFailedCall()
}

func TestPriceExpanderTakesTheCheapestPoolThatIsNotSoldOut(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner("0:3:ccx13:fsn1:dear", "0:3:cx23:fsn1:cheap", "0:3:cpx22:fsn1:middle")
	w.values.Autoscaler.Flags["expander"] = "price"
	w.start()
	for _, pool := range []string{"cheap", "middle"} {
		w.addPod("for-" + pool)
		if node := w.awaitRunning("for-" + pool); !slices.Contains(cloud.pool(pool), node) {
			t.Errorf("the pod runs on %s, want pool %s", node, pool)
		}
		cloud.SetSoldOut("cx23", "fsn1", true)
	}
	w.expectOrders(cloud, 3, 0)
	w.expectNoFailedCall()
}

func TestEmptyPoolsAreChosenByWhatTheirNodesWillOffer(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner("0:3:cx23:fsn1:small", "0:3:ccx13:fsn1:roomy", "0:3:cax11:fsn1:arm", "0:3:cx23:hel1:north", "0:3:cx23:nbg1:zoned", "0:3:cpx22:fsn1:typed")
	w.values.Autoscaler.Flags["expander"] = "price"
	w.start()
	for pool, need := range map[string]func(*corev1.Pod){
		// The pod fits the advertised 4 GiB, and no real node of that size.
		"roomy": func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("3900Mi")
		},
		"arm":   selecting(corev1.LabelArchStable, "arm64"),
		"north": selecting("csi.hetzner.cloud/location", "hel1"),
		"zoned": selecting(corev1.LabelTopologyZone, "nbg1-dc3"),
		"typed": selecting(corev1.LabelInstanceTypeStable, "cpx22"),
	} {
		w.addPod("for-"+pool, need)
		if node := w.awaitRunning("for-" + pool); !slices.Contains(cloud.pool(pool), node) {
			t.Errorf("the pod runs on %s, want pool %s", node, pool)
		}
	}
	w.expectOrders(cloud, 5, 0)
}
