package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/paired"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/hetznersim"
)

// podLimit is the chart's limit for Motley's container, in MiB.
const podLimit = 1024

// newHetznerCluster has only Hetzner's servers.
func newHetznerCluster(b *testing.B, servers int, middleware ...func(http.Handler) http.Handler) *cluster {
	c := &cluster{Project: project.Start(hetznersim.Options{RateLimit: 1 << 30}, middleware...), b: b, plugins: b.TempDir()}
	b.Cleanup(c.Close)
	for i := range servers {
		c.managed = append(c.managed, project.Node(c.AddPoolServer(fmt.Sprint("pool", i%pools))))
	}
	return c
}

// pod is Motley under podLimit, with Hetzner as the cloud that must keep scaling.
type pod struct {
	*cluster
	cacheDir string
	motley   *motleyproc.Process
	ca       *autoscaler.Client
	view     autoscaler.View
	// stopSampling returns the peak of resident memory, compiles included.
	stopSampling func() float64
	peak         float64
	ordered      int
}

func newPod(b *testing.B) *pod {
	p := &pod{cluster: newHetznerCluster(b, 50), cacheDir: b.TempDir()}
	p.start()
	return p
}

func (p *pod) start() {
	p.motley, p.ca = p.startCapped(podLimit, "--cache-dir", p.cacheDir)
	motley, stop, peak := p.motley, make(chan struct{}), make(chan float64)
	go func() {
		var highest float64
		for {
			select {
			case <-time.After(25 * time.Millisecond):
				highest = max(highest, motley.TotalMiB())
			case <-stop:
				peak <- highest
				return
			}
		}
	}()
	p.stopSampling = sync.OnceValue(func() float64 {
		close(stop)
		return <-peak
	})
	p.awaitActive("hetzner", func(motleyproc.Plugin) bool { return true })
	p.loop()
}

// awaitActive fails as soon as the plugin is rejected.
func (p *pod) awaitActive(name string, wanted func(motleyproc.Plugin) bool) {
	await(p.b, name, func() bool {
		time.Sleep(100 * time.Millisecond)
		status := pluginStatus(p.b, p.motley, name)
		if status.State == "rejected" {
			p.b.Fatal(status.Rejection)
		}
		return status.State == "active" && wanted(status)
	})
}

func (p *pod) restart() {
	p.peak = max(p.peak, p.stopSampling())
	p.motley.Kill()
	p.start()
}

func (p *pod) loop() {
	var err error
	if p.view, err = p.ca.Loop(p.b.Context(), p.Nodes()...); err != nil {
		p.b.Fatalf("%v\n%.4000s", err, p.motley.Log())
	}
}

// scale orders servers, and fails unless every one is made.
func (p *pod) scale(servers int) {
	p.loop()
	want := len(p.Servers()) + servers
	must(p.b, p.ca.Increase(p.b.Context(), "pool0", servers))
	await(p.b, "Hetzner's servers", func() bool {
		p.loop()
		if failed := p.view.Groups["pool0"].Failed(); len(failed) > 0 {
			p.b.Fatalf("a create failed: %v", failed[0])
		}
		time.Sleep(100 * time.Millisecond)
		return len(p.Servers()) == want
	})
	p.ordered += servers
}

// scaleUntil keeps Hetzner scaling until done, and then has it make a full burst.
func (p *pod) scaleUntil(what string, done func() bool) {
	await(p.b, what, func() bool {
		p.scale(2)
		time.Sleep(time.Second)
		return done()
	})
	p.scale(12)
}

// awaitRefusal checks that a plugin is rejected with the limit and the setting to raise.
func (p *pod) awaitRefusal(name string) {
	p.scaleUntil(name+" to be refused", func() bool { return pluginStatus(p.b, p.motley, name).State == "rejected" })
	p.wantShortage(pluginStatus(p.b, p.motley, name).Rejection)
}

func (p *pod) wantShortage(cause string) {
	if !strings.Contains(cause, fmt.Sprint(podLimit, " MiB")) || !strings.Contains(cause, "MOTLEY_MEMORY_LIMIT") {
		p.b.Errorf("the refusal lacks the limit or the setting: %s", cause)
	}
}

func (p *pod) report() {
	status, err := p.motley.Status()
	must(p.b, err)
	for _, problem := range status.Problems {
		if problem.Plugin == "hetzner" && problem.Severity == "error" {
			p.b.Errorf("Hetzner was harmed: %+v", problem)
		}
	}
	_, ownPeak, err := p.motley.MemoryMiB()
	must(p.b, err)
	p.b.ReportMetric(0, "ns/op")
	p.b.ReportMetric(float64(p.ordered), "servers-made")
	paired.Within(p.b, "peak-MiB", max(p.peak, p.stopSampling(), ownPeak), podLimit)
}

// orderFromGreedy loads plugins whose creates misbehave, one for each way, and waits until each has failed some.
func (p *pod) orderFromGreedy(creates int, ways ...string) {
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/flood" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		// A long reply that stalls just short of its limit.
		fmt.Fprint(w, strings.Repeat(" ", 60<<20))
		select {
		case <-r.Context().Done():
		case <-time.After(5 * time.Second):
		}
	}))
	p.b.Cleanup(cloud.Close)
	wasm := modules.Build(p.b, "test/suites/bench/testdata/greedy")
	var names []string
	for i, how := range ways {
		name := fmt.Sprint(how, i)
		names = append(names, name)
		p.put(name+".yaml", fmt.Appendf(nil, "config: {how: %s}\nhttp: [{name: api, url: %q, methods: [POST]}]\nlimits: {responseMiB: 64}", how, cloud.URL))
		p.put(name+".wasm", wasm)
	}
	for _, name := range names {
		await(p.b, name, func() bool {
			p.loop()
			if status := pluginStatus(p.b, p.motley, name); status.State == "rejected" && status.WantedDigest != "" {
				p.b.Fatal(status.Rejection)
			}
			return p.view.Groups[name+"/pool"].ID != ""
		})
	}
	for _, name := range names {
		must(p.b, p.ca.Increase(p.b.Context(), name+"/pool", creates))
	}
	for _, name := range names {
		p.scaleUntil(name+" to run out of memory", func() bool {
			for line := range strings.Lines(p.motley.Log()) {
				if strings.Contains(line, name) && (strings.Contains(line, "out of memory") || strings.Contains(line, "stack overflow")) {
					return true
				}
			}
			return false
		})
	}
}

// refuseForGood has a module refused for its compile, and checks that a restart does not compile it again.
func (p *pod) refuseForGood(name string, wasm []byte) {
	p.put(name+".wasm", wasm)
	p.awaitRefusal(name)
	p.restart()
	if status := pluginStatus(p.b, p.motley, name); status.State != "rejected" || len(p.motley.Children()) > 0 {
		p.b.Errorf("after a restart it is %s, with %d compiles", status.State, len(p.motley.Children()))
	}
	p.awaitRefusal(name)
}

// fill offers so many plugins, each with a module of its own.
func (p *pod) fill(plugins int, wasm []byte) {
	for i := range plugins {
		p.put(fmt.Sprint("many", i, ".wasm"), distinct(wasm))
	}
	var loaded int
	p.scaleUntil("every plugin to be tried", func() bool {
		status, err := p.motley.Status()
		must(p.b, err)
		var refused int
		loaded = 0
		for _, plugin := range status.Plugins {
			if strings.HasPrefix(plugin.Name, "many") && plugin.State == "active" {
				loaded++
			} else if plugin.State == "rejected" {
				refused++
				p.wantShortage(plugin.Rejection)
			}
		}
		return loaded+refused == plugins
	})
	p.b.ReportMetric(float64(loaded), "plugins-loaded")
}

// BenchmarkMemoryLimit runs plugins that would take more than the pod has, while Hetzner keeps scaling.
// The kernel caps Motley's own process. What it holds together with its compiles is sampled.
func BenchmarkMemoryLimit(b *testing.B) {
	for _, c := range []struct {
		name   string
		strain func(*pod)
	}{
		{"branching-module", func(p *pod) { p.refuseForGood("branches", tinywasm.Branching("branches://", 200_000)) }},
		{"large-module", func(p *pod) { p.refuseForGood("large", modules.Build(p.b, "test/suites/bench/testdata/large")) }},
		{"recursion", func(p *pod) { p.orderFromGreedy(12, "recurse") }},
		{"leaks", func(p *pod) { p.orderFromGreedy(4, "leak", "leak", "leak") }},
		{"long-replies", func(p *pod) { p.orderFromGreedy(12, "flood", "flood", "flood") }},
		{"many-plugins", func(p *pod) {
			p.fill(50, modules.Build(p.b, "examples/minimal"))
			// The full pod still takes an update, and Hetzner is not crowded out at the next start.
			update := distinct(modules.Build(p.b, "plugins/hetzner"))
			p.put("hetzner.wasm", update)
			p.awaitActive("hetzner", func(status motleyproc.Plugin) bool { return status.ActiveDigest == digest(update) })
			p.restart()
			p.scale(12)
		}},
		{"many-large-files", func(p *pod) { p.fill(20, tinywasm.Padded(tinywasm.Claimer("padded://", "1"), 60<<20)) }},
		{"all-calls-together", func(p *pod) {
			p.orderFromGreedy(12, "recurse", "recurse", "flood", "flood", "leak", "leak", "leak", "leak")
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newPod(b)
			c.strain(p)
			p.report()
		})
	}
}

// BenchmarkStop times SIGTERM during a long compile, and kill -9 until the compile has ended too.
func BenchmarkStop(b *testing.B) {
	for unit, signal := range map[string]syscall.Signal{"sigterm-s": syscall.SIGTERM, "sigkill-s": syscall.SIGKILL} {
		c := newCluster(b, 100)
		motley, _ := c.startMotley()
		await(b, "Hetzner", func() bool { return pluginStatus(b, motley, "hetzner").State == "active" })
		c.put("slow.wasm", tinywasm.Branching("slow://", 30_000))
		var children []int
		await(b, "a long compile", func() bool {
			time.Sleep(time.Second)
			children = motley.Children()
			return len(children) > 0
		})
		started := time.Now()
		motley.Signal(signal)
		await(b, "the compile to end", func() bool { return !motleyproc.Running(children[0]) })
		paired.Within(b, unit, time.Since(started).Seconds(), 5)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkResident measures a cluster that is all Hetzner, from a cold start and with a real API server.
func BenchmarkResident(b *testing.B) {
	api := controlplane.Start(b)
	for _, size := range []struct {
		nodes int
		aim   float64
	}{{100, 100}, {5000, 150}} {
		b.Run(fmt.Sprint(size.nodes), func(b *testing.B) {
			c := newHetznerCluster(b, size.nodes, hetznersim.Replay)
			motley, ca := c.startRouted(api)
			// This spans a listing, and the time for which instances are kept after it.
			var resident []float64
			for until := time.Now().Add(70 * time.Second); time.Now().Before(until); time.Sleep(2 * time.Second) {
				c.loop(ca)
				now, _, err := motley.MemoryMiB()
				must(b, err)
				resident = append(resident, now)
			}
			_, peak, err := motley.MemoryMiB()
			must(b, err)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak, "peak-MiB")
			paired.Within(b, "steady-MiB", paired.Median(resident), size.aim)
		})
	}
}
