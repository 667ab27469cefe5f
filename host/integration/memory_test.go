package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

// limitedTo is an environment with a memory limit. A host sets the collector's limit for the whole test binary, so that is undone.
func limitedTo(t *testing.T, limit string) map[string]string {
	before := debug.SetMemoryLimit(-1)
	t.Cleanup(func() { debug.SetMemoryLimit(before) })
	return map[string]string{memory.LimitVariable: limit}
}

func TestAPluginThatDoesNotFitWaitsForRoomAndStarvesNone(t *testing.T) {
	// Its memory is never touched, so it costs the test nothing.
	large := tinywasm.Answering("describe", `{"abi":1,"version":"1"}`, "claim", `{}`)
	large.Pages = 700 << 4
	h := hosttest.Start(t, hosttest.Options{Env: limitedTo(t, "4Gi"), Files: map[string][]byte{"small.wasm": tinywasm.Claimer("small://", "1")}})
	var refused status.Plugin
	for i := 0; refused.State != loader.Rejected; i++ {
		name := fmt.Sprint("large", i)
		h.Write(name+".yaml", []byte("limits: {memoryMiB: 1024}"))
		h.Write(name+".wasm", large.Bytes())
		refused = h.AwaitPlugin(name, func(p status.Plugin) bool { return runs("1")(p) || rejectedFor("limit of 4096 MiB")(p) })
	}
	if refused.Name == "large0" || !strings.Contains(refused.Rejection, memory.LimitVariable) {
		t.Fatalf("%s is refused: %s", refused.Name, refused.Rejection)
	}
	h.Loop(node("n", "small://1"))
	wantRoute(t, h, "n", "small", "fixed", "")

	h.Write("large0.yaml", []byte("disabled: true"))
	h.Write("large1.yaml", []byte("disabled: true"))
	h.LoopUntil(refused.Name+" to load", 1000, func(autoscaler.View) bool { return runs("1")(h.Plugin(refused.Name)) })
}

func TestFilesOfTheDirectoryTakeOnlyPartOfTheLimit(t *testing.T) {
	h := hosttest.Start(t, hosttest.Options{Env: limitedTo(t, "520Mi")})
	h.Write("old.wasm", tinywasm.Padded(tinywasm.Claimer("old://", "1"), 54<<20))
	h.AwaitPlugin("old", runs("1"))
	h.Write("new.wasm", tinywasm.Padded(tinywasm.Claimer("new://", "1"), 52<<20))
	h.AwaitPlugin("new", rejectedFor("may take 104 MiB of Motley's memory limit of 520 MiB"))
	h.Write("small.wasm", tinywasm.Claimer("small://", "1"))
	h.AwaitPlugin("small", runs("1"))
	h.AwaitPlugin("old", runs("1"))

	must(t, os.Remove(filepath.Join(h.Dir, "old.wasm")))
	h.AwaitPlugin("new", runs("1"))
}

func TestConfigMapsTakeOnlyPartOfTheLimit(t *testing.T) {
	for _, streamed := range []bool{true, false} {
		t.Run(fmt.Sprint("streamed lists: ", streamed), func(t *testing.T) {
			featurestesting.SetFeatureDuringTest(t, features.WatchListClient, streamed)
			r := newClusterRig(t)
			// They fill more than a page of a list. Two of them are split, and there is room for the parts of one.
			const plugins = 20
			for i := range plugins {
				name, size := fmt.Sprintf("p%02d", i), 0
				if i < 2 {
					size = 3 << 19
				}
				for _, configMap := range source.ToConfigMaps(r.options.Server.Namespace, name, name+".wasm", tinywasm.Padded(tinywasm.Claimer("a://", name), size), nil) {
					r.store(configMap)
				}
			}
			watcher, err := source.NewWatcher(source.Options{
				Bundled: modules.Bundled(t), Cluster: r.cluster.Client.CoreV1(), Namespace: r.options.Server.Namespace, MemoryLimit: 24 << 20,
			})
			must(t, err)
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			var wasRefused, cameBack bool
			watcher.Run(ctx, time.After, func(snapshot source.Snapshot) {
				var refusals []string
				for _, plugin := range snapshot.Plugins {
					if err := plugin.Candidates[0].Err; err != nil {
						refusals = append(refusals, err.Error())
					}
				}
				switch all := len(snapshot.Plugins); {
				case all == plugins && len(refusals) == 1 && strings.Contains(refusals[0], "may take 2 MiB of Motley's memory limit of 24 MiB"):
					wasRefused = true
					must(t, r.configMaps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: source.PluginLabel + "=p00"}))
				case all == plugins-1 && len(refusals) == 0:
					cameBack = true
					stop()
				}
			})
			if !wasRefused || !cameBack {
				t.Errorf("the second large plugin was refused: %v, and came back: %v", wasRefused, cameBack)
			}
		})
	}
}

func TestARestartGivesMemoryToThePluginsThatServed(t *testing.T) {
	large := tinywasm.Answering("describe", `{"abi":1,"version":"1"}`, "claim", `{}`)
	large.Pages = 700 << 4
	add := func(h *hosttest.Host, name string) status.Plugin {
		h.Write(name+".yaml", []byte("limits: {memoryMiB: 1024}"))
		h.Write(name+".wasm", tinywasm.Padded(large.Bytes(), len(name)))
		return h.AwaitPlugin(name, func(p status.Plugin) bool { return runs("1")(p) || rejectedFor("limit of 4096 MiB")(p) })
	}
	h := hosttest.Start(t, hosttest.Options{Env: limitedTo(t, "4Gi"), Server: server.Options{StateDir: t.TempDir()}})
	var served []string
	for i := 12; i > 0; i-- {
		if p := add(h, strings.Repeat("z", i)); p.State == loader.Active {
			served = append(served, p.Name)
		}
	}
	if len(served) == 0 || len(served) > 6 {
		t.Fatalf("%d of 12 plugins fit", len(served))
	}
	h.Loop()
	h = h.Restart()
	for _, name := range served {
		if p := h.Plugin(name); p.State != loader.Active {
			t.Errorf("%s no longer serves: %s", name, p.Rejection)
		}
	}
}
