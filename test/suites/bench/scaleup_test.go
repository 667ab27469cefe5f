package bench

import (
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/paired"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/sim/hetznersim"
)

// BenchmarkScaleUp compares Motley's CPU time for 300 creates, the ledger's writes included, at 10,000 nodes and at 1,000.
// No loop runs meanwhile, since a loop's cost does grow with the cluster.
func BenchmarkScaleUp(b *testing.B) {
	large, small := startScaleUps(b, 10_000), startScaleUps(b, 1000)
	paired.Within(b, "ratio", paired.Compare(b, 5, large, small), 1.5)
}

// startScaleUps returns a function that measures one scale-up, and then takes it back.
func startScaleUps(b *testing.B, size int) func() time.Duration {
	const pool, creates = "pool0", 300
	c := newClusterIn(b, project.Start(hetznersim.Options{RateLimit: 1 << 30}), size)
	api := c.register()
	motley, ca := c.startMotley("--kubeconfig", api.Kubeconfig, "--namespace", api.Namespace(b))
	c.repeatUntilRouted(motley, func() { c.askOnce(ca) })
	// settled returns the CPU time once it has stopped growing. Asking for /metrics would itself cost by the node.
	settled := func() (cpu time.Duration) {
		await(b, "Motley to be idle", func() bool {
			before, err := motley.CPU()
			must(b, err)
			time.Sleep(200 * time.Millisecond)
			cpu, err = motley.CPU()
			must(b, err)
			return cpu-before <= 10*time.Millisecond
		})
		return cpu
	}
	awaitPool := func(size int) {
		await(b, "the listing", func() bool {
			view, err := ca.Loop(b.Context())
			must(b, err)
			time.Sleep(time.Second)
			return len(view.Groups[pool].Instances) == size
		})
	}
	scaleUp := func() time.Duration {
		awaitPool(len(c.managed) / pools)
		awaitQuiet(b, motley)
		before, sent := settled(), c.Count("POST /servers")
		must(b, ca.Increase(b.Context(), pool, creates))
		await(b, "the creates", func() bool { return c.Count("POST /servers") >= sent+creates })
		took := settled() - before

		var made []autoscaler.Node
		for _, server := range c.Servers()[len(c.managed):] {
			made = append(made, autoscaler.FakeNode(server.ProviderID()))
		}
		if len(made) != creates {
			b.Fatalf("%d servers were made", len(made))
		}
		awaitPool(len(c.managed)/pools + creates)
		must(b, ca.Delete(b.Context(), pool, made...))
		await(b, "the deletes", func() bool { return len(c.Servers()) == len(c.managed) })
		return took
	}
	scaleUp() // The first also starts the plugin's instances, at a cost that would favour the ratio.
	return scaleUp
}
