package integration

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/plugin"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/hetznersim"
	"github.com/motley/motley/test/modules"
	"github.com/motley/motley/test/tinywasm"
)

// listingServer serves a listing for the faulty plugin to pass on, or a 503 if its answer is nil.
type listingServer struct {
	URL           string
	answer        atomic.Pointer[string]
	authorization atomic.Value
}

func newListingServer(t *testing.T, answer string) *listingServer {
	s := &listingServer{}
	s.answer.Store(&answer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.authorization.Store(r.Header.Get("Authorization"))
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		if answer := s.answer.Load(); answer != nil {
			fmt.Fprint(w, *answer)
		} else {
			http.Error(w, `{"kind": "transient", "message": "down for maintenance"}`, http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func must(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

func runs(version string) func(status.Plugin) bool {
	return func(p status.Plugin) bool { return p.State == plugin.Active && p.Version == version }
}

func rejectedFor(cause string) func(status.Plugin) bool {
	return func(p status.Plugin) bool { return p.State == plugin.Rejected && strings.Contains(p.Rejection, cause) }
}

func gone(p status.Plugin) bool { return p.Name == "" }

// acme is a tiny plugin with one group of one machine.
func acme(version string, otherwise ...string) []byte {
	answers := map[string]string{
		"describe": `{"abi":1,"name":"acme","version":"` + version + `","prefixes":["acme://"]}`,
		"claim":    `{"claimed":true,"reason":"version ` + version + `"}`,
		"groups":   `{"groups":[{"name":"small","maxSize":5,"instances":[{"id":"acme://7"}],"template":{"capacity":{"cpu":"2","memory":"4Gi"}}}]}`,
	}
	for i := 0; i < len(otherwise); i += 2 {
		answers[otherwise[i]] = otherwise[i+1]
	}
	return tinywasm.Answering("describe", answers["describe"], "claim", answers["claim"], "groups", answers["groups"]).Bytes()
}

var acmeNode = node("n7", "acme://7")

func zstdOf(tb testing.TB, data []byte) []byte {
	encoder, err := zstd.NewWriter(nil)
	must(tb, err)
	return encoder.EncodeAll(data, nil)
}

// badUpdate is a way to spoil the plugin acme, as the files that replace its good ones.
type badUpdate struct {
	cause string
	files map[string][]byte
}

func badUpdates(t *testing.T) []badUpdate {
	module := func(cause string, wasm []byte) badUpdate {
		return badUpdate{cause, map[string][]byte{"acme.wasm.zst": zstdOf(t, wasm)}}
	}
	manifest := func(cause, written string) badUpdate {
		return badUpdate{cause, map[string][]byte{"acme.wasm.zst": zstdOf(t, acme("2")), "plugin.yaml": []byte(written)}}
	}
	packed := zstdOf(t, acme("2"))
	needy := tinywasm.Answering("describe", "{}", "claim", "{}")
	needy.Imports[0].Name = "open_socket"
	return []badUpdate{
		{"truncated", map[string][]byte{"acme.wasm.zst": packed[:len(packed)/2]}},
		module("ends too early", acme("2")[:200]),
		module("holds no WebAssembly", []byte("#!/bin/sh")),
		module("more than the limit of 64 MiB", make([]byte, pack.LargestModule+1)),
		module("ABI 2", acme("2", "describe", `{"abi":2}`)),
		module(`imports "open_socket"`, needy.Bytes()),
		module("does not export a function claim", tinywasm.Answering("describe", `{"abi":1}`).Bytes()),
		module(`it failed on node "n7"`, acme("2", "claim", "oops")),
		module("listing its groups failed", acme("2", "groups", "oops")),
		module(`"acme://7" became "7"`, acme("2", "claim", `{"claimed":true,"instance":"7"}`)),
		module(`"acme://7" became "acme:///7"`, acme("2", "groups", `{"groups":[{"name":"small","instances":[{"id":"acme:///7"}]}]}`)),
		manifest("but the manifest's sha256 is", "sha256: "+strings.Repeat("f", 64)),
		manifest("line 2", "order: 1\n  config: ["),
		manifest(`unknown key "oder"`, "oder: 1"),
	}
}

func wantAcmeServes(t *testing.T, h *hosttest.Host, version string) {
	t.Helper()
	if got := h.Loop(acmeNode).Nodes["n7"].ID; got != "acme/small" {
		t.Errorf("the node is in the group %q", got)
	}
	wantRoute(t, h, "n7", "acme", provider.Managed, "version "+version)
}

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
	h.AwaitPlugin("acme", func(p status.Plugin) bool { return p.State == plugin.Off })
	if groups := h.Loop(acmeNode).Groups; len(groups) > 0 {
		t.Errorf("a disabled plugin has the groups %v", groups)
	}
	h.WantProblem("acme/small", "kept", "acme://7")

	must(t, os.Remove(filepath.Join(h.Dir, "acme.wasm")), os.Remove(filepath.Join(h.Dir, "acme.yaml")))
	h.AwaitPlugin("acme", gone)
	if series := metricLines(h, "motley_plugin_"); series != "" {
		t.Errorf("a plugin that is gone leaves the series\n%s", series)
	}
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
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{"faulty.wasm": modules.Build(t, "test/fixtures/faulty"), "faulty.yaml": manifest("1")}})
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

// respin returns a module that behaves the same under another digest, by way of a custom section.
func respin(wasm []byte, mark string) []byte {
	return append(append(append([]byte{}, wasm...), 0, byte(len(mark)+1), byte(len(mark))), mark...)
}

func TestASwapInTheMiddleOfAScaleUpLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:30:cx23:fsn1:a")
	existing := hetznerRigNode(r.cloud.AddPoolServer("a"))
	r.start()
	before, heard := r.Plugin("hetzner"), r.Loop(existing).Nodes[existing.Name]

	held := make(chan struct{})
	stopHolding := r.cloud.Inject(hetznersim.Fault{Route: "POST /servers", Before: func() { <-held }})
	r.increase("a", 20)
	r.Await("creates to reach the cloud", func() bool { return r.cloud.Count("POST /servers") > 0 })
	r.Write("hetzner.wasm", respin(modules.Build(t, "plugins/hetzner"), "next"))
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
		"acme.wasm": acme("1"), "faulty.wasm": modules.Build(t, "test/fixtures/faulty"), "faulty.yaml": []byte("config: {whenListing: sleep}\nlimits: {callTimeout: 4m}"),
	}})
	h.AwaitPlugin("acme", runs("1"))
	if _, err := h.CA.Loop(t.Context()); err == nil || h.Get("/healthz") != "ok\n" || h.Get("/readyz") == "ok\n" {
		t.Errorf("while a plugin lists, Refresh gives %v and /readyz %q", err, h.Get("/readyz"))
	}
	h.Clock.Step(30 * time.Second)
	h.Await("readiness", func() bool { return h.Get("/readyz") == "ok\n" })
	wantAcmeServes(t, h, "1")
}
