package nodeview

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
)

// candidateTaint marks a Node that Cluster Autoscaler finds unneeded.
const candidateTaint = "DeletionCandidateOfClusterAutoscaler"

// Template returns what a new Node like this one would be, or nil if there is none of the name.
func (c *Client) Template(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := c.get(ctx, name)
	if node == nil {
		return nil, err
	}
	template := backend.BlankNode()
	template.Status.Capacity, template.Status.Allocatable = node.Status.Capacity, node.Status.Allocatable
	for key, value := range node.Labels {
		if key != corev1.LabelHostname {
			template.Labels[key] = value
		}
	}
	template.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, tellsOfState)
	return template, nil
}

// tellsOfState reports whether Kubernetes or Cluster Autoscaler put a taint there for the Node's present state.
func tellsOfState(t corev1.Taint) bool {
	return t.Key == guard.DeletionTaint || t.Key == guard.ReplacementTaint || t.Key == candidateTaint ||
		strings.HasPrefix(t.Key, "node.kubernetes.io/") || strings.HasPrefix(t.Key, "node.cloudprovider.kubernetes.io/")
}
