package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/paired"
)

const nodes = 5000

func claims(b *testing.B, motley *motleyproc.Process) (total float64) {
	for _, plugin := range []string{"hetzner", "robot", "aws-passthrough"} {
		total += metric(b, motley, fmt.Sprintf(`motley_plugin_calls_total{export="claim",outcome="ok",plugin=%q}`, plugin))
	}
	return total
}

func BenchmarkSteadyLoop(b *testing.B) {
	const pairs = 11
	c, idle := newCluster(b, nodes), startIdleServer(b)
	api := c.register()
	// Under a cap, each answer about a node also sums the cost of all groups.
	motley, ca := c.startRouted(api, "--max-hourly-cost=1000")
	c.sendHeartbeats(api)
	c.loop(idle)
	claimed, cpu := claims(b, motley), cpuSeconds(b, motley)
	ratio := paired.Compare(b, pairs, func() time.Duration { return c.loop(ca) }, func() time.Duration { return c.loop(idle) })
	paired.Within(b, "ratio", ratio, 1)
	b.ReportMetric((cpuSeconds(b, motley)-cpu)/pairs, "cpu-s/loop")
	if added := claims(b, motley) - claimed; added != 0 || claimed == 0 {
		b.Errorf("%v claims routed the nodes, and then known nodes cost %v more", claimed, added)
	}
}

// BenchmarkFirstLoop also times how long it takes until every node is claimed, since a loop waits only two seconds for that.
func BenchmarkFirstLoop(b *testing.B) {
	c, idle := newCluster(b, nodes), startIdleServer(b)
	c.loop(idle)
	var untilClaimed []float64
	ratio := paired.Compare(b, 5, func() time.Duration {
		motley, ca := c.startMotley()
		defer motley.Kill()
		started := time.Now()
		took := c.loop(ca)
		if !allClaimed(b, motley) {
			c.routeAll(motley, ca)
		}
		untilClaimed = append(untilClaimed, time.Since(started).Seconds())
		return took
	}, func() time.Duration { return c.loop(idle) })
	paired.Within(b, "ratio", ratio, 3)
	b.ReportMetric(paired.Median(untilClaimed), "until-claimed-s")
}

// BenchmarkSize compares ten times the nodes with 5,000. Both start cold, so that the peak includes compiling the bundled plugins.
func BenchmarkSize(b *testing.B) {
	api := controlplane.Start(b)
	start := func(size int) (loop func() time.Duration, memory func() (steady, peak float64)) {
		c := newCluster(b, size)
		motley, ca := c.startRouted(api)
		var resident []float64
		var highest float64
		return func() time.Duration {
			took := c.loop(ca)
			now, peak, err := motley.MemoryMiB()
			must(b, err)
			resident, highest = append(resident, now), peak
			return took
		}, func() (float64, float64) { return paired.Median(resident), highest }
	}
	smallLoop, smallMemory := start(nodes)
	largeLoop, largeMemory := start(10 * nodes)
	// Ten small loops take as long as a large one, so each side lists as often.
	ratio := paired.Compare(b, 3, largeLoop, func() (total time.Duration) {
		for range 10 {
			total += smallLoop()
		}
		return total / 10
	})
	steady, peak := smallMemory()
	largeSteady, largePeak := largeMemory()
	paired.Within(b, "ratio", ratio, 11)
	paired.Within(b, "steady-MiB", steady, 200)
	paired.Within(b, "peak-MiB", peak, 350)
	paired.Within(b, "steady-ratio", largeSteady/steady, 11)
	paired.Within(b, "peak-ratio", largePeak/peak, 11)
}
