//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// A machine is what a kubelet would register. By default it is too small for the pod of [world.addPod].
type machine struct {
	name, providerID    string
	labels, annotations map[string]string
	cpu, memory         string
	unready             bool
	taints              []corev1.Taint
}

func (m machine) node() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: m.name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, m.labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cmp.Or(m.cpu, "500m")),
		corev1.ResourceMemory: resource.MustParse(cmp.Or(m.memory, "1Gi")),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	taints := slices.Clone(m.taints)
	if m.unready {
		ready.Status = corev1.ConditionFalse
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: labels, Annotations: m.annotations},
		Spec:       corev1.NodeSpec{ProviderID: m.providerID, Taints: taints},
		Status:     corev1.NodeStatus{Capacity: capacity, Allocatable: capacity, Conditions: []corev1.NodeCondition{ready}},
	}
}

// kubelets stands in for every kubelet and cloud controller: running machines join, the Nodes
// of vanished ones go, bound pods run, and deleted pods end.
type kubelets struct {
	client kubernetes.Interface

	mu     sync.Mutex
	clouds []func() []machine
	joined map[string]bool
}

func (k *kubelets) watch(running func() []machine) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.clouds = append(k.clouds, running)
}

func (k *kubelets) run(ctx context.Context, report func(...any)) {
	for range time.Tick(pollInterval) {
		err := errors.Join(k.syncNodes(ctx), k.syncPods(ctx))
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			report("kubelet stand-in:", err)
			return
		}
	}
}

func (k *kubelets) syncNodes(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	nodes := k.client.CoreV1().Nodes()
	gone := maps.Clone(k.joined)
	for _, running := range k.clouds {
		for _, m := range running() {
			delete(gone, m.name)
			if !k.joined[m.name] {
				if _, err := nodes.Create(ctx, m.node(), metav1.CreateOptions{}); err != nil {
					return err
				}
				k.joined[m.name] = true
			}
		}
	}
	for name := range gone {
		if err := nodes.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		delete(k.joined, name)
	}
	return nil
}

func (k *kubelets) syncPods(ctx context.Context) error {
	pods := k.client.CoreV1().Pods(metav1.NamespaceDefault)
	bound, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		return err
	}
	for _, pod := range bound.Items {
		switch {
		case pod.DeletionTimestamp != nil:
			err = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		case pod.Status.Phase == corev1.PodPending:
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
			_, err = pods.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}
