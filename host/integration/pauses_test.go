package integration

import (
	"testing"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/test/harness/controlplane"
)

// The clock stands still and no loop runs, so only the change itself can tell Motley.
func TestAPauseIsNoticedBetweenLoops(t *testing.T) {
	t.Parallel()
	cluster, dir := controlplane.Shared(t), t.TempDir()
	namespace := cluster.Namespace(t)
	for _, c := range []struct {
		flags server.Options
		store ledger.Store
	}{
		{server.Options{StateDir: dir}, requests.PausesInFolder(dir)},
		{server.Options{Cluster: cluster.Config, Namespace: namespace}, requests.PausesInConfigMap(cluster.Client.CoreV1().ConfigMaps(namespace))},
	} {
		h := hosttest.Start(t, hosttest.Options{Server: c.flags})
		h.Loop()
		for range 2 {
			must(t, requests.Pause(t.Context(), c.store, guard.Pause{Up: true, Since: h.Clock.Now()}))
			h.Await("the pause in "+c.store.String(), func() bool { return len(h.Report().Pauses) == 1 })
			_, _, err := requests.Resume(t.Context(), c.store, h.Clock.Now(), "", true, true)
			must(t, err)
			h.Await("its end", func() bool { return len(h.Report().Pauses) == 0 })
		}
	}
}
