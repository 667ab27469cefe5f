//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/paired"
)

// BenchmarkAutoscalerLoop times loops with nothing pending, by Cluster Autoscaler's own metric. Every node is an empty
// server in one of ten pools. The in-tree provider and Motley take turns on the same cluster, both under the chart's flags.
func BenchmarkAutoscalerLoop(b *testing.B) {
	const pools, pairs = 10, 5
	for _, nodes := range []int{100, 1000, 5000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			w := newWorld(b)
			var specs []string
			inTree := []string{"--cloud-provider=hetzner", "--cloud-config="}
			for i := range pools {
				specs = append(specs, fmt.Sprint("0:5000:cx23:fsn1:pool", i))
				inTree = append(inTree, "--nodes="+specs[i])
			}
			cloud := w.newHetzner(specs...)
			for i := range nodes {
				cloud.AddPoolServer(fmt.Sprint("pool", i%pools))
			}
			w.addNodes(cloud.machines()...)
			maps.Copy(w.values.Autoscaler.Flags, map[string]string{"scale-down-unneeded-time": "1h", "max-bulk-soft-taint-count": "0"})
			install.Chart(b, w.Cluster, namespace, w.values)

			ratio := paired.Compare(b, pairs, func() time.Duration {
				pod := w.newReplica()
				motley := w.startMotley(pod)
				defer motley.Kill()
				took := w.meanLoop(pod)
				if managed := motley.Status().Nodes.Managed; managed != nodes {
					b.Fatalf("Motley manages %d nodes", managed)
				}
				return took
			}, func() time.Duration { return w.meanLoop(w.newReplica(), inTree...) })
			b.ReportMetric(ratio, "ratio")
		})
	}
}

// meanLoop runs the pod's Cluster Autoscaler for a few loops, and fails unless they got as far as finding unneeded nodes.
func (w *world) meanLoop(pod *install.Pod, flags ...string) time.Duration {
	const warmUp, measured = 2, 4
	args, _ := pod.Container("cluster-autoscaler")
	_, cloudSettings := pod.Container("motley")
	// A killed leader's lease would hold each new one up.
	w.autoscaler = w.runAutoscaler(pod.Address("8085"), slices.Concat(args, flags, []string{"--leader-elect=false"}), cloudSettings)
	defer w.autoscaler.Kill()

	w.awaitLoops(warmUp)
	count, seconds := w.autoscaler.loopTime()
	w.awaitLoops(measured)
	laterCount, laterSeconds := w.autoscaler.loopTime()
	if w.expectNoFailedCall(); !regexp.MustCompile(`_unneeded_nodes_count [1-9]`).MatchString(w.autoscaler.metrics()) {
		w.t.Fatalf("with the flags %q, Cluster Autoscaler found no node unneeded", flags)
	}
	return time.Duration((laterSeconds - seconds) / float64(laterCount-count) * float64(time.Second))
}
