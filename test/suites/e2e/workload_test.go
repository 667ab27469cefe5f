//go:build e2e

package e2e

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
)

// workload is a ReplicaSet whose disruption budget lets one pod be down. It stands in for the controllers of both.
type workload struct {
	w   *world
	set *appsv1.ReplicaSet
	// stalled keeps evicted pods from being started again.
	stalled atomic.Bool
	// mostDown is the most pods that were ever down at once, after all had run.
	mostDown atomic.Int32
}

// addWorkload adds pods of which two fill a two-core machine.
func (w *world) addWorkload(name string, replicas int32) *workload {
	w.t.Helper()
	ctx, labels := w.t.Context(), map[string]string{"app": name}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "work", Image: "work"}}}}
	requesting("800m")(pod)
	selector := &metav1.LabelSelector{MatchLabels: labels}
	set, err := w.Client.AppsV1().ReplicaSets(metav1.NamespaceDefault).Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: selector, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod.Spec}},
	}, metav1.CreateOptions{})
	w.must(err)
	_, err = w.Client.PolicyV1().PodDisruptionBudgets(set.Namespace).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: new(intstr.FromInt32(1))},
	}, metav1.CreateOptions{})
	w.must(err)
	changes, err := w.Client.CoreV1().Pods(set.Namespace).Watch(ctx, metav1.ListOptions{LabelSelector: "app=" + name, ResourceVersion: "0"})
	w.must(err)

	l := &workload{w: w, set: set}
	var running sync.WaitGroup
	running.Go(func() { l.count(ctx, changes) })
	running.Go(func() {
		for range time.Tick(pollInterval) {
			if err := l.reconcile(ctx); ctx.Err() != nil {
				return
			} else if err != nil && !apierrors.IsConflict(err) {
				w.t.Error("controller stand-in:", err)
				return
			}
		}
	})
	w.t.Cleanup(running.Wait)
	return l
}

func up(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
}

// count sees every change to a pod, so it misses no moment at which the budget was broken.
func (l *workload) count(ctx context.Context, changes watch.Interface) {
	running, allRan := map[string]bool{}, false
	for event := range changes.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			break
		}
		delete(running, pod.Name)
		if event.Type != watch.Deleted && up(*pod) {
			running[pod.Name] = true
		}
		down := *l.set.Spec.Replicas - int32(len(running))
		if allRan = allRan || down == 0; allRan {
			l.mostDown.Store(max(down, l.mostDown.Load()))
		}
	}
	if ctx.Err() == nil {
		l.w.t.Error("the watch on the workload's pods ended early")
	}
}

func (l *workload) pods(ctx context.Context) ([]corev1.Pod, error) {
	list, err := l.w.Client.CoreV1().Pods(l.set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + l.set.Name})
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), err
}

// reconcile reads the budget before the pods, so that an eviction in between makes its write conflict.
func (l *workload) reconcile(ctx context.Context) error {
	budgets, replicas := l.w.Client.PolicyV1().PodDisruptionBudgets(l.set.Namespace), *l.set.Spec.Replicas
	budget, budgetErr := budgets.Get(ctx, l.set.Name, metav1.GetOptions{})
	pods, err := l.pods(ctx)
	if err := errors.Join(budgetErr, err); err != nil {
		return err
	}
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, ExpectedPods: replicas, DesiredHealthy: replicas - 1, DisruptedPods: map[string]metav1.Time{}}
	for _, pod := range pods {
		if at, evicted := budget.Status.DisruptedPods[pod.Name]; evicted {
			status.DisruptedPods[pod.Name] = at
		} else if up(pod) {
			status.CurrentHealthy++
		}
	}
	status.DisruptionsAllowed = max(status.CurrentHealthy-status.DesiredHealthy, 0)
	budget.Status = status
	if _, err := budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{}); err != nil || l.stalled.Load() {
		return err
	}
	for range int(replicas) - len(pods) {
		pod := &corev1.Pod{ObjectMeta: l.set.Spec.Template.ObjectMeta, Spec: l.set.Spec.Template.Spec}
		pod.GenerateName, pod.OwnerReferences = l.set.Name+"-", []metav1.OwnerReference{*metav1.NewControllerRef(l.set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		if _, err := l.w.Client.CoreV1().Pods(l.set.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// awaitOn waits until every pod runs, on one of the Nodes that the function names.
func (l *workload) awaitOn(what string, nodes func() []string) {
	l.w.t.Helper()
	l.w.await("every pod runs on "+what, func() bool {
		pods, err := l.pods(l.w.t.Context())
		l.w.must(err)
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !up(pod) || !slices.Contains(nodes(), pod.Spec.NodeName) })
		return len(pods) == int(*l.set.Spec.Replicas)
	})
}

// expectBudgetKept also fails if no pod was ever evicted.
func (l *workload) expectBudgetKept() {
	l.w.t.Helper()
	if down := l.mostDown.Load(); down != 1 {
		l.w.t.Errorf("%d pods were down at once, want 1", down)
	}
}
