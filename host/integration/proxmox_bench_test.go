package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/luthermonson/go-proxmox"

	"github.com/motley/motley/test/harness/paired"
	"github.com/motley/motley/test/sim/hetznersim"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

// BenchmarkProxmoxListing compares the CPU of the whole host, from Refresh to a checked listing, with that of go-proxmox.
func BenchmarkProxmoxListing(b *testing.B) {
	const machines, hosts = 1000, 20
	cluster := proxmoxsim.New(proxmoxsim.Options{})
	for i := range hosts {
		cluster.AddHost(fmt.Sprint("pve", i), 512*proxmoxsim.GiB)
	}
	cluster.AddTemplate(9000, "pve0", "ceph")
	for i := range machines {
		cluster.Put(proxmoxsim.VM{ID: 2000 + i, Host: fmt.Sprint("pve", i%hosts), Pool: "k8s", Running: true, Config: proxmoxsim.Config{
			"name": fmt.Sprintf("workers-%016x", i), "tags": "debian;motley+test+workers;motley-spec+9000+1700000000+2+4096+811c9dc5", "cores": "2", "memory": "4096",
		}})
	}
	server := proxmoxEndpoint(b, hetznersim.Replay(cluster))
	h := startProxmox(b, "maxSize: 2000, vmids: 2000-3999", server)
	id, secret, _ := strings.Cut(proxmoxsim.Token, "=")
	client, err := proxmox.NewClient(server.URL+"/api2/json", proxmox.WithHTTPClient(server.Client()), proxmox.WithAPIToken(id, secret)).Cluster(b.Context())
	must(b, err)
	native := func() {
		if all, err := client.Resources(b.Context()); err != nil || len(all) != machines+hosts+1 {
			b.Fatalf("%d resources, %v", len(all), err)
		}
	}
	motley := func() {
		listed := h.Plugin("proxmox").LastListing
		h.Clock.Step(time.Minute)
		h.Look()
		h.Settle()
		if g := h.Look().Groups[proxmoxGroup]; g.Target != machines || h.Plugin("proxmox").LastListing.Equal(listed) {
			b.Fatalf("no new listing of %d machines: %+v", machines, h.Report())
		}
	}

	native()
	ratio := paired.Compare(b, 45, cpuOf(b, motley), cpuOf(b, native))
	paired.Within(b, "ratio", ratio, 3)
}
