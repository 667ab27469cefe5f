package main

import (
	"context"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

// machine is a guest that is this cluster's, or must be taken for it until it can be read.
type machine struct {
	*guest
	pool string
	// name is empty while it cannot be told.
	name  string
	state sdk.State
	// marker is set if it was read, or is remembered.
	marker *marker
	// unreadable is why its configuration is unknown, if that was needed.
	unreadable error
}

// machines sorts the virtual machines into this cluster's and others. Only those that are not both tagged and in their pool's range cost a request.
func (p *plugin) machines(ctx context.Context, r *resources, ordered orders) (ours []machine, others []*guest) {
	ours = make([]machine, 0, len(r.guests))
	// A pool's machines have the same tags, and lie side by side.
	var tags tagSet
	for _, g := range r.guests {
		if g.Type != "qemu" || g.Template {
			continue
		}
		if g.Tags != tags.text {
			tags = p.readTags(g.Tags)
		}
		m := machine{guest: g, state: sdk.Creating}
		home := p.poolWith(func(pl *pool) bool { return pl.vmids.has(g.VMID) })
		var owned bool
		switch {
		case tags.pool != nil:
			m.pool, m.name, m.state = tags.pool.Name, g.Name, sdk.Running
			owned = tags.pool == home || p.identify(ctx, r, &m, ordered)
		case tags.poolName != "":
			// The pool has left the config, so nothing is ever done to the machine.
			m.pool, m.state, owned = tags.poolName, sdk.Running, true
		case home != nil && !tags.anyCluster && !slices.Contains(home.templates, g.VMID):
			m.pool = home.Name
			owned = p.identify(ctx, r, &m, ordered)
		}
		if g.Lock == "destroyed" || tags.deleting {
			m.state = sdk.Deleting
		}
		if owned {
			ours = append(ours, m)
		} else {
			others = append(others, g)
		}
	}
	return ours, others
}

// tagSet is what a machine's tags say.
type tagSet struct {
	text string
	// poolName is set if a tag names a pool of this cluster, and pool if that is configured.
	poolName             string
	pool                 *pool
	anyCluster, deleting bool
}

func (p *plugin) readTags(text string) tagSet {
	clusterPrefix := clusterTagPrefix(p.cluster)
	tag := findTag(text, clusterPrefix)
	return tagSet{
		text: text, poolName: strings.TrimPrefix(tag, clusterPrefix), pool: p.poolWith(func(pl *pool) bool { return pl.tag == tag }),
		anyCluster: findTag(text, tagPrefix) != "", deleting: findTag(text, deletingTag) != "",
	}
}

func (p *plugin) poolWith(matches func(*pool) bool) *pool {
	if i := slices.IndexFunc(p.pools, matches); i >= 0 {
		return p.pools[i]
	}
	return nil
}

// identify fills m in from its marker, and reports false if the machine is certainly another's.
func (p *plugin) identify(ctx context.Context, r *resources, m *machine, ordered orders) bool {
	c, err := r.config(ctx, m.guest)
	found, ours := p.markerOf(m.VMID, c)
	if err != nil || c.isBlank() {
		o, remembered := ordered[m.VMID]
		if !remembered {
			m.unreadable = err
			return true
		}
		found, ours = o.Marker, true
	}
	m.pool, m.name, m.marker = found.Pool, found.Name, &found
	return ours
}

func (p *plugin) instance(m machine) sdk.Instance {
	return sdk.Instance{ID: providerID(p.region, m.VMID), Name: m.name, State: m.state, Unfinished: m.state == sdk.Creating}
}
