package inventory

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

const reportFailureFor = 30 * time.Minute

// reportNeverJoinedFor lasts through CA's longest back-off and the provision time of its next try.
const reportNeverJoinedFor = time.Hour

// departure is a machine that left a group not long ago.
type departure struct {
	group *Group
	at    time.Time
	// ownID is the machine's ID, if Motley deleted it or a Node had its provider ID.
	ownID string
}

// Departed returns the group that a machine with this provider ID left not long ago, or nil.
func (inv *Inventory) Departed(providerID string) *Group { return inv.departed[providerID].group }

// listedBefore reports whether an arrival may be a machine that has left. One that reuses the provider ID of this cluster's own machine,
// under a new ID, counts as another: were it the same, that provider ID would lead to its Node.
func (inv *Inventory) listedBefore(in *Instance) bool {
	d, departed := inv.departed[in.ProviderID]
	return departed && (d.ownID == "" || d.ownID == in.ID || d.ownID == in.Alias)
}

// Merge takes in the listings that have arrived. Review must follow, once nodes are matched with the result.
func (inv *Inventory) Merge(now time.Time, inCharge bool) {
	// Groups that go free their IDs for those that come.
	inv.withdrawGroups(now)
	for _, p := range inv.Plugins {
		inv.MergeListing(p, now, inCharge)
	}
	inv.expire(now)
	inv.withdrawGroups(now)
}

// MergeListing merges one plugin's listing into what changes have done since it began.
func (inv *Inventory) MergeListing(p *PluginState, now time.Time, inCharge bool) {
	f := p.arrived
	p.arrived = nil
	if f == nil || f.Began < p.listedSeq {
		return
	}
	m := merge{Fetched: f, now: now, lastListed: p.ListedAt, watched: inCharge && !p.Outdated() && !f.Accepted, sameRevision: p.listedBy == p.Rev}
	p.listedSeq, p.ListedAt, p.listedBy = f.Began, f.At, p.Rev
	p.Fixed, p.aliases, p.Unlisted, p.Warnings = f.Fixed, f.Aliases, f.Unlisted, f.Warnings

	m.seen = make(map[*Instance]bool, len(p.instances))
	entries, arrivals := make(map[*Group]backend.Entry, len(f.Entries)), map[*Group]int{}
	for _, e := range f.Entries {
		g, isNew := inv.applyEntry(p, e, now)
		entries[g], arrivals[g] = e, m.applyInstances(g, e, isNew)
	}
	for _, g := range p.Groups {
		g.Instances = slices.DeleteFunc(g.Instances, func(in *Instance) bool { return in.Group != g })
		switch e, present := entries[g]; {
		case !present:
			g.Leaving = "its plugin no longer lists it"
		case e.Invalid == nil: // An invalid entry says nothing of what is missing from it.
			m.noteMissing(g)
			g.notePrice()
			if g.Sized() {
				g.reconcileSize(e, arrivals[g], &m)
			}
		}
	}
}

// merge is one listing on its way into the inventory.
type merge struct {
	*Fetched
	now, lastListed time.Time
	// watched is set if this replica has been in charge since the listing before.
	watched, sameRevision bool
	seen                  map[*Instance]bool
}

func (inv *Inventory) applyEntry(p *PluginState, e backend.Entry, now time.Time) (g *Group, isNew bool) {
	g = p.Group(e.Name)
	isNew = g == nil
	if isNew {
		g = &Group{Plugin: p, formerMembers: formerMembers{lapsed: marks{}, disowned: marks{}, recovering: true}}
		p.Groups = append(p.Groups, g)
	}
	if e.Invalid != nil && !isNew {
		// Whether the cloud runs the group must not change on the word of a broken entry.
		e.Size = g.Entry.Size
	}
	g.Entry, g.Leaving = e, ""
	g.Entry.Instances = nil
	if e.TemplateNode != nil {
		g.Template, g.Promised = e.TemplateNode, e.Template.Labels
	}
	if e.Invalid == nil {
		g.Options = e.ParsedOptions
	}
	if g.ID == "" {
		inv.assignID(g)
	}
	inv.restoreGroup(g, now)
	return g, isNew
}

// applyInstances returns how many machines are new.
func (m *merge) applyInstances(g *Group, e backend.Entry, isNew bool) int {
	orders, watched := g.openOrders(), m.watched && !isNew
	unlisted := map[string]*Instance{} // by name
	for _, in := range g.Instances {
		if !in.listed && in.order != nil {
			unlisted[in.Name] = in
		}
	}
	var arrivals []*Instance
	for _, reported := range e.Instances {
		in := g.Plugin.instances[reported.ID]
		if in == nil {
			in = g.add(reported, m.now)
			if alias := unlisted[in.Name]; alias != nil && !slices.ContainsFunc(e.Instances, func(other abi.Instance) bool { return other.ID == alias.ID }) {
				// The create answered with another ID than the listing has.
				g.dropInstances(m.now, func(other *Instance) bool { return other == alias })
				orders[in.Name] = alias.order
			}
			if o := orders[in.Name]; o != nil {
				g.fill(o, in)
				in.fresh = true
			} else if in.State != abi.Deleting {
				in.unexplained = watched && !g.Plugin.inventory.listedBefore(in) // A listing may lag behind a deletion.
				arrivals = append(arrivals, in)
			}
		}
		m.seen[in] = true
		if !in.ChangedSince(m.Began) {
			in.listedAs(reported, g, m.now)
		}
	}
	if g.Sized() && e.Invalid == nil {
		g.explainArrivals(e, arrivals, watched && m.sameRevision, m.lastListed)
	}
	return len(arrivals)
}

func (in *Instance) listedAs(reported abi.Instance, g *Group, now time.Time) {
	if in.Group != g {
		in.Group = g
		g.Instances = append(g.Instances, in)
	}
	if in.listed && in.Name != "" && reported.Name != "" && reported.Name != in.Name {
		in.Evidence = guard.NoEvidence // The ID may have gone to another machine.
	}
	in.update(reported, now)
	in.listed, in.misses, in.Alive, in.vouched, in.guessed = true, 0, false, false, false
	if in.State != abi.Creating && !in.Unfinished && in.Failure == nil {
		in.fresh = false
	}
	if in.State != abi.Deleting && now.Sub(in.InterruptedAt) > listingLag {
		in.InterruptedAt = time.Time{}
	}
	if in.Deletion != nil {
		in.Deletion.stillListed(in.State, now)
	}
}

// noteMissing counts a listing against the machines that it lacks. Review decides which of them are gone.
func (m *merge) noteMissing(g *Group) {
	names := sync.OnceValue(func() map[string]bool {
		listed := map[string]bool{}
		for in := range m.seen {
			listed[in.Name] = listed[in.Name] || in.Group == g
		}
		return listed
	})
	g.dropInstances(m.now, func(in *Instance) bool {
		if m.seen[in] || in.ChangedSince(m.Began) {
			return false
		}
		if in.misses == 0 {
			in.missingAt = m.now
			g.Plugin.changedAt = m.now // The next listing decides, so it should come soon.
		}
		in.misses++
		_, fixed := m.Fixed[in.ID]
		// The listing has it under its true ID.
		superseded := (in.guessed || !in.listed) && in.Name != "" && names()[in.Name]
		return (fixed && in.orderedFor == "") || in.Deleted() || superseded
	})
	g.unconfirmed = slices.DeleteFunc(g.unconfirmed, func(o *Order) bool {
		return !o.InFlight && m.At.Sub(o.lastAt) > max(g.ProvisionTime(), defaultProvisionTime)
	})
	if m.Accepted {
		g.Thaw(m.now)
	}
}

// dropInstances takes machines out of the inventory, and reports whether there were any.
func (g *Group) dropInstances(now time.Time, gone func(*Instance) bool) bool {
	before := len(g.Instances)
	g.Instances = slices.DeleteFunc(g.Instances, func(in *Instance) bool {
		if !gone(in) {
			return false
		}
		delete(g.Plugin.instances, in.ID)
		if in.ShadowedBy == nil {
			in.NoteDeparture(in.ProviderID, now)
		}
		return true
	})
	return len(g.Instances) < before
}

// NoteDeparture has a provider ID resolve to its group for as long as CA may ask about it.
func (in *Instance) NoteDeparture(providerID string, now time.Time) {
	d := departure{group: in.Group, at: now}
	if in.Deleted() || in.joinedByProviderID {
		d.ownID = in.ID
	}
	in.Group.Plugin.inventory.departed[providerID] = d
}

// expire drops what has been kept for long enough.
func (inv *Inventory) expire(now time.Time) {
	maps.DeleteFunc(inv.departed, func(_ string, d departure) bool { return now.Sub(d.at) > RememberFor })
	inv.expireRecords(now)
	for _, p := range inv.Plugins {
		for _, g := range p.Groups {
			for _, ph := range g.Placeholders {
				// Only a listing can fill such a placeholder. Until it fails, pods wait for it that another cloud could take.
				if ph.requestedSeq != 0 && p.ListFailure != nil && now.Sub(p.ListedAt) > staleAfter {
					ph.Fail(p.ListFailure, now)
				}
			}
			// CA deletes failed placeholders within a loop, unless it has halted.
			g.Cancel(func(ph *Placeholder) bool { return ph.Failure != nil && now.Sub(ph.failedAt) > RememberFor })
			if now.Sub(g.failedAt) > reportFailureFor {
				g.LastFailure = nil
			}
			if now.Sub(g.neverJoinedAt) > reportNeverJoinedFor {
				g.NeverJoined = ""
			}
			for _, in := range g.Instances {
				if in.Undeletable != nil && now.After(in.pinnedUntil) {
					in.Undeletable = nil
				}
			}
		}
	}
}
