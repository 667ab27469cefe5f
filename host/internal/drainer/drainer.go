// Package drainer drains a Node that Motley replaces, under the rules that Cluster Autoscaler (CA) has for its own drains.
package drainer

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/kubectl/pkg/drain"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/replacer"
)

// Drainer implements replacer.Cluster.
type Drainer struct {
	client kubernetes.Interface
	policy Policy
}

// New returns a drainer with a request budget of its own.
func New(config *rest.Config, policy Policy) (*Drainer, error) {
	client, err := kubernetes.NewForConfig(config)
	return &Drainer{client, policy}, err
}

// Check implements replacer.Cluster.
func (d *Drainer) Check(ctx context.Context, move replacer.Move) error {
	if err := d.checkAccess(ctx); err != nil {
		return err
	}
	node, err := d.node(ctx, move.Drain)
	if err != nil {
		return err
	}
	pods, budgets, err := d.evictable(ctx, node, move)
	if err != nil {
		return err
	}
	if err := budgets.allowOneOfEach(pods); err != nil {
		return err
	}
	return d.checkFit(ctx, node, slices.DeleteFunc(pods, ending), move)
}

// evictable returns the pods that must leave the Node, with their budgets. It fails if the policy keeps one there.
func (d *Drainer) evictable(ctx context.Context, node *corev1.Node, move replacer.Move) ([]corev1.Pod, budgets, error) {
	pods, err := d.toEvict(ctx, node.Name)
	if err != nil {
		return nil, nil, err
	}
	budgets, err := d.budgetsOf(ctx, pods)
	if err != nil {
		return nil, nil, err
	}
	return pods, budgets, d.policy.check(node, pods, budgets, move.DeleteLocalData)
}

// checkAccess finds a missing permission before a machine is bought in vain. Those to read show by themselves.
func (d *Drainer) checkAccess(ctx context.Context) error {
	for _, attributes := range []*authorizationv1.ResourceAttributes{
		{Verb: "update", Resource: "nodes"},
		{Verb: "create", Resource: "pods", Subresource: "eviction"},
	} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
		review, err := d.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return failure("create selfsubjectaccessreviews", err)
		}
		if !review.Status.Allowed {
			return forbidden(attributes.Verb + " " + path.Join(attributes.Resource, attributes.Subresource))
		}
	}
	return nil
}

func forbidden(access string) error {
	return fmt.Errorf("%w: Motley's ClusterRole must let it %s. The current chart and deploy/patch/resources.yaml grant that", replacer.ErrForbidden, access)
}

// failure puts an error of the API server into words. access is a verb and a resource, as a ClusterRole has them.
func failure(access string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return forbidden(access)
	}
	return fmt.Errorf("the API server failed to %s: %w", access, err)
}

func (d *Drainer) node(ctx context.Context, of guard.Drain) (*corev1.Node, error) {
	node, err := d.client.CoreV1().Nodes().Get(ctx, of.Node, metav1.GetOptions{})
	if err == nil && string(node.UID) != of.UID {
		return nil, errors.New("its Node has registered anew")
	}
	return node, failure("get nodes", err)
}

// Taint implements replacer.Cluster.
func (d *Drainer) Taint(ctx context.Context, under guard.Drain) error {
	_, err := d.mark(ctx, under, true)
	return err
}

// mark taints and cordons the Node. It sets CA's own taint too, by which CA, kube-proxy and load balancers know that a Node is leaving.
// CA lifts that one and the cordon whenever it starts, so each round sets them again.
func (d *Drainer) mark(ctx context.Context, under guard.Drain, first bool) (node *corev1.Node, _ error) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if node, err = d.node(ctx, under); err != nil {
			return err
		}
		own, autoscalers := taintOf(node, guard.ReplacementTaint), taintOf(node, guard.DeletionTaint)
		switch marked := own != nil && own.Value == under.Value(); {
		case marked && autoscalers != nil && node.Spec.Unschedulable:
			return nil
		case marked:
		case !first:
			return replacer.ErrLifted
		case own != nil || autoscalers != nil:
			return errors.New("its Node is under another drain")
		}
		for _, key := range []string{guard.ReplacementTaint, guard.DeletionTaint} {
			if taintOf(node, key) == nil {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: under.Value(), Effect: corev1.TaintEffectNoSchedule})
			}
		}
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, guard.CordonedKey, under.Value())
		}
		// CA's usual roles do not allow the patch with which kubectl cordons.
		_, err = d.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return failure("update nodes", err)
	})
	return node, err
}

func taintOf(node *corev1.Node, key string) *corev1.Taint {
	if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }); i >= 0 {
		return new(node.Spec.Taints[i])
	}
	return nil
}

// Evict implements replacer.Cluster.
func (d *Drainer) Evict(ctx context.Context, move replacer.Move) error {
	node, err := d.mark(ctx, move.Drain, false)
	if err != nil {
		return err
	}
	pods, _, err := d.evictable(ctx, node, move)
	if err != nil {
		return err
	}
	// A pod may have come since the check, and the new Node may have been cordoned or tainted.
	if running := slices.DeleteFunc(slices.Clone(pods), ending); len(running) > 0 {
		if _, err := d.admitting(ctx, node, running, move); err != nil {
			return err
		}
	}
	if len(pods) == 0 {
		// The other pods may have needed these until now.
		if pods, err = d.podsOn(ctx, node.Name); err != nil {
			return err
		}
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !asksForEviction(pod, move.Drain.Began()) })
	}
	return d.evict(ctx, pods)
}

// Occupant implements scaler.Pods.
func (d *Drainer) Occupant(ctx context.Context, node string) (string, error) {
	pods, err := d.toEvict(ctx, node)
	if len(pods) == 0 {
		return "", err
	}
	return nameOf(pods[0]), nil
}

// evict asks each pod once, where kubectl would wait and repeat: the guard must be asked again before each round.
func (d *Drainer) evict(ctx context.Context, pods []corev1.Pod) error {
	if len(pods) == 0 {
		return nil
	}
	cause := fmt.Errorf("waiting for %d pod(s) to end, such as %s", len(pods), nameOf(pods[0]))
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		switch err := d.helper(ctx).EvictPod(pod, policyv1.SchemeGroupVersion); {
		case err == nil || apierrors.IsNotFound(err):
		case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
			cause = fmt.Errorf("waiting for the disruption budget of the pod %s", nameOf(pod))
		default:
			// An admission webhook also answers "forbidden", so that is no sign of missing RBAC here.
			cause = fmt.Errorf("the pod %s cannot be evicted yet: %w", nameOf(pod), err)
		}
	}
	return cause
}

// helper forces nothing in the end: Policy decides which pods may go, and no pod is deleted but by eviction.
func (d *Drainer) helper(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: d.client, GracePeriodSeconds: -1, SkipWaitForDeleteTimeoutSeconds: int(stuckAfter.Seconds()),
		Force: true, DeleteEmptyDirData: true, IgnoreAllDaemonSets: true,
		AdditionalFilters: []drain.PodFilter{func(pod corev1.Pod) drain.PodDeleteStatus {
			if staysWithNode(pod) || finished(pod) {
				return drain.MakePodDeleteStatusSkip()
			}
			return drain.MakePodDeleteStatusOkay()
		}},
	}
}

// toEvict returns the pods that must have left before the machine is deleted.
func (d *Drainer) toEvict(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, errs := d.helper(ctx).GetPodsForDeletion(node)
	switch {
	case list == nil:
		return nil, failure("list pods", errors.Join(errs...))
	case len(errs) > 0:
		return nil, failure("get daemonsets", errs[0])
	}
	return list.Pods(), nil
}

// podsOn returns all that run on a Node, or are about to.
func (d *Drainer) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := d.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return nil, failure("list pods", err)
	}
	return slices.DeleteFunc(list.Items, finished), nil
}

func nameOf(pod corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
