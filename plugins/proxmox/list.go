package main

import (
	"context"
	"slices"

	"github.com/motley/motley/sdk"
)

func (p *plugin) List(ctx context.Context) (sdk.Listing, error) {
	listing := sdk.Listing{Groups: []sdk.Group{}}
	if p.region == "" {
		return listing, nil
	}
	r, err := readResources(ctx)
	if err != nil {
		return listing, err
	}
	listing.Unlisted = &sdk.Problem{
		Cause: "the region " + p.region + " has no such virtual machine",
		Fix:   "Check that the plugin's region is the one in the Node's provider ID, and that the API token has VM.Audit on /vms.",
	}
	if p.cluster == "" && len(p.pools) > 0 {
		listing.Warnings = append(listing.Warnings, sdk.Problem{
			Cause: "without a cluster name, another cluster's pool of the same name cannot be told from this one's",
			Fix:   "Set --cluster-name before the pools have machines.",
		})
	}
	for _, pl := range p.pools {
		group := p.group(ctx, pl, r)
		group.Instances = make([]sdk.Instance, 0, min(group.MaxSize, len(r.guests)))
		listing.Groups = append(listing.Groups, group)
	}

	ours, others := p.machines(ctx, r, recallOrders(ctx))
	offline := map[string][]string{}   // hosts by pool
	outdated := map[[2]string]string{} // by pool and tags, which most machines share
	for _, m := range ours {
		in := p.instance(m)
		in.Adopted, in.Pinned = p.cluster == "", !r.isOnline(m.Node)
		if in.Pinned && !slices.Contains(offline[m.pool], m.Node) {
			offline[m.pool] = append(offline[m.pool], m.Node)
		}
		if pl, err := p.pool(m.pool); err == nil && in.State == sdk.Running {
			key := [2]string{m.pool, m.Tags}
			if _, known := outdated[key]; !known {
				outdated[key] = pl.outdated(ctx, r, m.Tags)
			}
			in.Outdated = outdated[key]
		}
		if in.State == sdk.Running {
			in.State = "" // It is the default, and a large listing is a fifth shorter without it.
		}
		listing.Add(m.pool, in)
	}
	for _, g := range others {
		listing.Fixed = append(listing.Fixed, sdk.Fixed{ID: providerID(p.region, g.VMID), Note: "on the host " + g.Node})
	}
	for i := range listing.Groups {
		group := &listing.Groups[i]
		for _, host := range slices.Sorted(slices.Values(offline[group.Name])) {
			group.Warnings = append(group.Warnings, sdk.Problem{
				Cause: "the host " + host + " is offline, so its machines still count and cannot be deleted",
				Fix:   "Bring the host back, or move its machines to another.",
			})
		}
	}
	return listing, nil
}
