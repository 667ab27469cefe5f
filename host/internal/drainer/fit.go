package drainer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/motley/motley/host/internal/replacer"
)

// checkFit says why the pods could not run on the new Node, or is nil.
//
// Overflow moves pods that nobody asked to have moved, so it needs certainty that they all fit that one Node.
// An operator's replacement is stopped only by what rules the Node out for a pod, whatever its size.
func (d *Drainer) checkFit(ctx context.Context, old *corev1.Node, pods []corev1.Pod, move replacer.Move) error {
	if move.Overflow && len(pods) == 0 {
		return errors.New("it has no pods to move, so it is left to Cluster Autoscaler")
	}
	onto, err := d.admitting(ctx, old, pods, move)
	if err != nil || !move.Overflow {
		return err
	}
	residents, err := d.residents(ctx, old, onto, move)
	if err != nil {
		return err
	}
	return checkRoom(append(pods, residents...), onto)
}

// admitting returns the new Node, or says why it would not take one of the pods even if it had room.
func (d *Drainer) admitting(ctx context.Context, old *corev1.Node, pods []corev1.Pod, move replacer.Move) (*corev1.Node, error) {
	onto, err := d.destination(ctx, old, move)
	if err != nil || move.SkipFitCheck {
		return onto, err
	}
	for _, pod := range pods {
		why := whyBarred(pod, onto)
		if why == "" && move.Overflow {
			why = whyDoubtful(pod, old, onto)
		}
		if why == "" {
			if why, err = d.whyVolumesStay(ctx, pod, onto, move); err != nil {
				return nil, err
			}
		}
		if why != "" {
			return nil, fmt.Errorf("the pod %s would not fit the new Node: %s", nameOf(pod), why)
		}
	}
	return onto, nil
}

// destination is the new Node or, until that exists, the best guess at it.
func (d *Drainer) destination(ctx context.Context, old *corev1.Node, move replacer.Move) (*corev1.Node, error) {
	switch {
	case move.Onto != "":
		onto, err := d.client.CoreV1().Nodes().Get(ctx, move.Onto, metav1.GetOptions{})
		if err == nil && onto.Spec.Unschedulable {
			return nil, fmt.Errorf("the new Node %s is cordoned", onto.Name)
		}
		return onto, failure("get nodes", err)
	case move.Template != nil:
		return move.Template, nil
	}
	// A Node like the old one shows which pods are bound to that very Node, as by a local volume.
	twin := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new", Labels: map[string]string{}}}
	for key, value := range old.Labels {
		if value == old.Name || key == corev1.LabelHostname {
			value = twin.Name
		}
		twin.Labels[key] = value
	}
	return twin, nil
}

// whyBarred says why the scheduler would never put the pod on the Node, or nothing.
func whyBarred(pod corev1.Pod, onto *corev1.Node) string {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(onto); !matches { // A term that cannot be read matches nothing.
		return "its node selector or node affinity rules that Node out"
	}
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), onto.Spec.Taints, pod.Spec.Tolerations, repels, true); found {
		return "it does not tolerate the taint " + taint.ToString()
	}
	return ""
}

// whyDoubtful says what it would take the scheduler or the pod's images to decide, or nothing.
func whyDoubtful(pod corev1.Pod, old, onto *corev1.Node) string {
	for _, key := range []string{corev1.LabelArchStable, corev1.LabelOSStable} {
		if old.Labels[key] != onto.Labels[key] && !selectsBy(pod, key) {
			return fmt.Sprintf("it runs on %s, and has no node affinity for %s to say that its images run on %s too", old.Labels[key], key, onto.Labels[key])
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		return "it has resource claims, which Motley cannot follow"
	}
	// Pods that share one Node now can share another. In any wider domain, it depends on the other pods there.
	var apart, together []string
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule {
			apart = append(apart, spread.TopologyKey)
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		apart = append(apart, topologyKeys(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)...)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		together = topologyKeys(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for _, key := range append(slices.DeleteFunc(apart, func(key string) bool { return key == corev1.LabelHostname }), together...) {
		if old.Labels[key] != onto.Labels[key] {
			return "its place depends on other pods, by the label " + key + ", which differs there"
		}
	}
	return ""
}

func topologyKeys(terms []corev1.PodAffinityTerm) (keys []string) {
	for _, term := range terms {
		keys = append(keys, term.TopologyKey)
	}
	return keys
}

func selectsBy(pod corev1.Pod, label string) bool {
	a := pod.Spec.Affinity
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	return slices.ContainsFunc(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool { return e.Key == label })
	})
}

// residents returns the pods that the new Node has, or will have as the old one does.
func (d *Drainer) residents(ctx context.Context, old, onto *corev1.Node, move replacer.Move) ([]corev1.Pod, error) {
	if move.Onto != "" {
		return d.podsOn(ctx, move.Onto)
	}
	pods, err := d.podsOn(ctx, old.Name)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		pod.Spec.Affinity = nil // A DaemonSet binds each of its pods to one Node that way.
		return !staysWithNode(pod) || whyBarred(pod, onto) != ""
	}), err
}

func checkRoom(pods []corev1.Pod, onto *corev1.Node) error {
	needed := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(len(pods)), resource.DecimalSI)}
	for _, pod := range pods {
		for name, quantity := range resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{}) {
			sum := needed[name]
			sum.Add(quantity)
			needed[name] = sum
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		if sum, offered := needed[name], onto.Status.Allocatable[name]; sum.Cmp(offered) > 0 {
			return fmt.Errorf("its pods would not fit the new Node: they would need %s of its %s, which is %s", &sum, name, &offered)
		}
	}
	return nil
}
