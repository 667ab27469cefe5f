package main

import (
	"context"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

const scheme = "azure://"

// prefixes spells the scheme in every letter case, since the host compares prefixes exactly.
func prefixes() []string {
	all := []string{""}
	for _, letter := range strings.Split("azure", "") {
		var longer []string
		for _, start := range all {
			longer = append(longer, start+letter, start+strings.ToUpper(letter))
		}
		all = longer
	}
	for i := range all {
		all[i] += ":///"
	}
	return all
}

// Claim names a machine by its provider ID in lower case, which the listing has as the alias. Azure itself varies the case of an ID.
func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	id := strings.ToLower(node.ProviderID)
	path, ok := strings.CutPrefix(id, scheme+"/subscriptions/")
	if !ok {
		return sdk.Claim{}
	}
	// SUBSCRIPTION resourcegroups GROUP providers microsoft.compute, and then the VM.
	const vmAt = 5
	parts := strings.Split(path, "/")
	if len(parts) <= vmAt || slices.Contains(parts, "") || parts[1] != "resourcegroups" || parts[3] != "providers" || parts[4] != "microsoft.compute" {
		return sdk.Claim{}
	}
	claim := sdk.Claim{Claimed: true, Instance: id}
	switch vm := parts[vmAt:]; {
	case len(vm) == 2 && vm[0] == "virtualmachines":
		claim.Reason = "Azure VM"
	case len(vm) == 4 && vm[0] == "virtualmachinescalesets" && vm[2] == "virtualmachines":
		claim.Reason = "VM of an Azure scale set"
		// A flexible set's VM can be addressed through the set, by its name, and is listed on its own.
		if strings.Trim(vm[3], "0123456789") != "" {
			claim.Instance = strings.TrimSuffix(id, strings.Join(vm, "/")) + "virtualmachines/" + vm[3]
		}
	default:
		return sdk.Claim{}
	}
	for _, label := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"} {
		if _, ok := node.Labels[label]; ok {
			claim.Reason, claim.Pinned = "Azure VM of the control plane", true
		}
	}
	return claim
}
