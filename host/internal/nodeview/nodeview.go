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
		if node == nil {
			return err
		}
		marked := untaint(node, drain)
		if !marked {
			return nil
		}
		_, err = c.nodes.Update(ctx, node, metav1.UpdateOptions{})
		lifted = err == nil
		return err
	})
	return lifted, err
}

// untaint reports whether the Node had any mark of the drain. Those of Motley's own go one by one, since someone may have lifted only some.
func untaint(node *corev1.Node, drain guard.Drain) bool {
	if string(node.UID) != drain.UID || (!drain.Replacing() && trim(node).Taint != drain.Taint) {
		return false
	}
	taints := len(node.Spec.Taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return (t.Key == guard.DeletionTaint || t.Key == guard.ReplacementTaint) && t.Value == drain.Value()
	})
	cordoned := !drain.Replacing() || node.Annotations[guard.CordonedKey] == drain.Value()
	if cordoned {
		delete(node.Annotations, guard.CordonedKey)
		node.Spec.Unschedulable = node.Spec.Unschedulable && trim(node).Taint != ""
	}
	return cordoned || len(node.Spec.Taints) < taints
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
