package status

import (
	"context"
	"fmt"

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
	var reported struct {
		ClusterWide struct {
			Health struct {
				Status     string
				NodeCounts struct {
					Registered struct {
						Total   int
						Unready struct{ Total int }
					}
				}
			}
		}
	}
	if yaml.Unmarshal([]byte(configMap.Data["status"]), &reported) != nil || reported.ClusterWide.Health.Status != "Unhealthy" {
		return nil
	}
	nodes := reported.ClusterWide.Health.NodeCounts.Registered
	return &diagnose.Problem{
		Severity: diagnose.Error,
		Cause:    fmt.Sprintf("Cluster Autoscaler has halted all scaling: %d of %d nodes are unready, and it counts those in no group too", nodes.Unready.Total, nodes.Total),
		Fix:      diagnose.UnreadyFlagsFix,
	}
}
