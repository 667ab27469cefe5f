package drainer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CA's annotations.
const (
	scaleDownDisabledKey = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	safeToEvictKey       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeVolumesKey       = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	daemonSetPodKey      = "cluster-autoscaler.kubernetes.io/daemonset-pod"
	evictDaemonKey       = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
)

const (
	// stuckAfter is how long past its grace period CA waits for a pod to end.
	stuckAfter = 30 * time.Second
	// systemPodAge is when CA evicts a pod of kube-system although it has no disruption budget.
	systemPodAge = time.Hour
)

// Policy holds CA's flags --skip-nodes-with-local-storage, --skip-nodes-with-system-pods and --skip-nodes-with-custom-controller-pods.
type Policy struct{ SkipLocalStorage, SkipSystemPods, SkipCustomControllers bool }

// annotation takes any letter case, so that a "False" protects a pod as its author meant.
func annotation(object metav1.ObjectMeta, key string) string {
	return strings.ToLower(strings.TrimSpace(object.Annotations[key]))
}

// check says why CA would not drain the Node of these pods, or is nil.
func (p Policy) check(node *corev1.Node, pods []corev1.Pod, budgets budgets, deleteLocalData bool) error {
	if annotation(node.ObjectMeta, scaleDownDisabledKey) == "true" {
		return fmt.Errorf("its Node has the annotation %s=true", scaleDownDisabledKey)
	}
	p.SkipLocalStorage = p.SkipLocalStorage && !deleteLocalData
	for _, pod := range pods {
		if why := p.whyKeep(pod, budgets); why != "" && pod.DeletionTimestamp == nil {
			return fmt.Errorf("the pod %s %s", nameOf(pod), why)
		}
	}
	return nil
}

func (p Policy) whyKeep(pod corev1.Pod, budgets budgets) string {
	const unless = ", and lacks the annotation " + safeToEvictKey + "=true"
	owner := metav1.GetControllerOf(&pod)
	switch safe := annotation(pod.ObjectMeta, safeToEvictKey); {
	case pod.Annotations[safeToEvictKey] == "true":
	case safe == "false" || safe == "on-completion":
		return "has the annotation " + safeToEvictKey + "=" + safe
	case owner == nil:
		return "has no controller to start it again" + unless
	case p.SkipCustomControllers && !slices.Contains([]string{"ReplicaSet", "StatefulSet", "Job", "ReplicationController"}, owner.Kind):
		return "belongs to a " + owner.Kind + unless
	case p.SkipSystemPods && pod.Namespace == metav1.NamespaceSystem && len(budgets.of(pod)) == 0 && time.Since(pod.CreationTimestamp.Time) < systemPodAge:
		return "is a system pod without a disruption budget, and less than an hour old"
	case p.SkipLocalStorage && localVolume(pod) != "":
		return "keeps data on the Node in its volume " + localVolume(pod) + ", which its annotation " + safeVolumesKey + " does not name"
	}
	return ""
}

// localVolume names one that would be lost and is not said to be safe to lose, or nothing.
func localVolume(pod corev1.Pod) string {
	safe := strings.FieldsFunc(pod.Annotations[safeVolumesKey], func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
	for _, v := range pod.Spec.Volumes {
		if (v.HostPath != nil || (v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory)) && !slices.Contains(safe, v.Name) {
			return v.Name
		}
	}
	return ""
}

func finished(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ending(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// staysWithNode reports whether each Node has such a pod of its own.
func staysWithNode(pod corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(&pod)
	return mirror || (owner != nil && owner.Kind == "DaemonSet") || pod.Annotations[daemonSetPodKey] == "true"
}

// asksForEviction is for a DaemonSet's pod that wants to end in order. One that its controller has started again since the drain began is left.
func asksForEviction(pod corev1.Pod, drainBegan time.Time) bool {
	stuck := ending(pod) && time.Since(pod.DeletionTimestamp.Time) > stuckAfter
	return annotation(pod.ObjectMeta, evictDaemonKey) == "true" && pod.CreationTimestamp.Time.Before(drainBegan) && !stuck
}
