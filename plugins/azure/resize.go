package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk"
)

// readLag is how long Azure's reads are taken to lag behind a change.
const readLag = time.Minute

// Resize writes under the ETag that it read, so a stale or overtaken read changes nothing.
func (p *plugin) Resize(ctx context.Context, req sdk.ResizeRequest) (int, error) {
	set := &scaleSet{}
	if err := reads.JSON(ctx, "GET", p.setPath(req.Group)+apiVersion, nil, set); err != nil {
		return 0, err
	}
	if err := p.checkOurs(set); err != nil {
		return 0, err
	}
	if why := set.unscalable(); why != nil {
		return 0, &sdk.Error{Kind: sdk.Misconfigured, Message: why.Cause, Fix: why.Fix}
	}
	vms, err := p.readVMs(ctx, set)
	if err != nil {
		return 0, err
	}
	lagging := func(vm *virtualMachine) bool { return vm.state() != sdk.Deleting && justDeleted(ctx, vm) }
	switch size, certain := set.size(vms); {
	// The capacity from before a deletion would pass for the new one, and a write on top of it could buy too much or cost a VM.
	case !certain || (size != req.From && slices.ContainsFunc(vms, lagging)):
		return 0, sdk.Errorf(sdk.Transient, "the capacity of %s may still count VMs that are being deleted", set.Name)
	case size != req.From || req.To == req.From:
		return size, nil
	case req.To < vms.live():
		return 0, sdk.Errorf(sdk.Transient, "%s has %d VMs, so a capacity of %d would have Azure delete one", set.Name, vms.live(), req.To)
	case req.To < req.From:
		if err := p.checkAtRest(ctx, set, vms); err != nil {
			return 0, err
		}
	}
	update := sdk.Request{Method: "PATCH", URL: p.setPath(set.Name) + apiVersion, Body: fmt.Appendf(nil, `{"sku":{"capacity":%d}}`, req.To)}
	if set.ETag != "" {
		update.Header = map[string]string{"If-Match": set.ETag}
	}
	// An earlier operation's failure must not be taken for this one's, even if the reply is lost.
	followOperation(ctx, set, sdk.Response{})
	accepted, err := writes.Do(ctx, update)
	if err != nil {
		return 0, err
	}
	followOperation(ctx, set, accepted)
	return req.To, nil
}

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
	view, err := p.readSetView(ctx, set)
	if err != nil {
		return err
	}
	var changed time.Time
	for _, s := range view.Statuses {
		if at, err := time.Parse(time.RFC3339, s.Time); err == nil && at.After(changed) {
			changed = at
		}
	}
	counted := 0
	for _, summary := range view.VirtualMachine.StatusesSummary {
		counted += summary.Count
	}
	if changed.IsZero() || time.Since(changed) < readLag || counted > len(vms) {
		return stays(sdk.Transient, "the list of its VMs may not be complete yet")
	}
	return nil
}
