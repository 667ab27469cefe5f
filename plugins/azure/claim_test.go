//go:build !wasip1

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

func TestClaim(t *testing.T) {
	const root = "azure:///subscriptions/s/resourceGroups/RG/providers/Microsoft.Compute/"
	single, uniform := root+"virtualMachines/vm_1", root+"virtualMachineScaleSets/set/virtualMachines/7"
	for id, want := range map[string]string{
		single: single, uniform: uniform, strings.ToUpper(uniform): uniform, "aZuRe" + single[len("azure"):]: single,
		root + "virtualMachineScaleSets/vm/virtualMachines/vm_1": single,

		"": "", "azure:///vm1": "", "azure:///subscriptions/": "", root: "", root + "virtualMachines/": "", root + "disks/d": "",
		single + "/extensions/e": "", strings.Replace(single, "Compute", "HybridCompute", 1): "", "aws:///i-1": "",
	} {
		p := &plugin{}
		claim := p.Claim(sdktest.Context(t, nil), sdk.Node{ProviderID: id})
		asked := slices.ContainsFunc(p.Describe().Prefixes, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
		if claim.Claimed != (want != "") || claim.Instance != strings.ToLower(want) || claim.Pinned || (claim.Claimed && !asked) {
			t.Errorf("%q: %+v, asked: %t; want %q", id, claim, asked, want)
		}
	}
	node := sdk.Node{ProviderID: uniform, Labels: map[string]string{"node-role.kubernetes.io/control-plane": "true"}}
	if claim := (&plugin{}).Claim(sdktest.Context(t, nil), node); !claim.Pinned {
		t.Errorf("the control plane is not pinned: %+v", claim)
	}
}
