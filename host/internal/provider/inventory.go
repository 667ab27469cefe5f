package provider

import (
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	// rememberFor outlasts CA's cache of instances, from which it makes fake nodes.
	rememberFor = 10 * time.Minute
	// listingLag is how far listings may lag behind a change.
	listingLag = 30 * time.Second
)

// departure is a machine that left a group not long ago.
type departure struct {
	group *group
	name  string
	at    time.Time
}

// applyListing merges the listing that arrived into what changes have done since it began.
func (p *Provider) applyListing(m *member, now time.Time) {
	f := m.arrived
	m.arrived = nil
	if f == nil || f.began < m.listBegan {
		return
	}
	m.listBegan, m.listedAt, m.outdated = f.began, f.at, false
	m.fixed, m.unlisted, m.warnings = f.Fixed, f.Unlisted, f.Warnings

	seen := make(map[*instance]bool, len(m.instances))
	present := make(map[*group]bool, len(f.Entries))
	for _, e := range f.Entries {
		g := p.applyEntry(m, e)
		present[g] = true
		arrivals := 0
		for _, reported := range e.Instances {
			known := m.instances[reported.ID] != nil
			seen[p.applyInstance(g, reported, f.began, now)] = true
			if !known && reported.State != abi.Deleting {
				arrivals++
			}
		}
		if g.sized() && e.Invalid == nil {
			g.reconcileSize(e, arrivals, f.began, now)
		}
	}
	for _, g := range m.groups {
		if !present[g] {
			g.leaving = "its plugin no longer lists it"
		}
		g.instances = slices.DeleteFunc(g.instances, func(in *instance) bool {
			if in.group != g {
				return true
			}
			// An invalid entry says nothing of what is missing from it.
			if seen[in] || !present[g] || g.entry.Invalid != nil || in.changedAt > f.began || in.awaited(now) {
				return false
			}
			p.depart(in, now)
			return true
		})
	}
}

func (p *Provider) applyEntry(m *member, e entry) *group {
	g := m.group(e.Name)
	isNew := g == nil
	if isNew {
		g = &group{member: m}
		m.groups = append(m.groups, g)
	}
	if e.Invalid != nil && !isNew {
		// Whether the cloud runs the group must not change on the word of a broken entry.
		e.Size = g.entry.Size
	}
	g.entry, g.leaving = e, ""
	g.entry.Instances = nil
	if e.TemplateNode != nil {
		g.template, g.promised = e.TemplateNode, e.Template.Labels
	}
	if e.Invalid == nil {
		g.options = e.Overrides
	}
	if g.id == "" {
		p.assignID(g)
	}
	return g
}

func (p *Provider) applyInstance(g *group, reported abi.Instance, began moment, now time.Time) *instance {
	in := g.member.instances[reported.ID]
	switch {
	case in == nil:
		in = g.adopt(reported, now)
	case in.changedAt < began:
		if in.group != g {
			in.group = g
			g.instances = append(g.instances, in)
		}
		in.update(reported, now)
	default:
		return in
	}
	in.missingAt = time.Time{}
	if in.State != abi.Creating && !in.Unfinished && in.failure == nil {
		in.fresh = false
	}
	if d := in.deletion; d != nil && d.done && in.State != abi.Deleting && now.Sub(d.doneAt) > listingLag {
		// A cloud can accept a deletion and then fail at it.
		if d.done, d.repeats = false, d.repeats+1; d.repeats == unclassifiedTries {
			in.keep(&abi.Error{Kind: abi.Failed, Message: "the cloud accepts its deletion, but keeps listing it"}, now)
		}
	}
	return in
}

// adopt adds a machine, in the place of the placeholder that has its name if there is one.
func (g *group) adopt(reported abi.Instance, now time.Time) *instance {
	in := &instance{group: g}
	in.update(reported, now)
	g.instances = append(g.instances, in)
	g.member.instances[in.ID] = in
	for _, ph := range g.placeholders {
		if ph.name != "" && ph.name == in.Name {
			g.dropPlaceholder(ph)
			in.fresh = true
			break
		}
	}
	return in
}

// awaited decides about a machine that a listing lacks. A new one stays, to be
// waited for or to be shown as failed: were it just to vanish, CA would order
// another from the same group without ever hearing of the failure.
func (in *instance) awaited(now time.Time) bool {
	if !in.fresh || in.joined || in.deletion != nil {
		return false
	}
	if in.missingAt.IsZero() {
		in.missingAt = now
	}
	missingFor := now.Sub(in.missingAt)
	if in.failure == nil && missingFor >= listingLag {
		in.fail(&abi.Error{Kind: abi.Failed, Message: "machine " + in.Name + " vanished before it joined"}, now)
	}
	return missingFor < rememberFor
}

func (p *Provider) depart(in *instance, now time.Time) {
	delete(in.group.member.instances, in.ID)
	if in.shadowedBy == nil {
		p.departed[in.ProviderID] = departure{in.group, in.Name, now}
		p.departed[in.spelling()] = departure{in.group, in.Name, now}
	}
	if in.deletion != nil {
		in.deletion.answer(nil)
	}
}

// expire drops what has been kept for long enough.
func (p *Provider) expire(now time.Time) {
	maps.DeleteFunc(p.departed, func(_ string, d departure) bool { return now.Sub(d.at) > rememberFor })
	for _, m := range p.members {
		for _, g := range m.groups {
			// CA deletes failed placeholders within a loop, unless it has halted.
			for _, ph := range slices.Clone(g.placeholders) {
				// Only a listing can fill such a placeholder. Until it fails, pods wait for it that another cloud could take.
				if ph.requestedAt != 0 && m.listFailure != nil && now.Sub(m.listedAt) > staleAfter {
					ph.fail(m.listFailure, now)
				}
				if ph.failure != nil && now.Sub(ph.failedAt) > rememberFor {
					g.cancel(ph)
				}
			}
			if g.lastFailure != nil && now.Sub(g.failedAt) > reportFailureFor {
				g.lastFailure = nil
			}
			for _, in := range g.instances {
				if in.undeletable != nil && now.After(in.pinnedUntil) {
					in.undeletable = nil
				}
			}
		}
	}
}
