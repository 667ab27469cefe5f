package nodeview

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
)

// What makes Cluster Autoscaler take a Ready Node for unready.
var (
	unreadyConditions = []corev1.NodeConditionType{corev1.NodeDiskPressure, corev1.NodeNetworkUnavailable}
	unreadyTaints     = []string{corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure, corev1.TaintNodeNetworkUnavailable}
	startupPrefixes   = []string{"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/"}
)

func startupOf(node *corev1.Node) guard.Startup {
	s := guard.Startup{HasGPUs: backend.HasGPUs(node.Status.Allocatable)}
	s.Held = slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(unreadyConditions, c.Type)
	})
	var others []string
	for _, t := range node.Spec.Taints {
		switch {
		case slices.Contains(unreadyTaints, t.Key), slices.ContainsFunc(startupPrefixes, func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) }):
			s.Held = true
		case !tellsOfState(t):
			others = append(others, t.Key)
		}
	}
	s.OtherTaints = strings.Join(others, " ")
	return s
}
