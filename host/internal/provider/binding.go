package provider

import (
	"slices"
	"strings"
)

// tie is how a node came to be matched with its instance.
type tie int

const (
	byClaim tie = iota
	byListedID
	byNodeName
)

// reindex matches every node with its instance afresh.
func (p *Provider) reindex() {
	clear(p.byProviderID)
	clear(p.byName)
	groups := p.listedGroups()
	for _, g := range groups {
		for _, in := range g.instances {
			in.nodes = in.nodes[:0]
			if in.shadowedBy = p.byProviderID[in.ProviderID]; in.shadowedBy == nil {
				p.byProviderID[in.ProviderID] = in
			}
			for _, name := range [...]string{in.Name, hostOf(in.Name)} {
				if name != "" && p.byName[name] == nil {
					p.byName[name] = in
				}
			}
		}
	}
	for _, n := range p.nodes {
		n.instance = nil
		p.reroute(n)
	}
	for _, g := range groups {
		g.recount()
	}
}

// reroute settles one node's route and instance.
func (p *Provider) reroute(n *node) {
	n.unbind()
	n.ignored = isIgnored(n.Node)
	n.route = p.resolve(n)
	if n.route.outcome == claimed || (n.route.outcome == unclaimed && !n.ignored) {
		n.lastClaim = n.route
	}

	if in := p.claimedInstance(n.lastClaim); in != nil {
		p.prefer(in, in.ProviderID)
		p.prefer(in, n.ProviderID)
		if n.route.outcome == claimed {
			p.bind(n, in, byClaim)
		} else {
			p.bind(n, in, byListedID)
		}
	} else if in := p.byProviderID[n.ProviderID]; in != nil && in.listedAs(n.ProviderID) {
		p.bind(n, in, byListedID)
	} else if in := p.namesake(n); in != nil && in.couldBe(n) {
		p.bind(n, in, byNodeName)
	}
}

// claimedInstance finds a claim's instance in its plugin's listing, or in that of a plugin with the same module.
func (p *Provider) claimedInstance(r route) *instance {
	if r.member == nil {
		return nil
	}
	if in := r.member.instances[r.instance]; in != nil && in.group.id != "" {
		return in
	}
	for _, m := range p.members {
		if in := m.instances[r.instance]; in != nil && in.group.id != "" && m.rev.Family == r.member.rev.Family {
			return in
		}
	}
	return nil
}

func (in *instance) listedAs(providerID string) bool {
	return in.ProviderID == providerID || slices.ContainsFunc(in.nodes, func(n *node) bool { return n.ProviderID == providerID })
}

// namesake finds the instance that has the node's name. Either may have a domain that the other lacks.
func (p *Provider) namesake(n *node) *instance {
	name := strings.ToLower(n.Name)
	if in := p.byName[name]; in != nil {
		return in
	}
	if in := p.byName[hostOf(name)]; in != nil && in.Name == hostOf(name) {
		return in
	}
	return nil
}

func (p *Provider) nodeHasNameOf(in *instance) bool {
	return p.nodeNames[in.Name] > 0 || p.nodeNames[hostOf(in.Name)] > 0
}

func hostOf(name string) string {
	host, _, _ := strings.Cut(name, ".")
	return host
}

// couldBe reports whether a Node with the instance's name is to be taken for it.
// It is not if the instance has a Node, or if its plugin knows this one as another machine.
func (in *instance) couldBe(n *node) bool {
	return in.shadowedBy == nil && len(in.nodes) == 0 &&
		(n.route.outcome != claimed || n.route.member.rev.Family != in.group.member.rev.Family)
}

// prefer makes in the one entry that CA hears for a provider ID. A second group
// that counted the same machine would look one node short for ever.
func (p *Provider) prefer(in *instance, providerID string) {
	other := p.byProviderID[providerID]
	if other == nil || other == in {
		return
	}
	in.shadowedBy, other.shadowedBy = nil, in
	p.byProviderID[providerID], p.byProviderID[other.ProviderID] = in, in
	for _, n := range slices.Clone(other.nodes) {
		n.unbind()
		p.bind(n, in, byListedID)
	}
	in.group.recount()
	other.group.recount()
}

func (p *Provider) bind(n *node, in *instance, how tie) {
	if how != byNodeName {
		// A name was only a guess, and this is its real Node.
		for _, guess := range slices.Clone(in.nodes) {
			if guess.tie == byNodeName {
				guess.unbind()
			}
		}
	}
	n.instance, n.tie = in, how
	in.nodes = append(in.nodes, n)
	in.joined = true
	if n.ProviderID != "" {
		p.byProviderID[n.ProviderID] = in
	}
}

func (n *node) unbind() {
	if in := n.instance; in != nil {
		in.nodes = slices.DeleteFunc(in.nodes, func(other *node) bool { return other == n })
		n.instance = nil
	}
}

// whyPinned says why a node that has an instance must not be drained or deleted, or nothing.
func (p *Provider) whyPinned(n *node) string {
	switch {
	case n.ignored:
		return "it is marked " + ignoreKey
	case n.route.pinned:
		return "its plugin says that it must stay"
	case n.route.outcome == quarantined:
		return "it is quarantined"
	case n.route.outcome == waiting:
		return "it waits for its turn to be claimed"
	case n.tie == byNodeName && n.ProviderID == "":
		return "its Node has no provider ID"
	case n.tie == byNodeName:
		return "it joined under a foreign provider ID"
	case n.route.outcome == unclaimed:
		return "the plugin that lists it does not claim it"
	case n.tie != byClaim:
		return "it is claimed by one plugin and listed by another, or as another instance"
	case n.instance.undeletable != nil:
		return "its deletion was refused"
	case p.sharesMachine(n):
		return "another Node has the same machine"
	}
	return ""
}

// sharesMachine spots a stale Node beside a live one: deleting the first would take the second's machine.
func (p *Provider) sharesMachine(n *node) bool {
	return slices.ContainsFunc(n.instance.nodes, func(other *node) bool { return other != n && p.loop-other.askedLoop <= 1 })
}
