//go:build !wasip1

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/azuresim"
)

func TestWithoutScaleSetsNothingIsRequested(t *testing.T) {
	for written, warnings := range map[string]int{`{}`: 0, `{"subscription": "s", "resourceGroup": "g"}`: 0, `{"nodes": ["0:1:a"]}`: 1} {
		p := &plugin{}
		sdktest.Configure(t, p, written)
		if listing, err := p.List(sdktest.Context(t, nil)); err != nil || len(listing.Groups) > 0 || len(listing.Warnings) != warnings {
			t.Errorf("%s: %+v, %v", written, listing, err)
		}
	}
}

func TestEveryPageIsListedAsTheNodesWillBe(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 11})
		r.Behave(azuresim.Behavior{PageSize: 2})
		vms := r.VMs("workers")
		if flexible {
			r.AddSpare("workers", true)
		}
		group := r.group()
		if len(group.Instances) != len(vms) || *group.Size != len(vms) || group.Template == nil || len(group.Warnings) > 0 {
			t.Fatalf("%+v", group)
		}
		for i, in := range group.Instances {
			claim := r.plugin.Claim(r.ctx, sdk.Node{ProviderID: vms[i].ProviderID()})
			if in.ProviderID != vms[i].ProviderID() || in.Alias != claim.Instance || in.Name != strings.ToLower(vms[i].ComputerName) || in.State != sdk.Running || in.Adopted {
				t.Errorf("%+v is listed as %+v", vms[i], in)
			}
		}
	})
}

func TestTagsThatLoseToASpecAreReported(t *testing.T) {
	r := newRig(t, azuresim.Set{})
	r.AddSet(azuresim.Set{Name: "tagged", Tags: map[string]string{"min": "1", "max": "4"}})
	for spec, want := range map[string]bool{"1:4:tagged": false, "1:8:tagged": true, "1:8:workers": false} {
		r.configure(config{Nodes: []string{spec}})
		if warnings := r.list().Groups[0].Warnings; strings.Contains(fmt.Sprint(warnings), "min and max are ignored") != want {
			t.Errorf("with %s the warnings are %v", spec, warnings)
		}
	}
}

func TestWhichScaleSetsAreGroups(t *testing.T) {
	r := newRig(t, azuresim.Set{})
	for _, set := range []azuresim.Set{
		{Name: "bounded", Tags: map[string]string{"Scaled": "yes", "tier": "a", "MIN": "1", "max": " 4 "}},
		{Name: "unbounded", Tags: map[string]string{"scaled": "yes"}},
		{Name: "theirs", Tags: map[string]string{"scaled": "yes", "min": "0", "max": "1", clusterTag: "other"}},
		{Name: "bare", Flexible: true, NoProfile: true},
	} {
		r.AddSet(set)
	}
	for _, c := range []struct{ nodes, discovery, want, warning string }{
		{nodes: "1:3:WORKERS", want: "workers 1-3;"},
		{nodes: "3:1:workers 0:2:bounded", want: "workers frozen;bounded 0-2;"},
		{nodes: "0:1:workers 0:2:workers", want: "workers frozen;"},
		{nodes: "0:1: 0:1:workers", want: "workers 0-1;", warning: `"0:1:" is ignored`},
		{nodes: "0:1:missing 0:1:workers", want: "workers 0-1;", warning: `no scale set named "missing"`},
		{nodes: "0:1:theirs", warning: `cluster-autoscaler-name is "other"`},
		{nodes: "0:1:bare", want: "bare frozen;"},
		{discovery: "label:scaled=yes", want: "bounded 1-4;unbounded frozen;"},
		{discovery: "label:scaled=yes,min=0,max=9 label:scaled=yes,min=2,max=7", want: "bounded 1-4;unbounded 2-7;"},
		{discovery: "label:scaled=yes LABEL:tier=a", nodes: "0:8:bounded", want: "bounded 0-8;"},
		{discovery: "label:scaled=no", warning: "find no scale set"},
		{discovery: "label:min=0,max=3", warning: "selects no tag"},
		{discovery: "label:scaled=yes label:tier", nodes: "0:1:workers", want: "workers 0-1;", warning: `invalid entry "tier"`},
	} {
		r.configure(config{Nodes: strings.Fields(c.nodes), Discovery: strings.Fields(c.discovery)})
		listing, got := r.list(), ""
		for _, group := range listing.Groups {
			if group.Frozen != nil {
				got += group.Name + " frozen;"
			} else {
				got += fmt.Sprintf("%s %d-%d;", group.Name, group.MinSize, group.MaxSize)
			}
		}
		if got != c.want || mentions(listing.Warnings, c.warning) != (c.warning != "") {
			t.Errorf("%+v: got %q and %+v", c, got, listing.Warnings)
		}
	}
}

func TestClustersAreKeptApart(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 1, Tags: map[string]string{}})
	group := r.group()
	if !group.Instances[0].Adopted || !mentions(group.Warnings, "which cluster") {
		t.Errorf("without the tag: %+v", group)
	}
	r.ChangeSet("workers", func(set *azuresim.Set) { set.Tags = map[string]string{clusterTag: "other"} })
	r.wantRefusal(1, 2, sdk.Misconfigured)
	if err := r.remove(group.Instances[0]); sdk.KindOf(err) != sdk.Misconfigured || r.Count("POST") > 0 {
		t.Errorf("a delete in another cluster's scale set gave %v", err)
	}
}

func TestOnlyVMsThatDoNotRunHaveErrors(t *testing.T) {
	failed := func(code, power string) func(*azuresim.VM) {
		return func(vm *azuresim.VM) { vm.State, vm.Power, vm.Failure.Code = "Failed", power, code }
	}
	deallocated := func(vm *azuresim.VM) { vm.Power = "deallocated" }
	for name, c := range map[string]struct {
		set    azuresim.Set
		change func(*azuresim.VM)
		want   sdk.Kind
	}{
		"not allocated":        {change: failed("ZonalAllocationFailed", ""), want: sdk.SoldOut},
		"without an image":     {change: failed("GalleryImageNotFound", ""), want: sdk.Misconfigured},
		"a failed extension":   {change: failed("VMExtensionProvisioningError", "running")},
		"stopped by someone":   {change: deallocated},
		"evicted":              {set: azuresim.Set{Eviction: "Deallocate"}, change: deallocated, want: sdk.SoldOut},
		"about to be restored": {set: azuresim.Set{Eviction: "Deallocate", SpotRestore: true}, change: deallocated},
	} {
		c.set.Capacity = 1
		r := newRig(t, c.set)
		r.ChangeVM("workers", "0", c.change)
		in, got := r.group().Instances[0], sdk.Kind("")
		if in.Error != nil {
			got = in.Error.Kind
		}
		if got != c.want || in.State != sdk.Running {
			t.Errorf("%s: %+v with %v", name, in, in.Error)
		}
	}
}

func TestWhatAzureMayDoUnaskedIsReported(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 2, Overprovision: true})
	r.ChangeVM("workers", "1", func(vm *azuresim.VM) { vm.Protected = true })
	if g := r.group(); g.Instances[0].Pinned || !g.Instances[1].Pinned || !mentions(g.Warnings, "protected") || !mentions(g.Warnings, "overprovisions") {
		t.Errorf("%+v", g)
	}
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 3})
	r.AddSet(azuresim.Set{Name: "flexible", Flexible: true, Capacity: 1})
	r.configure(config{Nodes: []string{"0:9:workers", "0:9:flexible"}})

	throttled := refusing("skiptoken", http.StatusTooManyRequests, notAllowed, "The server rejected the request because the quota of calls is used up.")
	throttled.PageSize = 2
	r.Behave(throttled)
	if _, err := r.plugin.List(r.ctx); sdk.KindOf(err) != sdk.Transient || abi.ErrorFrom(err).RetryAfterSeconds != 17 {
		t.Errorf("a throttled second page gave %v", err)
	}
	r.Behave(refusing("workers/virtualMachines", http.StatusOK, "", ""))
	if _, err := r.plugin.List(r.ctx); sdk.KindOf(err) != sdk.Transient {
		t.Errorf("a reply without a list gave %v", err)
	}
	r.Behave(refusing("Compute/virtualMachines?", http.StatusForbidden, "AuthorizationFailed", "The client may not read VMs."))
	if groups := r.list().Groups; groups[0].Frozen != nil || len(groups[0].Instances) != 3 || groups[1].Frozen == nil {
		t.Errorf("a missing permission for one scale set gave %+v", groups)
	}
}

func TestASizeThatTheSubscriptionMayNotUseIsReported(t *testing.T) {
	for _, c := range []struct{ restricted, zones, want string }{
		{restricted: azuresim.Region, want: "Standard_D2s_v5 in westeurope"},
		{restricted: "1 3", zones: "2 3", want: "Standard_D2s_v5 in zone 3"},
		{restricted: "1 3", zones: "2"},
		{restricted: "1 2 3"},
	} {
		r := newRig(t, azuresim.Set{Zones: strings.Fields(c.zones)})
		r.Behave(azuresim.Behavior{Restricted: strings.Fields(c.restricted)})
		if group := r.group(); mentions(group.Warnings, c.want) != (c.want != "") || group.Template == nil {
			t.Errorf("%+v: %+v", c, group)
		}
	}
}

func TestAFailureOfOneScaleSetThatLastsCostsOnlyThat(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 1})
	r.AddSet(azuresim.Set{Name: "odd"})
	r.configure(config{Nodes: []string{"0:9:workers", "0:9:odd"}})
	r.Behave(refusing("odd/virtualMachines", http.StatusConflict, "Unheard", "No."))
	if groups := r.list().Groups; groups[0].Frozen != nil || len(groups[0].Instances) != 1 || groups[1].Frozen == nil {
		t.Errorf("%+v", groups)
	}
}

func TestVMsOfAnEarlierSizeAreOutdated(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 1})
		if got := r.group().Instances[0].Outdated; got != "" {
			t.Errorf("before the change, the VM is outdated: %s", got)
		}
		r.ChangeSet("workers", func(s *azuresim.Set) { s.Sizes = []string{"Standard_D4s_v5"} })
		r.mustResize(1, 2)
		r.Advance()
		if vms := r.group().Instances; vms[0].Outdated == "" || vms[1].Outdated != "" {
			t.Errorf("only the first is outdated: %+v", vms)
		}
	})
}
