package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/motley/motley/sdk"
)

func (p *plugin) Create(ctx context.Context, req sdk.CreateRequest) (sdk.Instance, error) {
	pl, err := p.pool(req.Group)
	if err != nil {
		return sdk.Instance{}, err
	}
	r, err := readResources(ctx)
	if err != nil {
		return sdk.Instance{}, err
	}
	ordered := recallOrders(ctx)
	ours, _ := p.machines(ctx, r, ordered)
	for _, m := range ours {
		if m.pool == pl.Name && m.name == req.Name && m.state != sdk.Deleting {
			return p.instance(m), nil
		}
	}
	if req.Retry {
		if err := awaitNames(ctx, r, pl, ours); err != nil {
			return sdk.Instance{}, err
		}
	}
	h, err := pl.hardware(ctx, r)
	if err != nil {
		return sdk.Instance{}, err
	}
	vmid, err := p.clone(ctx, r, pl, req.Name, h, ours, ordered)
	if err != nil {
		return sdk.Instance{}, err
	}
	return sdk.Instance{ID: providerID(p.region, vmid), Name: req.Name, State: sdk.Creating, Unfinished: true}, nil
}

// awaitNames fails while a clone without a name may be that of an earlier attempt.
// It does not wait for one on a host that is offline, or whose worker has died, since that could stop the pool for ever.
func awaitNames(ctx context.Context, r *resources, pl *pool, ours []machine) error {
	for _, m := range ours {
		if m.pool != pl.Name || m.name != "" || m.state != sdk.Creating || !r.isOnline(m.Node) {
			continue
		}
		if m.unreadable != nil {
			return m.unreadable
		}
		cloning, err := isCloning(ctx, m.Node)
		if err != nil {
			return err
		}
		if !cloning {
			// The clone may have ended since its configuration was read.
			c, err := r.config(ctx, m.guest)
			if err != nil {
				return err
			}
			cloning = !c.isBlank()
		}
		if cloning {
			return sdk.Errorf(sdk.Transient, "the clone %d has no name yet, and may be this machine", m.VMID)
		}
	}
	return nil
}

func (p *plugin) clone(ctx context.Context, r *resources, pl *pool, name string, h hardware, ours []machine, ordered orders) (int, error) {
	taken := make(map[int]bool, len(r.guests))
	for _, g := range r.guests {
		taken[g.VMID] = true
	}
	for vmid, o := range ordered {
		if taken[vmid] || time.Since(o.At) > workerDelay {
			continue
		}
		if o.Marker.Name == name {
			return vmid, nil
		}
		taken[vmid] = true
	}
	host, template, err := pl.place(r, measureMemory(r, ours, ordered, h.MemoryMiB*mebibyte), h)
	if err != nil {
		return 0, err
	}
	for vmid := range pl.vmids.candidates(name) {
		if taken[vmid] {
			continue
		}
		m := marker{Cluster: p.cluster, Pool: pl.Name, Name: name, VMID: vmid, Host: host, MemoryMiB: h.MemoryMiB, Template: template.VMID, CloudInit: pl.CloudInit.checksum()}
		// If the VMID has just been taken, that may be by an earlier attempt. The error is transient, and the next attempt looks again.
		started, err := startTask(ctx, "POST", template.path()+"/clone", pl.cloneForm(m))
		if err == nil {
			ordered.add(ctx, order{Marker: m, Task: started, At: time.Now()})
		}
		return vmid, err
	}
	return 0, &sdk.Error{Kind: sdk.OverQuota, Message: fmt.Sprintf("all of the pool's VMIDs, %s, are in use", pl.vmids), Fix: "Widen the pool's vmids."}
}

func (pl *pool) cloneForm(m marker) sdk.Form {
	form := sdk.Form{"newid": strconv.Itoa(m.VMID), "name": m.Name, "description": m.String(), "target": m.Host, "full": "0"}
	if pl.FullClone {
		form["full"] = "1"
	}
	if pl.Storage != "" {
		form["storage"] = pl.Storage
	}
	if pl.ResourcePool != "" {
		form["pool"] = pl.ResourcePool
	}
	return form
}
