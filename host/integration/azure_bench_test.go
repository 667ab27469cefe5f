package integration

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v6"

	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/test/harness/paired"
	"github.com/motley/motley/test/sim/azuresim"
	"github.com/motley/motley/test/sim/hetznersim"
)

// BenchmarkAzureListing compares the CPU of the whole host, from Refresh to a checked listing, with that of armcompute for the same replies.
func BenchmarkAzureListing(b *testing.B) {
	const vms = 1000
	sim := azuresim.New(time.Now)
	sim.AddSet(azuresim.Set{Name: "a", Capacity: vms})
	// Each side has its own replies, since their links name its host.
	h := startAzure(b, hetznersim.Replay(sim), server.Options{Nodes: []string{"0:2000:a"}})
	h.Loop()
	motley := func() {
		listed := h.Plugin("azure").LastListing
		h.Clock.Step(time.Minute)
		h.Look()
		h.Settle()
		if g := h.Look().Groups["a"]; g.Target != vms || h.Plugin("azure").LastListing.Equal(listed) {
			b.Fatalf("no new listing of %d VMs: %+v", vms, h.Report())
		}
	}

	endpoint := httptest.NewTLSServer(hetznersim.Replay(sim))
	b.Cleanup(endpoint.Close)
	client, err := armcompute.NewVirtualMachineScaleSetVMsClient(azuresim.Subscription, &fake.TokenCredential{}, &arm.ClientOptions{
		ClientOptions: azcore.ClientOptions{Transport: endpoint.Client(), Cloud: cloud.Configuration{
			Services: map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint.URL, Audience: endpoint.URL}},
		}},
	})
	must(b, err)
	native := func() {
		count := 0
		for pages := client.NewListPager(azuresim.ResourceGroup, "a", &armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new("instanceView")}); pages.More(); {
			page, err := pages.NextPage(b.Context())
			must(b, err)
			count += len(page.Value)
		}
		if count != vms {
			b.Fatalf("%d VMs", count)
		}
	}

	native()
	ratio := paired.Compare(b, 15, cpuOf(b, motley), cpuOf(b, native))
	paired.Within(b, "ratio", ratio, 3)
}
