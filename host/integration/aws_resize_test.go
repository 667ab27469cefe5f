package integration

import (
	"slices"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/awssim"
)

func loopTimes(h *hosttest.Host, times int, nodes []autoscaler.Node) (workers autoscaler.Group) {
	for range times {
		workers = h.Loop(nodes...).Groups["workers"]
	}
	return workers
}

func (r awsRegion) wantDesired(t *testing.T, want int) {
	t.Helper()
	scaledIn := slices.ContainsFunc(r.Terminations(), func(ended awssim.Termination) bool { return ended.ScaleIn })
	if desired := r.Desired("workers"); desired != want || scaledIn {
		t.Fatalf("desired %d, terminations %+v; want %d and none of AWS's choice", desired, r.Terminations(), want)
	}
}

func TestAWSStaleReadsNeverUndoAChange(t *testing.T) {
	h, region := startAWS(t, awssim.Group{Max: 20, Desired: 3})
	nodes := region.nodes()
	h.Loop(nodes...)

	region.SetStale(true)
	must(t, h.CA.Increase(t.Context(), "workers", 5))
	loopTimes(h, 9, nodes)
	must(t, h.CA.Increase(t.Context(), "workers", 1))
	loopTimes(h, 2, nodes)
	region.wantDesired(t, 8)
	region.SetStale(false)
	loopTimes(h, 8, nodes)
	region.wantDesired(t, 9)

	nodes = region.nodes()
	h.Loop(nodes...)
	region.SetStale(true)
	must(t, h.CA.Delete(t.Context(), "workers", nodes[:3]...))
	h.Settle()
	must(t, h.CA.Increase(t.Context(), "workers", 1))
	h.Loop(nodes[3:]...)
	region.SetStale(false)
	loopTimes(h, 6, nodes[3:])
	region.wantDesired(t, 7)
}

func TestAWSScalesByWhatIsAskedDuringASurge(t *testing.T) {
	h, region := startAWS(t, awssim.Group{Max: 20, Desired: 4})
	h.Loop(region.nodes()...)
	region.Surge("workers", 4)
	loopTimes(h, 8, region.nodes())

	region.SetManual(true)
	must(t, h.CA.Increase(t.Context(), "workers", 1))
	// Were the placeholder dropped, Cluster Autoscaler would ask again in every loop.
	if target := loopTimes(h, 5, region.nodes()).Target; target != 9 {
		t.Errorf("the target is %d while the ninth instance is awaited", target)
	}
	region.SetManual(false)
	region.Step()
	region.wantDesired(t, 5)

	loopTimes(h, 3, region.nodes())
	region.SetLifecycleLag(true)
	must(t, h.CA.Delete(t.Context(), "workers", region.nodes()[4:6]...))
	h.Settle()
	region.wantDesired(t, 3)
	region.SetLifecycleLag(false)
	region.EndSurge("workers")
	h.LoopUntil("the group coming to rest", 40, func(v autoscaler.View) bool { return v.Groups["workers"].Target == 3 }, region.nodes()...)
	region.wantDesired(t, 3)
}
