package drainer

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// budgets holds disruption budgets by namespace.
type budgets map[string][]policyv1.PodDisruptionBudget

func (d *Drainer) budgetsOf(ctx context.Context, pods []corev1.Pod) (budgets, error) {
	all := budgets{}
	for _, pod := range pods {
		if _, listed := all[pod.Namespace]; listed {
			continue
		}
		list, err := d.client.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, failure("list poddisruptionbudgets", err)
		}
		all[pod.Namespace] = list.Items
	}
	return all, nil
}

func (b budgets) of(pod corev1.Pod) []policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(slices.Clone(b[pod.Namespace]), func(budget policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
}

// allowOneOfEach keeps a drain from starting that would only wait. The API server itself holds each eviction to the budgets.
func (b budgets) allowOneOfEach(pods []corev1.Pod) error {
	for _, pod := range pods {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		switch matching := b.of(pod); {
		case ending(pod):
		case len(matching) > 1:
			return fmt.Errorf("the pod %s has the disruption budgets %s and %s, and Kubernetes evicts no pod that has two", nameOf(pod), matching[0].Name, matching[1].Name)
		case len(matching) == 1 && ready && matching[0].Status.DisruptionsAllowed < 1:
			return fmt.Errorf("the disruption budget %s allows no eviction of the pod %s", matching[0].Name, nameOf(pod))
		}
	}
	return nil
}
