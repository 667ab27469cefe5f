package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/paired"
)

// memoryCap is half of what the chart allows Motley's container.
const memoryCap = 512

// BenchmarkRefusals hands one process input that is far past each limit. The kernel refuses
// that process any memory past memoryCap. It reports the slowest refusal and the peak of resident memory.
func BenchmarkRefusals(b *testing.B) {
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/groups":
			fmt.Fprint(w, `{"groups":[`, strings.Repeat(`{},`, 100_000), `{}]}`)
		case "/instances":
			fmt.Fprint(w, `{"groups":[{"name":"a","instances":[`, strings.Repeat(`{},`, 300_000), `{}]}]}`)
		case "/objects":
			fmt.Fprint(w, `{"groups":[{"name":"a","instances":[`, strings.Repeat(`{},`, 5_000_000), `{}]}]}`)
		case "/long":
			fmt.Fprint(w, strings.Repeat(" ", 2<<20))
		default:
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, strings.Repeat(" ", 1<<20))
			}
		}
	}))
	b.Cleanup(cloud.Close)
	encoder, err := zstd.NewWriter(nil)
	must(b, err)
	listing := func(path, more string) []byte {
		return fmt.Appendf(nil, "module: faulty\nconfig: {url: %q}\nhttp: [{url: %[1]q}]\n%s", cloud.URL+path, more)
	}

	c := newCluster(b, 100)
	c.put("faulty.wasm", modules.Build(b, "test/harness/fixtures/faulty"))
	motley, ca := c.startCapped(memoryCap)
	var slowest time.Duration
	for i, input := range []struct {
		ending, cause string
		data          []byte
	}{
		{".wasm.zst", "unpacks to more", bytes.Repeat(encoder.EncodeAll(make([]byte, 64<<20), nil), 1000)},
		{".wasm", "over the limit of 64 MiB", make([]byte, 65<<20)},
		{".yaml", "over the limit of 4 MiB", bytes.Repeat([]byte("#"), 5<<20)},
		{".yaml", "aliases", []byte("a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 10_000) + "*a]")},
		{".yaml", "out of memory at its limit", []byte("module: faulty\nconfig: {whenListing: memory}")},
		{".yaml", "over the limit of 1000", listing("/groups", "")},
		{".yaml", "more than 400000 objects", listing("/objects", "")},
		{".yaml", "300001 instances", listing("/instances", "")},
		{".yaml", "timed out", []byte("module: faulty\nconfig: {whenListing: loop}\nlimits: {callTimeout: 200ms}")},
		{".yaml", "timed out", []byte("module: faulty\nconfig: {whenListing: flood}\nlimits: {callTimeout: 200ms}")},
		{".yaml", "over the limit of 1048576", listing("/long", "limits: {outputMiB: 1}")},
		{".yaml", "over the limit of 16 MiB", listing("/endless", "")},
	} {
		name := fmt.Sprintf("excess%02d", i)
		c.put(name+input.ending, input.data)
		started := time.Now()
		await(b, name+" to be refused", func() bool {
			_, loopErr := ca.Loop(b.Context())
			status, err := motley.Status()
			must(b, loopErr, err)
			problem, refused := status.Problem(name)
			if refused && !strings.Contains(problem.Cause, input.cause) {
				b.Fatalf("got %q, want %q", problem.Cause, input.cause)
			}
			return refused
		})
		slowest = max(slowest, time.Since(started))
		must(b, os.Remove(filepath.Join(c.plugins, name+input.ending)))
	}
	_, peak, err := motley.MemoryMiB()
	must(b, err)
	b.ReportMetric(0, "ns/op")
	paired.Within(b, "slowest-s", slowest.Seconds(), 2)
	paired.Within(b, "log-lines", float64(strings.Count(motley.Log(), "\n")), 200)
	b.ReportMetric(peak, "peak-MiB")
}
