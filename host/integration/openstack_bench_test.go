package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/paired"
	"github.com/motley/motley/test/sim/openstacksim"
)

// BenchmarkOpenStackListing compares the CPU of the whole host, from Refresh to a checked listing, with that of gophercloud.
func BenchmarkOpenStackListing(b *testing.B) {
	const servers = 1000
	cloud := openstacksim.New(openstacksim.Options{})
	for i := range servers {
		cloud.Add(fmt.Sprintf("plain-%016x", i), "motley-cluster=bench", "motley-pool=plain")
	}
	cloud.Intercept(openstacksim.Replay())
	r := simulatedOpenStackRig(b, cloud, "bench")
	r.start(r.openrc(), "", "name: plain")
	native := func() {
		if all := r.servers("plain"); len(all) != servers {
			b.Fatalf("%d servers", len(all))
		}
	}
	motley := func() {
		listed := r.Plugin("openstack").LastListing
		r.Clock.Step(time.Minute)
		r.Look()
		r.Settle()
		if g := r.Look().Groups["plain"]; g.Target != servers || r.Plugin("openstack").LastListing.Equal(listed) {
			b.Fatalf("no new listing of %d servers: %+v", servers, r.Report())
		}
	}

	native()
	ratio := paired.Compare(b, 15, cpuOf(b, motley), cpuOf(b, native))
	paired.Within(b, "ratio", ratio, 3)
}
