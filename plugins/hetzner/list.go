package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

const placementGroupSize = 10

func (p *plugin) List(ctx context.Context) (sdk.Listing, error) {
	if !p.hasToken {
		if len(p.pools) == 0 {
			return sdk.Listing{}, nil
		}
		return sdk.Listing{}, &sdk.Error{
			Kind: sdk.Unauthorized, Message: "there are pools but no API token",
			Fix: "Set HCLOUD_TOKEN, or give the manifest a grant named " + grantName + " with a bearer token.",
		}
	}
	l, known := newLookups(ctx), recallRoster(ctx)
	l.listing = true
	// Servers come first, so that an outage costs one request.
	found, err := scanPools(ctx, known)
	if err != nil {
		return sdk.Listing{}, err
	}

	listing := sdk.Listing{Warnings: append(p.warnings.problems(), p.dropped...)}
	members := p.sortOut(found.servers, &listing)
	instances, next := p.instances(l, members, known)
	next.remember(ctx)
	found.remember(ctx, next.New)
	plans := p.plans(l, members)
	for _, name := range p.names {
		markOutdated(p.pools[name], plans[name], members, instances[name])
		listing.Groups = append(listing.Groups, group(p.pools[name], plans[name], instances[name]))
	}
	return listing, nil
}

// isForeign is true for another cluster's server.
func (p *plugin) isForeign(s server) bool { return s.cluster != "" && s.cluster != p.cluster }

// isAdopted is true for a server that does not say whose it is, although ours would.
func (p *plugin) isAdopted(s server) bool { return s.cluster == "" && p.cluster != "" }

// sortOut returns the pools' servers, and reports those of this cluster that have no pool.
func (p *plugin) sortOut(servers []server, listing *sdk.Listing) (members []server) {
	const orphanFix = "Restore the pool, or drain and delete its servers; Motley never deletes them."
	orphans, unnamed := map[string]string{}, ""
	members = make([]server, 0, len(servers))
	for _, s := range servers {
		switch {
		case s.pool == "":
		case p.isForeign(s):
			if p.cluster == "" && p.pools[s.pool] != nil {
				unnamed = s.cluster
			}
		case p.pools[s.pool] != nil:
			members = append(members, s)
		case s.status != "deleting":
			fixed := sdk.Fixed{ID: instanceID(s.id), Note: fmt.Sprintf("orphaned: its pool %q is not configured", s.pool)}
			if p.isAdopted(s) { // It is ours only if it is a node here.
				fixed.Warning = &sdk.Problem{Cause: "server " + s.name + " is " + fixed.Note, Fix: orphanFix}
			} else {
				orphans[s.pool] = appendName(orphans[s.pool], s.name)
			}
			listing.Fixed = append(listing.Fixed, fixed)
		}
	}
	for _, pool := range sortedKeys(orphans) {
		listing.Warnings = append(listing.Warnings, sdk.Problem{
			Cause: fmt.Sprintf("pool %q is not configured, and its orphaned servers are still billed: %s", pool, orphans[pool]), Fix: orphanFix,
		})
	}
	if unnamed != "" {
		listing.Warnings = append(listing.Warnings, sdk.Problem{
			Cause: fmt.Sprintf("servers labelled %s=%s have the name of one of these pools, and are left alone", clusterLabel, unnamed),
			Fix:   "Set --cluster-name: to that value if they are this cluster's, and to another if they are not.",
		})
	}
	return members
}

// appendName keeps a list of names short enough for one line of status.
func appendName(list, name string) string {
	const more = " and more"
	switch {
	case list == "":
		return name
	case strings.HasSuffix(list, more):
		return list
	case len(list) > 200:
		return list + more
	}
	return list + ", " + name
}

// instances describes the members by pool, and returns the roster for the next listing.
func (p *plugin) instances(l *lookups, members []server, known roster) (map[string][]sdk.Instance, roster) {
	// An adopted server may be one that another autoscaler is making.
	doubtful := func(s server) bool {
		return !known.ran(s.id) && !p.isAdopted(s) && (s.mayBeNew() || len(watched(l.ctx, s.id)) > 0)
	}
	judged := l.surveyProgress(slices.DeleteFunc(slices.Clone(members), func(s server) bool { return !doubtful(s) }))

	var next roster
	byPool := map[string][]sdk.Instance{}
	for _, s := range members {
		made, ok := judged[s.id]
		if !ok {
			made = underWay
			made.ran = !doubtful(s)
		}
		instance := p.pools[s.pool].instance(s, made)
		if s.status == "running" && ok {
			// A server can boot although its network or firewall was not attached.
			instance.Error, made.ran = made.failure, made.failure == nil && !made.busy
		}
		instance.Adopted = p.isAdopted(s)
		byPool[s.pool] = append(byPool[s.pool], instance)
		if made.ran {
			next.Ran = append(next.Ran, s.id)
		} else {
			next.New = append(next.New, s.id)
		}
	}
	return byPool, next
}

func (p *plugin) plans(l *lookups, members []server) map[string]*plan {
	l.members = map[int64]bool{}
	plans, wanted := map[string]*plan{}, map[int64]int{}
	for _, s := range members {
		l.members[s.id] = true
	}
	for _, name := range p.names {
		plans[name] = l.plan(p.pools[name])
		wanted[plans[name].placement.ID] += p.pools[name].maxSize
	}
	for name, plan := range plans {
		if placement := plan.placement; placement.ID != 0 && placement.Others+wanted[placement.ID] > placementGroupSize {
			plan.warn("Lower the maximum sizes, or spread the pools over more placement groups.",
				"placementGroup %q holds at most %d servers, but has %d outside the pools, whose maximum sizes add %d",
				p.pools[name].placementGroup, placementGroupSize, placement.Others, wanted[placement.ID])
		}
	}
	return plans
}

// markOutdated takes the pool's instances in the order of its servers among the members.
func markOutdated(p *pool, plan *plan, members []server, instances []sdk.Instance) {
	if plan.obstacle(p) != nil {
		return // The settings may be what is wrong, and nothing could replace a server.
	}
	image, userData := decimal(plan.image), sdk.Checksum(string(p.cloudInit))
	for _, s := range members {
		if s.pool != p.name {
			continue
		}
		in := &instances[0]
		instances = instances[1:]
		if plan.serverType != nil {
			sdk.MarkOutdated(in, "type", s.serverType, plan.serverType.Name)
		}
		if s.image != 0 && plan.image != 0 && s.image != plan.image {
			sdk.MarkOutdated(in, "image", decimal(s.image), image)
		}
		sdk.MarkOutdated(in, "user data's checksum", s.userData, userData)
	}
}

func group(p *pool, plan *plan, instances []sdk.Instance) sdk.Group {
	g := sdk.Group{
		Name: p.name, MinSize: p.minSize, MaxSize: p.maxSize, Instances: instances,
		HourlyPrice: plan.offer.HourlyPrice, Options: p.described.Options,
		Warnings: slices.Concat(p.warnings.problems(), p.described.Warnings, plan.warnings),
	}
	if plan.serverType != nil {
		g.Template = template(p, *plan.serverType)
	}
	if p.shrinkUnsafe {
		g.Frozen = plan.obstacle(p)
	} else {
		g.CannotGrow = plan.obstacle(p)
	}
	return g
}
