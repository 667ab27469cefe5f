package status

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/source"
)

// AutoscalerHalt reads Cluster Autoscaler's own status, since the protocol says
// nothing of readiness. It returns nil unless that status says that scaling has halted.
func AutoscalerHalt(ctx context.Context, configMaps typedv1.ConfigMapInterface) *diagnose.Problem {
	configMap, err := configMaps.Get(ctx, source.AutoscalerConfigMap, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	health := readHealth(configMap.Data["status"])
	if health.Status != "Unhealthy" {
		return nil
	}
	nodes := health.NodeCounts.Registered
	return &diagnose.Problem{
		Severity: diagnose.Error,
		Cause:    fmt.Sprintf("Cluster Autoscaler has halted all scaling: %d of %d nodes are unready, and it counts those in no group too", nodes.Unready.Total, nodes.Total),
		Fix:      diagnose.UnreadyFlagsFix,
	}
}

// clusterHealth is the part of the status that covers all nodes.
type clusterHealth struct {
	Status     string
	NodeCounts struct {
		Registered struct {
			Total   int
			Unready struct{ Total int }
		}
	}
}

// textHealth matches the status of release 1.29. Later ones write YAML.
var textHealth = regexp.MustCompile(`(?m)^Cluster-wide:\s+Health:\s+(\w+) \(ready=\d+ unready=(\d+) .* registered=(\d+)`)

// readHealth has no Status if the text is in neither format.
func readHealth(status string) clusterHealth {
	if match := textHealth.FindStringSubmatch(status); match != nil {
		health := clusterHealth{Status: match[1]}
		// Both are digits.
		health.NodeCounts.Registered.Unready.Total, _ = strconv.Atoi(match[2])
		health.NodeCounts.Registered.Total, _ = strconv.Atoi(match[3])
		return health
	}
	var reported struct {
		ClusterWide struct{ Health clusterHealth }
	}
	if yaml.Unmarshal([]byte(status), &reported) != nil {
		return clusterHealth{}
	}
	return reported.ClusterWide.Health
}
