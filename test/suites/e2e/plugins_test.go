//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/hetznersim"
)

// push delivers a module with `motley plugin push`, which waits for the running host to accept it.
func (w *world) push(name string, wasm []byte) {
	w.t.Helper()
	file := filepath.Join(w.t.TempDir(), name+".wasm")
	w.must(os.WriteFile(file, wasm, 0o600))
	w.run("plugin", "push", file)
}

func TestPluginThatMisbehavesOnOneNodeStopsNothingElse(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(workers)
	w.values.AllowOverride = []string{"faulty"}
	// On a busy machine the default time limit would end a recursion before its stack does.
	w.values.Manifests["faulty"] = `limits: {claimTimeout: 5s}
config:
  groups: '[{"name":"steady","minSize":1,"maxSize":1,"instances":[{"id":"faulty://healthy"}],"template":{"capacity":{"cpu":"500m","memory":"1Gi"}}}]'`
	w.addNodes(machine{name: "healthy", providerID: "faulty://healthy"})
	w.start()
	w.push("faulty", modules.Build(t, "test/harness/fixtures/faulty"))
	w.awaitRoute("healthy", "managed")

	groups := map[string]string{"healthy": "faulty/steady"}
	faults := []struct{ how, cause string }{
		{"panic", "the fixture was told to panic"},
		{"loop", "timed out"},
		{"sleep", "timed out"},
		{"recurse", "stack"},
		{"memory", "out of memory"},
		{"exit", "exited"},
		{"garbage", "JSON"},
	}
	for _, fault := range faults {
		w.addNodes(machine{name: fault.how, providerID: "faulty://" + fault.how})
		w.addPod(fault.how)
		if route := w.awaitRoute(fault.how, "quarantined"); !strings.Contains(route.Reason, fault.cause) {
			t.Errorf("%s: the reason lacks %q: %s", fault.how, fault.cause, route.Reason)
		}
		node := w.awaitRunning(fault.how)
		w.awaitRoute(node, "managed")
		groups[node] = "workers"

		routes := w.motley.Routes()
		for node, group := range groups {
			if route := routes[node]; route.State != "managed" || route.Group != group {
				t.Errorf("%s: %s left group %s: %+v", fault.how, node, group, route)
			}
		}
	}
	w.expectOrders(cloud, len(faults), 0)
	w.expectNoFailedCall()
}

func TestPluginIsSwappedThroughAConfigMapDuringAScaleUp(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(workers)
	w.values.AllowOverride = []string{"hetzner"}
	w.start()
	bundled := w.plugin("hetzner").ActiveDigest

	// The first create fails until the new module serves, so the scale-up spans the swap.
	recovers := cloud.Inject(hetznersim.Fault{Route: "POST /servers", Status: 503, Code: "unavailable"})
	w.addPod("during")
	w.await("a create is under way", func() bool { return cloud.Count("POST /servers") > 0 })

	w.push("hetzner", tinywasm.Padded(modules.Build(t, "plugins/hetzner"), 1))
	if plugin := w.plugin("hetzner"); plugin.ActiveDigest == bundled {
		t.Fatalf("the module from %s still has the bundled digest", plugin.Source)
	}
	recovers()
	w.addPod("after")
	during, after := w.awaitRunning("during"), w.awaitRunning("after")
	w.awaitLoops(3)
	if servers := cloud.pool("workers"); len(servers) != 2 {
		t.Errorf("two pods got the servers %q", servers)
	}

	w.Kubectl(t, "--namespace", namespace, "delete", "configmap", "--selector", "motley/plugin=hetzner")
	w.await("the bundled module is back", func() bool { return w.plugin("hetzner").ActiveDigest == bundled })
	w.deletePod("during")
	w.awaitGone(during)
	if servers := cloud.pool("workers"); !slices.Equal(servers, []string{after}) {
		t.Errorf("the pool has %q, want only %s", servers, after)
	}
	w.expectNoFailedCall()
}

func TestStandbyReplicaTakesOver(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(workers)
	w.start()
	// Cluster Autoscaler's identity is the host name, which two processes here would share. So the
	// standby's Motley starts now, with a listing that will be out of date, and its autoscaler later.
	standby := w.newReplica()
	standbyMotley := w.startMotley(standby)

	w.addPod("before")
	before := w.awaitRunning("before")
	w.autoscaler.Kill()
	w.motley.Kill()

	w.motley, w.autoscaler = standbyMotley, w.startAutoscaler(standby)
	w.addPod("after")
	w.awaitRunning("after")
	w.deletePod("before")
	w.awaitGone(before)
	w.expectOrders(cloud, 2, 1)
}
