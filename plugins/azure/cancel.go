package main

import (
	"context"
	"time"

	"github.com/motley/motley/sdk"
)

// checkAtRest allows a lower capacity only while the scale set can have no VM besides those that were read.
// With one more, Azure would pick a victim among all of them.
func (p *plugin) checkAtRest(ctx context.Context, set *scaleSet, vms members) error {
	stays := func(kind sdk.Kind, why string) error {
		return sdk.Errorf(kind, "the unfilled capacity of %s stays, because %s", set.Name, why)
	}
	switch {
	case set.Properties.SpotRestorePolicy.Enabled:
		return stays(sdk.Misconfigured, "Azure may restore a spot VM at any moment")
	case set.ETag == "":
		return stays(sdk.Misconfigured, "Azure gives no ETag to make the change depend on")
	case (!set.is("Succeeded") && !set.is("Failed")) || vms.count(sdk.Running) != len(vms):
		return stays(sdk.Transient, "Azure is still working on the scale set")
	}
	crossCheck := p.crossCheckUniform
	if set.flexible() {
		crossCheck = p.crossCheckFlexible
	}
	count, restingSince, err := crossCheck(ctx, set)
	if err != nil {
		return err
	}
	if count > len(vms) || restingSince.IsZero() || time.Since(restingSince) < readLag {
		return stays(sdk.Transient, "the list of its VMs may not be complete yet")
	}
	return nil
}

// crossCheckUniform returns the scale set's own count of its VMs, and when its last operation ended.
func (p *plugin) crossCheckUniform(ctx context.Context, set *scaleSet) (count int, restingSince time.Time, err error) {
	view, err := p.readSetView(ctx, set)
	for _, summary := range view.VirtualMachine.StatusesSummary {
		count += summary.Count
	}
	for _, s := range view.Statuses {
		if at, err := time.Parse(time.RFC3339, s.Time); err == nil && at.After(restingSince) {
			restingSince = at
		}
	}
	return count, restingSince, err
}

// crossCheckFlexible does without an instance view, which a flexible set lacks.
// It counts the set's own list of names, and goes by when it first saw this ETag at rest.
func (p *plugin) crossCheckFlexible(ctx context.Context, set *scaleSet) (count int, restingSince time.Time, err error) {
	key := "resting/" + set.Name + "/" + set.ETag
	if !sdk.Recall(ctx, key, &restingSince) {
		sdk.Remember(ctx, key, time.Now(), time.Hour)
	}
	named, err := readAll(ctx, p.setPath(set.Name, "virtualMachines")+apiVersion, func(vm *virtualMachine) string { return vm.Name })
	return len(named), restingSince, err
}
