package bench

import (
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/paired"
)

// BenchmarkNodeView compares the memory of a Motley whose API server holds the cluster's Nodes with one whose server holds none.
// Both hear of the same nodes from Cluster Autoscaler, and start from a warm cache, as compiling would blur the difference.
func BenchmarkNodeView(b *testing.B) {
	c := newCluster(b, nodes)
	full, empty := c.register(), controlplane.Start(b)
	warming, _ := c.startMotley()
	warming.Kill()
	measure := func(api *controlplane.Cluster) (resident, heap float64) {
		motley, ca := c.startMotley("--kubeconfig", api.Kubeconfig, "--namespace", api.Namespace(b))
		defer motley.Kill()
		c.repeatUntilRouted(motley, func() { c.askOnce(ca) })
		c.askOnce(ca)
		resident, _, err := motley.MemoryMiB()
		must(b, err)
		return resident, metric(b, motley, "go_memstats_next_gc_bytes") / (1 << 20)
	}
	var total, added, addedHeap []float64
	for range 3 {
		resident, heap := measure(full)
		baseResident, baseHeap := measure(empty)
		b.Logf("resident %.1f and %.1f MiB, heap %.1f and %.1f MiB", resident, baseResident, heap, baseHeap)
		total, added, addedHeap = append(total, resident), append(added, resident-baseResident), append(addedHeap, heap-baseHeap)
	}
	b.ReportMetric(0, "ns/op")
	paired.Within(b, "added-MiB", paired.Median(added), 15)
	paired.Within(b, "added-heap-MiB", paired.Median(addedHeap), 15)
	paired.Within(b, "steady-MiB", paired.Median(total), 200)
}
