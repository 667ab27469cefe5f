package loader

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/harness/tinywasm"
)

func TestAFailedLoadOnDemandIsReportedAndRepeatedAfterAPause(t *testing.T) {
	watcher, err := source.NewWatcher(source.Options{Bundled: fstest.MapFS{
		"acme/describe.json": {Data: []byte(`{"prefixes": ["acme://"], "exports": ["groups"]}`)},
		"packed/acme.wasm":   {Data: tinywasm.Answering("describe", `{"abi":9}`, "claim", "{}").Bytes()},
	}})
	if err != nil {
		t.Fatal(err)
	}
	var starts atomic.Int32
	clock, log := clocktesting.NewFakeClock(time.Now()), slog.New(slog.DiscardHandler)
	target := provider.New(provider.Config{Clock: clock, Log: log})
	defer target.Close()
	manager := &Manager{Provider: target, Host: &module.Host{
		Engine: sandbox.NewEngine("", memory.NewBudget(1<<30), log), Gateway: &egress.Gateway{}, Now: clock.Now, Log: log,
		Observe: func(string, string, string, time.Duration) { starts.Add(1) },
	}}
	plugin := newOnDemand(t.Context(), manager, watcher.Snapshot().Plugins["acme"].Candidates[0])
	defer plugin.Close()
	if _, err := plugin.Groups(t.Context()); err != nil || starts.Load() != 0 {
		t.Errorf("before it is needed, a listing gives %v after %d starts", err, starts.Load())
	}
	for round := range int32(2) {
		for range 3 {
			_, claimErr := plugin.Claim(t.Context(), abi.Node{ProviderID: "acme://1"})
			_, listErr := plugin.Groups(t.Context())
			if !strings.Contains(fmt.Sprint(claimErr), "ABI 9") || listErr == nil || starts.Load() != round+1 {
				t.Fatalf("round %d: the claim gives %v and the listing %v, after %d starts", round, claimErr, listErr, starts.Load())
			}
		}
		clock.Step(longestRetrial)
	}
}
