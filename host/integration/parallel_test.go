package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/motley/motley/examples/rest/fakecloud"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/modules"
)

func TestAManifestLimitsParallelChanges(t *testing.T) {
	t.Parallel()
	var running, overlaps, made atomic.Int32
	cloud := fakecloud.New()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			others := running.Add(1) - 1
			overlaps.Add(others)
			time.Sleep(300 * time.Millisecond) // Time for another create to arrive, if one may.
			running.Add(-1)
			defer made.Add(1)
		}
		cloud.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{
		"acme.wasm": modules.Build(t, "examples/rest"),
		"acme.yaml": fmt.Appendf(nil, "limits: {maxParallelChanges: 1}\nhttp: [{name: api, url: %q, methods: [GET, POST]}]\n"+
			"config: {groups: [{name: a, maxSize: 5, cpu: 2, memory: 4Gi}, {name: b, maxSize: 5, cpu: 2, memory: 4Gi}]}", server.URL),
	}})
	h.Loop()
	must(t, h.CA.Increase(t.Context(), "acme/a", 3))
	must(t, h.CA.Increase(t.Context(), "acme/b", 2))
	h.Await("five machines", func() bool { return made.Load() == 5 })
	if overlaps.Load() != 0 {
		t.Errorf("creates overlapped %d times", overlaps.Load())
	}
}
