package integration

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/motley/motley/test/harness/paired"
	"github.com/motley/motley/test/sim/hetznersim"
)

// BenchmarkHetznerListing compares the CPU of the whole host, from Refresh to a checked listing, with that of Hetzner's client.
func BenchmarkHetznerListing(b *testing.B) {
	const servers = 1000
	r := newHetznerRig(b, hetznersim.Options{}, "0:2000:cx23:fsn1:a")
	for range servers {
		r.cloud.AddPoolServer("a")
	}
	endpoint := hetznerEndpoint(b, hetznersim.Replay(r.cloud))
	r.options.Env["HCLOUD_ENDPOINT"] = endpoint
	r.start()
	client := hcloud.NewClient(hcloud.WithEndpoint(endpoint), hcloud.WithToken(hetznerRigToken))
	native := func() {
		if all, err := client.Server.All(b.Context()); err != nil || len(all) != servers {
			b.Fatalf("%d servers, %v", len(all), err)
		}
	}
	motley := func() {
		listed := r.Plugin("hetzner").LastListing
		r.Clock.Step(time.Minute)
		r.Look()
		r.Settle()
		if g := r.Look().Groups["a"]; g.Target != servers || r.Plugin("hetzner").LastListing.Equal(listed) {
			b.Fatalf("no new listing of %d servers: %+v", servers, r.Report())
		}
	}

	native()
	ratio := paired.Compare(b, 15, cpuOf(b, motley), cpuOf(b, native))
	paired.Within(b, "ratio", ratio, 6)
}

// BenchmarkHetznerHundredCreates times a scale-up until its last create is sent, to a cloud that takes 500 ms over each request.
func BenchmarkHetznerHundredCreates(b *testing.B) {
	var total time.Duration
	for b.Loop() {
		r := newHetznerRig(b, hetznersim.Options{}, "0:100:cx23:fsn1:a").start()
		r.cloud.Inject(hetznersim.Fault{Latency: 500 * time.Millisecond})
		began := time.Now()
		r.increase("a", 100)
		r.Await("100 creates", func() bool { return r.cloud.Count("POST /servers") == 100 })
		total += time.Since(began)
		r.Stop()
	}
	b.ReportMetric(0, "ns/op")
	paired.Within(b, "s", total.Seconds()/float64(b.N), 10)
}
