package provider

import (
	"slices"
)

// Report describes groups, nodes and what is wrong with them.
func (p *Provider) Report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := Report{
		Ready: p.ready, Active: !p.idle(p.clock.Now()), LastRefresh: p.refreshedAt,
		Problems: p.problems(),
		Groups:   []GroupStatus{},
		Listings: map[string]ListingStatus{},
		Nodes:    map[State]int{Managed: 0, Fixed: 0, Unmanaged: 0, Quarantined: 0},
	}
	for _, g := range p.listedGroups() {
		status := GroupStatus{ID: g.id, Plugin: g.member.name, MinSize: g.entry.MinSize, MaxSize: g.entry.MaxSize, Target: g.target, Placeholders: len(g.placeholders)}
		if g.frozen != nil {
			status.Frozen = g.frozen.Cause
		}
		if why := g.cannotGrow(); why != nil {
			status.CannotGrow = why.Cause
		}
		r.Groups = append(r.Groups, status)
	}
	for _, m := range p.members {
		r.Listings[m.name] = ListingStatus{LastGood: m.listedAt, Failing: m.listFailure != nil}
	}
	for _, n := range p.nodes {
		r.Nodes[n.state()]++
	}
	return r
}

// Busy reports whether a call into a plugin is under way.
func (p *Provider) Busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls > 0 || slices.ContainsFunc(p.members, func(m *member) bool { return m.catchingUp })
}
