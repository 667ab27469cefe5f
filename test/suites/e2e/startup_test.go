//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const gpu = "nvidia.com/gpu"

// addSlowHetzner adds a pool with these overrides, whose servers register as boot leaves them.
func (w *world) addSlowHetzner(overrides string, boot func(*machine)) *hetzner {
	w.t.Helper()
	cloud := w.newHetzner(workers)
	w.values.Manifests["hetzner"] = "overrides: {workers: " + overrides + "}"
	w.kubelets.watch(func() []machine {
		machines := cloud.machines()
		for i := range machines {
			boot(&machines[i])
		}
		return machines
	})
	return cloud
}

func (w *world) editNode(name string, edit func(*corev1.Node)) {
	w.t.Helper()
	nodes := w.Client.CoreV1().Nodes()
	for _, update := range []func(*corev1.Node) (*corev1.Node, error){
		func(n *corev1.Node) (*corev1.Node, error) {
			return nodes.UpdateStatus(w.t.Context(), n, metav1.UpdateOptions{})
		},
		func(n *corev1.Node) (*corev1.Node, error) {
			return nodes.Update(w.t.Context(), n, metav1.UpdateOptions{})
		},
	} {
		w.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
			node, err := nodes.Get(w.t.Context(), name, metav1.GetOptions{})
			if err == nil {
				edit(node)
				_, err = update(node)
			}
			return err
		}))
	}
}

func requestingGPU(pod *corev1.Pod) {
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
}

func TestOnePodBuysOneMachineThatBootsSlowly(t *testing.T) {
	const options = "options: {scaleDownUnneededTime: 1h}"
	const gpus = "template: {capacity: {" + gpu + ": 1}}"
	withoutDevicePlugin := func(m *machine) { m.labels["hcloud/gpu-node"] = "true" }
	for name, c := range map[string]struct {
		overrides string
		boot      func(*machine)
		needs     []func(*corev1.Pod)
	}{
		"options and NotReady": {options, func(m *machine) { m.unready = true }, nil},
		"options and a startup taint": {options, func(m *machine) {
			m.taints = []corev1.Taint{{Key: "startup-taint.cluster-autoscaler.kubernetes.io/cni", Effect: corev1.TaintEffectNoSchedule}}
		}, nil},
		"GPUs":             {gpus, withoutDevicePlugin, []func(*corev1.Pod){requestingGPU}},
		"options and GPUs": {options + ", " + gpus, withoutDevicePlugin, []func(*corev1.Pod){requestingGPU}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			cloud := w.addSlowHetzner("{"+c.overrides+"}", c.boot)
			w.start()
			w.addPod("pending", c.needs...)
			w.await("a server joins", func() bool { return slices.ContainsFunc(cloud.pool("workers"), w.hasNode) })
			w.awaitLoops(10)
			w.expectOrders(cloud, 1, 0)

			w.editNode(cloud.pool("workers")[0], func(n *corev1.Node) {
				n.Spec.Taints, n.Status.Conditions[0].Status = nil, corev1.ConditionTrue
				n.Status.Capacity[gpu], n.Status.Allocatable[gpu] = resource.MustParse("1"), resource.MustParse("1")
			})
			w.awaitRunning("pending")
			w.awaitLoops(4)
			if c.overrides != gpus {
				// The options hold again, or the empty node would go within two seconds.
				w.deletePod("pending")
				w.awaitLoops(8)
			}
			w.expectOrders(cloud, 1, 0)
			w.expectNoFailedCall()
		})
	}
}

func TestGroupWithoutATemplateGrowsWhileItsOnlyNodeIsCordoned(t *testing.T) {
	w := newWorld(t)
	// Past the limit of entries, the whole template is left out.
	labels := ""
	for i := range 250 {
		labels += fmt.Sprintf("l%d: a, ", i)
	}
	cloud := w.addSlowHetzner("{minSize: 1, template: {labels: {"+labels+"}}}", func(*machine) {})
	only := cloud.AddPoolServer("workers").Name
	w.joinNow()
	w.Kubectl(t, "cordon", only)
	w.start()
	w.addPod("pending")
	if node := w.awaitRunning("pending"); node == only {
		t.Errorf("the pod runs on the cordoned %s", node)
	}
	if _, ok := w.motley.Status().Problem("template is left out"); !ok {
		t.Error("the group has a template, so this test proves nothing")
	}
}
