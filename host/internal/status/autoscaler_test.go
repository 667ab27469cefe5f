package status

import (
	"fmt"
	"testing"
)

func TestHealthIsReadFromTheStatusOfEveryRelease(t *testing.T) {
	const text = `Cluster-autoscaler status at 2026-01-02 03:04:05.6 +0000 UTC:
Cluster-wide:
  Health:      %s (ready=2 unready=7 (resourceUnready=1) notStarted=0 longNotStarted=0 registered=9 longUnregistered=3)
               LastProbeTime:      2026-01-02 03:04:05.5 +0000 UTC m=+60.1
  ScaleUp:     NoActivity (ready=2 registered=9)

NodeGroups:
  Name:        workers
  Health:      Unhealthy (ready=0 unready=4 (resourceUnready=0) notStarted=0 longNotStarted=0 registered=4 longUnregistered=0 cloudProviderTarget=4 (minSize=0, maxSize=5))
`
	const structured = "clusterWide:\n  health:\n    status: %s\n    nodeCounts:\n      registered: {total: 9, ready: 2, unready: {total: 7}}\n"
	for _, format := range []string{text, structured} {
		for _, want := range []string{"Healthy", "Unhealthy"} {
			got := readHealth(fmt.Sprintf(format, want))
			if nodes := got.NodeCounts.Registered; got.Status != want || nodes.Total != 9 || nodes.Unready.Total != 7 {
				t.Errorf("got %+v, want %s with 7 of 9 unready, from:\n%s", got, want, format)
			}
		}
	}
	for _, status := range []string{"", "Cluster-autoscaler status at 2026-01-02 03:04:05.6 +0000 UTC:\nInitializing"} {
		if got := readHealth(status); got.Status != "" {
			t.Errorf("got %+v from %q", got, status)
		}
	}
}
