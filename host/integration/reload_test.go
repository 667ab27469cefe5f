package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/hetznersim"
)

func TestADirectoryIsLive(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{})
	h.Loop(acmeNode)
	h.Write("acme.wasm", acme("1"))
	h.AwaitPlugin("acme", runs("1"))
	if heard, err := h.CA.GroupOf(t.Context(), acmeNode); err != nil || heard.ID != "" {
		t.Errorf("the plugin showed in the middle of a loop: %+v, %v", heard, err)
	}
	wantAcmeServes(t, h, "1")

	h.Write("acme.wasm", acme("2"))
	h.AwaitPlugin("acme", runs("2"))
	wantAcmeServes(t, h, "2")

	h.Write("acme.yaml", []byte("disabled: true"))
	h.AwaitPlugin("acme", func(p status.Plugin) bool { return p.State == loader.Off })
	if groups := h.Loop(acmeNode).Groups; len(groups) > 0 {
		t.Errorf("a disabled plugin has the groups %v", groups)
	}
	h.WantProblem("acme/small", "kept", "acme://7")

	must(t, os.Remove(filepath.Join(h.Dir, "acme.wasm")), os.Remove(filepath.Join(h.Dir, "acme.yaml")))
	h.AwaitPlugin("acme", gone)
}

func TestARemovedPluginKeepsItsMetricsUntilItIsClosed(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{"acme.wasm": acme("1")}})
	const starts = `motley_plugin_calls_total{export="describe",outcome="ok",plugin="acme"} `
	remove := func() {
		must(t, os.Remove(filepath.Join(h.Dir, "acme.wasm")))
		h.AwaitPlugin("acme", gone)
	}
	wantAcmeServes(t, h, "1")
	remove()
	if got := metricLines(h, starts); got != starts+"1\n" {
		t.Errorf("until the next loop the plugin serves, but its series is %q", got)
	}

	h.Write("acme.wasm", acme("2"))
	h.AwaitPlugin("acme", runs("2"))
	wantAcmeServes(t, h, "2")
	if got := metricLines(h, starts); got != starts+"2\n" {
		t.Errorf("the name came back before the old revision was closed, but its series is %q", got)
	}

	remove()
	h.Loop(acmeNode)
	h.Await("the plugin's series to go", func() bool { return metricLines(h, "motley_plugin_") == "" })
}

// mount updates dir as the kubelet updates a ConfigMap volume.
func mount(t *testing.T, dir string, files map[string][]byte) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..2026_")
	must(t, err)
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(version, name), data, 0o600))
	}
	old, _ := os.Readlink(filepath.Join(dir, "..data"))
	must(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")), os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	for name := range files {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	if old != "" {
		must(t, os.RemoveAll(filepath.Join(dir, old)))
	}
}

func TestABadUpdateOfAMountedVolumeChangesNothing(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{})
	mount(t, h.Dir, map[string][]byte{"acme.wasm.zst": zstdOf(t, acme("1"))})
	good := h.AwaitPlugin("acme", runs("1"))
	wantAcmeServes(t, h, "1")
	for _, update := range badUpdates(t) {
		mount(t, h.Dir, update.files)
		if p := h.AwaitPlugin("acme", rejectedFor(update.cause)); p.ActiveDigest != good.ActiveDigest || p.WantedDigest == p.ActiveDigest {
			t.Errorf("%s: the plugin is %+v", update.cause, p)
		}
		h.WantProblem("acme", update.cause, "serves meanwhile")
		wantAcmeServes(t, h, "1")
	}
	mount(t, h.Dir, map[string][]byte{"acme.wasm.zst": zstdOf(t, acme("3"))})
	h.AwaitPlugin("acme", runs("3"))
	wantAcmeServes(t, h, "3")
}

func TestATrialThatFailedOnTheCloudIsRepeatedWithTheRotatedToken(t *testing.T) {
	t.Parallel()
	cloud, tokenFile := newListingServer(t, `{"groups": []}`), filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(tokenFile, []byte("the-first-token\n"), 0o600))
	manifest := func(version string) []byte {
		return fmt.Appendf(nil, "config: {url: %q, version: %q}\nhttp: [{url: %[1]q, bearer: {$file: %[3]q}}]", cloud.URL, version, tokenFile)
	}
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{"faulty.wasm": modules.Build(t, "test/harness/fixtures/faulty"), "faulty.yaml": manifest("1")}})
	up := cloud.answer.Swap(nil)
	h.Write("faulty.yaml", manifest("2"))
	h.AwaitPlugin("faulty", rejectedFor("down for maintenance"))

	must(t, os.WriteFile(tokenFile, []byte("\ufeffthe-second-token\r\n"), 0o600))
	cloud.answer.Store(up)
	h.Await("the trial to be repeated", func() bool {
		h.Loop()
		return runs("2")(h.Plugin("faulty"))
	})
	if got := cloud.authorization.Load(); got != "Bearer the-second-token" {
		t.Errorf("the cloud got %q", got)
	}
	if rejections := strings.Count(h.Log(), "plugin rejected"); rejections != 1 {
		t.Errorf("the rejection was logged %d times", rejections)
	}
}

func TestASwapInTheMiddleOfAScaleUpLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:30:cx23:fsn1:a")
	existing := hetznerRigNode(r.cloud.AddPoolServer("a"))
	// The creates are held while the new module compiles, which can outlast a request's default timeout.
	manifest := modules.Bundled(t, "hetzner")["hetzner/plugin.yaml"].Data
	r.options.Files = map[string][]byte{"hetzner.yaml": append(manifest, "limits: {requestTimeout: 2m, callTimeout: 4m}\n"...)}
	r.start()
	before, heard := r.Plugin("hetzner"), r.Loop(existing).Nodes[existing.Name]

	held := make(chan struct{})
	stopHolding := r.cloud.Inject(hetznersim.Fault{Route: "POST /servers", Before: func() { <-held }})
	r.increase("a", 20)
	r.Await("creates to reach the cloud", func() bool { return r.cloud.Count("POST /servers") > 0 })
	r.Write("hetzner.wasm", tinywasm.Padded(modules.Build(t, "plugins/hetzner"), 1))
	r.Await("the new module", func() bool {
		if view := r.Look(existing); view.Groups["a"].Target != 21 || view.Nodes[existing.Name] != heard {
			t.Errorf("during the swap CA hears %+v", view)
		}
		return r.Plugin("hetzner").ActiveDigest != before.ActiveDigest
	})
	if view := r.Look(existing); view.Groups["a"].Target != 21 || view.Nodes[existing.Name] != heard {
		t.Errorf("after the swap CA hears %+v", view)
	}
	stopHolding()
	close(held)
	if failures := r.converge(21); failures > 0 {
		t.Errorf("%d creates failed", failures)
	}
	r.wantCount("POST /servers", 20)
	r.wantCount("DELETE /servers/{id}", 0)
}

func TestASlowPluginDelaysReadinessByThirtySecondsAtMost(t *testing.T) {
	t.Parallel()
	h := hosttest.Launch(t, hosttest.Options{Files: map[string][]byte{
		"acme.wasm": acme("1"), "faulty.wasm": modules.Build(t, "test/harness/fixtures/faulty"), "faulty.yaml": []byte("config: {whenListing: sleep}\nlimits: {callTimeout: 4m}"),
	}})
	h.AwaitPlugin("acme", runs("1"))
	if _, err := h.CA.Loop(t.Context()); err == nil || h.Get("/healthz") != "ok\n" || h.Get("/readyz") == "ok\n" {
		t.Errorf("while a plugin lists, Refresh gives %v and /readyz %q", err, h.Get("/readyz"))
	}
	h.Clock.Step(30 * time.Second)
	h.Await("readiness", func() bool { return h.Get("/readyz") == "ok\n" })
	wantAcmeServes(t, h, "1")

	if problem, ok := h.Problem("faulty"); ok {
		t.Errorf("a trial of under a minute is reported as %+v", problem)
	}
	h.Await("the trial to be reported", func() bool {
		h.Clock.Step(time.Minute)
		_, ok := h.Problem("warning", "faulty", "has been loading for over two minutes", "No revision of it is running")
		return ok
	})
}
