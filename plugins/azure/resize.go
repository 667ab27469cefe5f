package main

import (
	"context"
	"fmt"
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
	switch size, certain := set.size(vms); {
	// The capacity from before a deletion would pass for the new one, and a write on top of it could buy too much or cost a VM.
	case !certain || (size > req.From && justShrunk(ctx, set)):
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
	lastResize{}.remember(ctx, set)
	accepted, err := writes.Do(ctx, update)
	if err != nil {
		return 0, err
	}
	lastResize{Link: accepted.Header["azure-asyncoperation"], To: req.To}.remember(ctx, set)
	return req.To, nil
}
