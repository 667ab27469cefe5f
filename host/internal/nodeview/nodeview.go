// Package nodeview is Motley's own view of the cluster's Nodes, trimmed to what the guard needs.
package nodeview

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/motley/motley/host/internal/guard"
)

// Client reads Nodes, and lifts the taints of drains that came to nothing.
type Client struct{ nodes typedv1.NodeInterface }

// New returns a client with a request budget of its own, so that a large scale-down waits for nothing else.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.ContentType = 200, 400, runtime.ContentTypeProtobuf
	client, err := typedv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{client.Nodes()}, nil
}

// Get reads a Node from the API server. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, name string) (*guard.Node, error) {
	node, err := c.get(ctx, name)
	if node == nil {
		return nil, err
	}
	return new(trim(node)), nil
}

func (c *Client) get(ctx context.Context, name string) (*corev1.Node, error) {
	// The name may be a plugin's word.
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	node, err := c.nodes.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return node, nil
}

// Lift makes a Node schedulable again if it is still under this drain, and reports whether it was.
// It updates the Node, because Cluster Autoscaler's usual roles do not allow a patch.
func (c *Client) Lift(ctx context.Context, drain guard.Drain) (lifted bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := c.get(ctx, drain.Node)
		if node == nil || new(trim(node)).Drain() != drain {
			return err
		}
		untaint(node, drain)
		_, err = c.nodes.Update(ctx, node, metav1.UpdateOptions{})
		lifted = err == nil
		return err
	})
	return lifted, err
}

// untaint leaves a cordon that was there before a drain of Motley's own.
func untaint(node *corev1.Node, drain guard.Drain) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return (t.Key == guard.DeletionTaint || t.Key == guard.ReplacementTaint) && t.Value == drain.Value()
	})
	if !drain.Replacing() || metav1.HasAnnotation(node.ObjectMeta, guard.CordonedKey) {
		node.Spec.Unschedulable = false
	}
	delete(node.Annotations, guard.CordonedKey)
}

func trim(node *corev1.Node) guard.Node {
	trimmed := guard.Node{
		Name: node.Name, UID: string(node.UID), ProviderID: node.Spec.ProviderID,
		Created: node.CreationTimestamp.Time, Ignored: guard.Ignored(node.Labels, node.Annotations),
		Ready: slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		Startup: startupOf(node),
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == guard.ReplacementTaint || (taint.Key == guard.DeletionTaint && trimmed.Taint == "") {
			trimmed.Taint = taint.Key + "=" + taint.Value
		}
	}
	return trimmed
}
