//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"testing"
)

// BenchmarkAutoscalerLoop times loops with nothing pending, by Cluster Autoscaler's own metric. Every node is an empty
// server in one of ten pools. The in-tree provider runs first, and then Motley on the same cluster.
func BenchmarkAutoscalerLoop(b *testing.B) {
	const pools, warmUp, measured = 10, 2, 5
	quiet := map[string]string{"scale-down-unneeded-time": "1h", "max-bulk-soft-taint-count": "0"}
	for _, nodes := range []int{100, 1000, 5000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			w := newWorld(b)
			settings := inTreeSettings{env: map[string]string{}}
			for i := range pools {
				settings.pools = append(settings.pools, fmt.Sprint("0:5000:cx23:fsn1:pool", i))
			}
			cloud := w.newHetzner(settings.pools...)
			for i := range nodes {
				cloud.AddPoolServer(fmt.Sprint("pool", i%pools))
			}
			w.addNodes(cloud.machines()...)
			meanLoop := func() float64 {
				w.awaitLoops(warmUp)
				count, seconds := w.autoscaler.loopTime()
				w.awaitLoops(measured)
				laterCount, laterSeconds := w.autoscaler.loopTime()
				return (laterSeconds - seconds) / float64(laterCount-count)
			}

			for _, variable := range w.values.Env {
				settings.env[variable.Name] = variable.Value
			}
			var flags []string
			for name, value := range quiet {
				flags = append(flags, "--"+name+"="+value)
			}
			w.startInTree(settings, flags...)
			inTree := meanLoop()
			w.autoscaler.Kill()

			w.autoscaler = nil
			maps.Copy(w.values.Autoscaler.Flags, quiet)
			w.start()
			motley := meanLoop()
			if managed := w.motley.Status().Nodes.Managed; managed != nodes {
				b.Fatalf("Motley manages %d nodes", managed)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(motley, "motley-s")
			b.ReportMetric(inTree, "in-tree-s")
			b.ReportMetric(motley/inTree, "ratio")
		})
	}
}
