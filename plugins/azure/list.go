package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

func (p *plugin) List(ctx context.Context) (sdk.Listing, error) {
	listing := sdk.Listing{Groups: []sdk.Group{}, Warnings: slices.Clone(p.warnings)}
	if len(p.named) == 0 && len(p.discovery.tags) == 0 {
		return listing, nil
	}
	all, err := p.readSets(ctx)
	if err != nil {
		return sdk.Listing{}, err
	}
	sets := slices.DeleteFunc(slices.Clone(all), func(set *scaleSet) bool { return !p.selects(set) || p.foreign(set) })
	listing.Warnings = append(listing.Warnings, p.leftOut(all, sets)...)
	sizes := p.readSizes(ctx, sets)
	for _, set := range sets {
		group, err := p.group(ctx, set)
		if err != nil {
			return sdk.Listing{}, err
		}
		describeNodes(&group, set, sizes[set.Location])
		group.Warnings = append(group.Warnings, sizes[set.Location].restrictions(set)...)
		listing.Groups = append(listing.Groups, group)
	}
	return listing, nil
}

// leftOut explains the specs that have led to no group.
func (p *plugin) leftOut(all, ours []*scaleSet) (warnings []sdk.Problem) {
	for _, spec := range p.named {
		switch i := slices.IndexFunc(all, func(set *scaleSet) bool { return strings.EqualFold(set.Name, spec.name) }); {
		case i < 0:
			warnings = append(warnings, sdk.Problem{
				Cause: fmt.Sprintf("the resource group %s has no scale set named %q that Motley may read", p.resourceGroup, spec.name),
				Fix: "Correct the nodes spec, or the role of Motley's identity. For an Auto Scaling group, write aws: before the spec. " +
					"Availability sets and AKS's pools of single VMs cannot be scaled.",
			})
		case p.foreign(all[i]):
			warnings = append(warnings, sdk.Problem{
				Cause: fmt.Sprintf("the scale set %s is left alone: its tag %s is %q, and --cluster-name is %q", all[i].Name, clusterTag, all[i].tag(clusterTag), p.cluster),
				Fix:   "Make the two agree, or remove the nodes spec.",
			})
		}
	}
	if len(p.discovery.tags) > 0 && !slices.ContainsFunc(ours, p.discovery.selects) {
		warnings = append(warnings, sdk.Problem{
			Cause: "the discovery specs find no scale set of this cluster in the resource group " + p.resourceGroup,
			Fix:   "Give a scale set all of their tags. Under --cluster-name, its tag " + clusterTag + " must not name another cluster.",
		})
	}
	return warnings
}

// group returns an error only for a fault that may pass. Any other freezes this group alone.
func (p *plugin) group(ctx context.Context, set *scaleSet) (sdk.Group, error) {
	vms, err := p.readVMs(ctx, set)
	if kind := sdk.KindOf(err); kind == sdk.Transient || (kind == sdk.Failed && sdk.CodeOf(err) == "") {
		return sdk.Group{}, err
	}
	b := p.bounds(set)
	size, _ := set.size(vms)
	group := sdk.Group{Name: set.Name, MinSize: b.min, MaxSize: b.max, Size: &size, Instances: make([]sdk.Instance, 0, len(vms))}
	switch {
	case err != nil:
		group.Frozen = new(sdk.ProblemOf("its VMs cannot be listed", err))
	case b.invalid != nil:
		group.Frozen = b.invalid
	default:
		group.Frozen = set.unscalable()
	}

	untagged := p.cluster != "" && set.tag(clusterTag) == ""
	for _, vm := range vms {
		if vm.ID == "" || vm.Properties.VMID == "" {
			continue // It is about to go, or has only begun.
		}
		instance := vm.instance(set)
		// A VM that has failed works for no cluster.
		instance.Adopted = untagged && instance.Error == nil
		group.Instances = append(group.Instances, instance)
	}
	warn := func(applies bool, cause, fix string) {
		if applies {
			group.Warnings = append(group.Warnings, sdk.Problem{Cause: cause, Fix: fix})
		}
	}
	warn(untagged, "the scale set does not say which cluster it belongs to, so a VM that runs and never joins is kept", "Tag it "+clusterTag+"="+p.cluster+".")
	tagged := discovery{}.bounds(set)
	warn(b.invalid == nil && tagged.invalid == nil && tagged != b, "the tags min and max are ignored: --nodes has other bounds, and those count", "Make the two agree, or remove one.")
	warn(set.Properties.Overprovision, "the scale set overprovisions, so Azure starts spare VMs and deletes them without a drain", "Set its overprovision to false.")
	warn(slices.ContainsFunc(group.Instances, func(in sdk.Instance) bool { return in.Pinned }),
		"some VMs are protected from scale set actions, and are not scaled down", "Lift their protectFromScaleSetActions to let them go.")
	if err == nil {
		group.Failure = p.resizeFailure(ctx, set, size, vms.live())
	}
	return group, nil
}

func (vm *virtualMachine) instance(set *scaleSet) sdk.Instance {
	instance := sdk.Instance{
		ID: vm.id(), Alias: strings.ToLower(scheme + vm.ID), ProviderID: vm.providerID(),
		Name: strings.ToLower(vm.Properties.OSProfile.ComputerName), State: vm.state(),
		Pinned: vm.Properties.ProtectionPolicy.ProtectFromScaleSetActions,
	}
	if latest := vm.Properties.LatestModelApplied; latest != nil && !*latest {
		instance.Outdated = "it lacks the scale set's latest model"
	} else if size := vm.Properties.HardwareProfile.VMSize; len(set.Properties.SKUProfile.VMSizes) == 0 && !strings.EqualFold(size, set.SKU.Name) {
		sdk.MarkOutdated(&instance, "size", size, set.SKU.Name)
	}
	switch power := vm.power(); {
	// A VM is also marked as failed when a later update or one of its extensions fails, and then it works on.
	case instance.State != sdk.Running || power == "running" || power == "starting":
	case strings.EqualFold(vm.Properties.ProvisioningState, "Failed"):
		instance.Error = failureIn(vm.Properties.InstanceView.Statuses)
	case power == "deallocated" && set.spot() && !set.Properties.SpotRestorePolicy.Enabled:
		instance.Error = &sdk.Error{
			Kind: sdk.SoldOut, Message: "the spot VM has been evicted, and is deallocated",
			Fix: "Use the eviction policy Delete, so that an evicted VM frees its place at once.",
		}
	}
	return instance
}

// providerID has the resource group in lower case, as Azure's cloud controller writes it.
func (vm *virtualMachine) providerID() string {
	const resourceGroupAt = 4
	parts := strings.SplitN(vm.ID, "/", resourceGroupAt+2)
	if len(parts) > resourceGroupAt {
		parts[resourceGroupAt] = strings.ToLower(parts[resourceGroupAt])
	}
	return scheme + strings.Join(parts, "/")
}
