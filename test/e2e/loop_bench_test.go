//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/motley/motley/test/install"
	"github.com/motley/motley/test/paired"
)

// BenchmarkAutoscalerLoop times loops with nothing pending, by Cluster Autoscaler's own metric. Every node is an empty
// server in one of ten pools. The in-tree provider and Motley take turns on the same cluster.
func BenchmarkAutoscalerLoop(b *testing.B) {
	const pools, pairs, warmUp, measured = 10, 5, 2, 4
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
			meanLoop := func() time.Duration {
				w.awaitLoops(warmUp)
				count, seconds := w.autoscaler.loopTime()
				w.awaitLoops(measured)
				laterCount, laterSeconds := w.autoscaler.loopTime()
				w.autoscaler.Kill()
				w.autoscaler = nil
				return time.Duration((laterSeconds - seconds) / float64(laterCount-count) * float64(time.Second))
			}

			for _, variable := range w.values.Env {
				settings.env[variable.Name] = variable.Value
			}
			var flags []string
			for name, value := range quiet {
				flags = append(flags, "--"+name+"="+value)
			}
			maps.Copy(w.values.Autoscaler.Flags, quiet)
			install.Chart(b, w.Cluster, namespace, w.values)
			paired.Compare(b, pairs, func() time.Duration {
				pod := w.newReplica()
				w.motley = w.startMotley(pod)
				defer w.motley.Kill()
				// A killed leader's lease would hold each new one up.
				args, env := pod.Container("cluster-autoscaler")
				w.autoscaler = w.runAutoscaler(pod.Address("8085"), append(args, "--leader-elect=false"), env)
				took := meanLoop()
				if managed := w.motley.Status().Nodes.Managed; managed != nodes {
					b.Fatalf("Motley manages %d nodes", managed)
				}
				return took
			}, func() time.Duration {
				w.startInTree(settings, flags...)
				return meanLoop()
			})
		})
	}
}
