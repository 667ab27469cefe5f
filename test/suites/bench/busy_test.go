package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/paired"
	"github.com/motley/motley/test/harness/tinywasm"
)

// busyRig is a Motley whose plugins can be set to work. Each way of doing so returns what ends it.
type busyRig struct {
	*cluster
	motley *motleyproc.Process
	ca     *autoscaler.Client
	faulty []byte
	rounds int
}

// keepWriting gives a file new content a few times a second, so that one trial follows another.
func (r *busyRig) keepWriting(file string, content func(serial int64) []byte) (end func()) {
	var writing sync.WaitGroup
	ended := make(chan struct{})
	writing.Go(func() {
		for {
			r.put(file, content(time.Now().UnixNano()))
			select {
			case <-ended:
				return
			case <-time.After(300 * time.Millisecond):
			}
		}
	})
	return func() {
		close(ended)
		writing.Wait()
		must(r.b, os.Remove(filepath.Join(r.plugins, file)))
	}
}

// list has each trial list all 2,500 servers and claim them again.
func (r *busyRig) list() (end func()) {
	manifest, err := os.ReadFile(filepath.Join(modules.Root(), "plugins", "hetzner", "plugin.yaml"))
	must(r.b, err)
	return r.keepWriting("hetzner.yaml", func(serial int64) []byte { return fmt.Appendf(nil, "%s# %d\n", manifest, serial) })
}

func (r *busyRig) compile() (end func()) {
	return r.keepWriting("busy.wasm", func(int64) []byte { return distinct(r.faulty) })
}

func (r *busyRig) misbehave(plugin, how string) (end func()) {
	return r.keepWriting(plugin+".yaml", func(serial int64) []byte {
		return fmt.Appendf(nil, "module: faulty\nconfig: {whenListing: %s, at: %d}\nlimits: {callTimeout: 2s}", how, serial)
	})
}

// spinInTwoPlugins occupies every core.
func (r *busyRig) spinInTwoPlugins() (end func()) {
	endFirst, endSecond := r.misbehave("busy", "loop"), r.misbehave("busier", "loop")
	return func() {
		endFirst()
		endSecond()
	}
}

// spinInCreates orders as many machines as a plugin may make at a time, from one whose create never returns.
func (r *busyRig) spinInCreates() (end func()) {
	const group = `"maxSize":8,"template":{"capacity":{"cpu":"1","memory":"1Gi"}}`
	module := tinywasm.Answering("describe", `{"abi":1,"prefixes":["spin://"]}`, "claim", `{}`, "delete", `{}`,
		"groups", `{"groups":[{"name":"a",`+group+`},{"name":"b",`+group+`}]}`)
	module.Functions = append(module.Functions, tinywasm.Function{Name: "create", Code: []byte{0x03, 0x40, 0x0c, 0, 0x0b, 0x41, 0}}) // An empty loop.
	r.rounds++
	name := fmt.Sprint("spinner", r.rounds)
	awaitState := func(state string) {
		await(r.b, name, func() bool { return pluginStatus(r.b, r.motley, name).State == state })
		_, err := r.ca.Loop(r.b.Context())
		must(r.b, err)
	}
	r.put(name+".yaml", []byte("limits: {callTimeout: 20s}"))
	r.put(name+".wasm", module.Bytes())
	awaitState("active")
	must(r.b, r.ca.Increase(r.b.Context(), name+"/a", 8), r.ca.Increase(r.b.Context(), name+"/b", 8))
	return func() {
		r.put(name+".yaml", []byte("disabled: true"))
		awaitState("off")
	}
}

// BenchmarkBusyLoop keeps a plugin at work for the whole of a loop, and compares that with a quiet loop of the same process.
func BenchmarkBusyLoop(b *testing.B) {
	api := controlplane.Start(b)
	for name, disturb := range map[string]func(*busyRig) (end func()){
		"listing":      (*busyRig).list,
		"compiling":    (*busyRig).compile,
		"spinning":     func(r *busyRig) func() { return r.misbehave("busy", "loop") },
		"flooding":     func(r *busyRig) func() { return r.misbehave("busy", "flood") },
		"two-spinning": (*busyRig).spinInTwoPlugins,
		"spinning-16":  (*busyRig).spinInCreates,
	} {
		b.Run(name, func(b *testing.B) {
			r := &busyRig{cluster: newCluster(b, nodes), faulty: modules.Build(b, "test/harness/fixtures/faulty")}
			r.put("faulty.wasm", r.faulty)
			r.motley, r.ca = r.startRouted(api)
			var busyCPU, quietCPU float64
			loop := func(cpu *float64) time.Duration {
				before := cpuSeconds(b, r.motley)
				defer func() { *cpu += cpuSeconds(b, r.motley) - before }()
				return r.loop(r.ca)
			}
			ratio := paired.Compare(b, 5, func() time.Duration {
				defer disturb(r)()
				return loop(&busyCPU)
			}, func() time.Duration {
				awaitQuiet(b, r.motley)
				return loop(&quietCPU)
			})
			paired.Within(b, "ratio", ratio, 1.5)
			if b.ReportMetric(busyCPU/quietCPU, "cpu-ratio"); busyCPU < 1.5*quietCPU {
				b.Errorf("the plugin was hardly at work: %.1f s of CPU against %.1f s", busyCPU, quietCPU)
			}
		})
	}
}
