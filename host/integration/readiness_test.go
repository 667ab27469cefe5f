package integration

import (
	"testing"
	"time"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/test/harness/modules"
)

func TestThePodIsReadyOnceEveryPluginHasLoadedOrFailedAndStaysSo(t *testing.T) {
	t.Parallel()
	slow, sleeping := modules.Build(t, "test/harness/fixtures/faulty"), []byte("config: {whenListing: sleep}\nlimits: {callTimeout: 4m}")
	h := hosttest.Launch(t, hosttest.Options{Files: map[string][]byte{"slow.wasm": slow, "slow.yaml": sleeping}})
	ready := func() bool { return h.Get("/readyz?plugins=all") == "ok\n" }

	h.Clock.Step(30 * time.Second)
	h.Await("the startup probe to pass", func() bool { return h.Get("/readyz") == "ok\n" && h.Plugin("slow").State == loader.Loading })
	if ready() {
		t.Error("the pod is ready while a plugin loads")
	}

	h.Write("slow.wasm", []byte("no module"))
	h.Await("readiness", func() bool {
		h.Clock.Step(time.Second)
		return ready()
	})
	if state := h.Plugin("slow").State; state != loader.Rejected {
		t.Errorf("the pod is ready while the plugin is %s", state)
	}

	h.Write("later.yaml", sleeping)
	h.Write("later.wasm", slow)
	h.Await("a later plugin to load", func() bool {
		h.Clock.Step(time.Second)
		return h.Plugin("later").State == loader.Loading
	})
	if !ready() {
		t.Error("a later plugin made the pod unready")
	}
}
