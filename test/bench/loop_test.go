package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/motley/motley/test/modules"
	"github.com/motley/motley/test/motleyproc"
	"github.com/motley/motley/test/paired"
)

const nodes = 5000

func claims(b *testing.B, motley *motleyproc.Process) (total float64) {
	for _, plugin := range []string{"hetzner", "robot", "aws-passthrough"} {
		count, err := motley.Metric(fmt.Sprintf(`motley_plugin_calls_total{export="claim",outcome="ok",plugin=%q}`, plugin))
		must(b, err)
		total += count
	}
	return total
}

func BenchmarkSteadyLoop(b *testing.B) {
	c, idle := newCluster(b, nodes), startIdleServer(b)
	motley, ca := c.startMotley()
	c.routeAll(motley, ca)
	c.loop(idle)
	before := claims(b, motley)
	paired.Compare(b, 11, func() time.Duration { return c.loop(ca) }, func() time.Duration { return c.loop(idle) })
	added := claims(b, motley) - before
	if b.ReportMetric(added, "claims"); added != 0 || before == 0 {
		b.Errorf("%v claims routed the nodes, and then known nodes cost %v more", before, added)
	}
}

func BenchmarkFirstLoop(b *testing.B) {
	c, idle := newCluster(b, nodes), startIdleServer(b)
	c.loop(idle)
	var claimed []float64
	paired.Compare(b, 5, func() time.Duration {
		motley, ca := c.startMotley()
		defer motley.Kill()
		took := c.loop(ca)
		claimed = append(claimed, claims(b, motley))
		return took
	}, func() time.Duration { return c.loop(idle) })
	b.ReportMetric(paired.Median(claimed), "claims")
}

// BenchmarkBusyLoop keeps a plugin at work for the whole of a loop, and compares that with a quiet loop of the same process.
func BenchmarkBusyLoop(b *testing.B) {
	faulty := modules.Build(b, "test/fixtures/faulty")
	hetzner, err := os.ReadFile(filepath.Join(modules.Root(), "plugins", "hetzner", "plugin.yaml"))
	must(b, err)
	for name, disturb := range map[string]func(c *cluster){
		// A new revision's trial lists all 2,500 servers and claims them again. One follows another.
		"listing":   func(c *cluster) { c.put("hetzner.yaml", fmt.Appendf(nil, "%s# %d\n", hetzner, time.Now().UnixNano())) },
		"compiling": func(c *cluster) { c.put("busy.wasm", distinct(faulty)) },
		"spinning": func(c *cluster) {
			c.put("busy.yaml", fmt.Appendf(nil, "module: faulty\nconfig: {whenListing: loop, at: %d}\nlimits: {callTimeout: 2s}", time.Now().UnixNano()))
		},
	} {
		b.Run(name, func(b *testing.B) {
			c := newCluster(b, nodes)
			c.put("faulty.wasm", faulty)
			motley, ca := c.startMotley("--cache-dir", b.TempDir())
			c.routeAll(motley, ca)
			paired.Compare(b, 5, func() time.Duration {
				done := make(chan time.Duration)
				go func() { done <- c.loop(ca) }()
				for {
					disturb(c)
					select {
					case took := <-done:
						return took
					case <-time.After(300 * time.Millisecond):
					}
				}
			}, func() time.Duration {
				_ = os.Remove(filepath.Join(c.plugins, "busy.yaml")) // Only one of the three has it.
				awaitQuiet(b, motley)
				return c.loop(ca)
			})
		})
	}
}

func awaitQuiet(b *testing.B, motley *motleyproc.Process) {
	cpu := func() float64 {
		seconds, err := motley.Metric("process_cpu_seconds_total")
		must(b, err)
		return seconds
	}
	await(b, "Motley to be idle", func() bool {
		before := cpu()
		time.Sleep(time.Second)
		return cpu()-before < 0.1
	})
}

// BenchmarkSize compares ten times the nodes with 5,000. Both start cold, so that the peak includes compiling the bundled plugins.
func BenchmarkSize(b *testing.B) {
	start := func(size int) (loop func() time.Duration, memory func() (steady, peak float64)) {
		c := newCluster(b, size)
		motley, ca := c.startMotley("--cache-dir", b.TempDir())
		c.routeAll(motley, ca)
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
	paired.Compare(b, 3, largeLoop, func() (total time.Duration) {
		for range 10 {
			total += smallLoop()
		}
		return total / 10
	})
	steady, peak := smallMemory()
	largeSteady, largePeak := largeMemory()
	b.ReportMetric(steady, "steady-MiB")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(largeSteady/steady, "steady-ratio")
	b.ReportMetric(largePeak/peak, "peak-ratio")
}
