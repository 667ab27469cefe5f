package router

import (
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
)

// Rematch matches every node with its instance afresh.
func (r *Router) Rematch() {
	now := r.run.Now()
	for in := range r.nodesOf {
		if in.Gone() && in.ShadowedBy == nil {
			in.NoteDeparture(r.ReportedProviderID(in), now)
		}
	}
	clear(r.instanceByID)
	clear(r.instanceByName)
	clear(r.nodesOf)
	groups := r.inventory.Groups()
	// Of two entries for one machine, the one that a listing still has is the better.
	for _, missing := range [...]bool{false, true} {
		for _, g := range groups {
			for _, in := range g.Instances {
				if in.Missing() == missing {
					r.index(in)
				}
			}
		}
	}
	for _, n := range r.nodes {
		n.outlived = n.outlived || (n.Instance != nil && n.Instance.Deleted())
		n.Instance = nil
	}
	for _, n := range r.nodes {
		r.match(n)
	}
	for in := range r.nodesOf {
		r.endKeeping(in)
	}
	for _, g := range groups {
		g.Recount()
	}
}

// Add matches one new machine, at a cost that does not grow with the cluster. The next Rematch finds a Node that only a claim ties to it.
func (r *Router) Add(in *inventory.Instance) {
	r.index(in)
	for _, n := range slices.Concat(r.byProviderID[in.ProviderID], r.namesakes(in)) {
		r.reroute(n)
	}
}

func (r *Router) index(in *inventory.Instance) {
	in.ShadowedBy = r.InstanceOf(in.ProviderID)
	if in.ShadowedBy == nil {
		r.instanceByID[in.ProviderID] = in
	}
	for _, name := range [...]string{in.Name, hostOf(in.Name)} {
		if name != "" && r.instanceByName[name] == nil {
			r.instanceByName[name] = in
		}
	}
}

// InstanceOf returns the machine that CA hears of under a provider ID, or nil.
func (r *Router) InstanceOf(providerID string) *inventory.Instance {
	if in := r.instanceByID[providerID]; in != nil && !in.Gone() {
		return in
	}
	return nil
}

// NodesOf returns a machine's Nodes. Do not change the result.
func (r *Router) NodesOf(in *inventory.Instance) []*Node { return r.nodesOf[in] }

// ReportedProviderID is the ID that CA hears. CA deletes an instance whose ID is not, to the letter, a Node's provider ID.
func (r *Router) ReportedProviderID(in *inventory.Instance) string {
	for _, n := range r.nodesOf[in] {
		if n.ProviderID != "" {
			return n.ProviderID
		}
	}
	return in.ProviderID
}

// GroupOfSynthetic returns the group of a node that CA made up. It never names a group that is not listed: CA would crash on it.
func (r *Router) GroupOfSynthetic(providerID string) *inventory.Group {
	if in := r.InstanceOf(providerID); in != nil {
		return in.Group
	}
	if id, ok := inventory.PlaceholderGroup(providerID); ok {
		return r.inventory.Group(id)
	}
	if g := r.inventory.Departed(providerID); g != nil && g.ID != "" {
		return g
	}
	return nil
}

// reroute is for one node that has changed.
func (r *Router) reroute(n *Node) {
	r.match(n)
	r.endKeeping(n.Instance)
}

// match settles a node's route and instance.
func (r *Router) match(n *Node) {
	r.unbind(n)
	n.Ignored = guard.Ignored(n.Labels, n.Annotations) || (n.Object != nil && n.Object.Ignored)
	n.Route = r.resolve(n)
	if n.Route.Outcome == Claimed || (n.Route.Outcome == Unclaimed && !n.Ignored) {
		n.lastClaim = n.Route
	}

	if in := r.claimedInstance(n.lastClaim); in != nil {
		r.prefer(in, in.ProviderID)
		r.prefer(in, n.ProviderID)
		if n.Route.Outcome == Claimed {
			r.bind(n, in, ByClaim)
		} else {
			r.bind(n, in, ByListedID)
		}
	} else if in := r.InstanceOf(n.ProviderID); in != nil && r.listedAs(in, n.ProviderID) {
		r.bind(n, in, ByListedID)
	} else if in := r.namesake(n); in != nil && r.takesName(in, n) {
		r.bind(n, in, ByName)
	}
}

// claimedInstance finds a claim's instance in its plugin's listing, or in that of a plugin with the same module.
func (r *Router) claimedInstance(claim Route) *inventory.Instance {
	if claim.Plugin == nil {
		return nil
	}
	found := claim.Plugin.Claimed(claim.Instance)
	if found != nil && found.Group.ID == "" {
		found = nil
	}
	for _, p := range r.inventory.Plugins {
		if found != nil && !found.Missing() {
			break
		}
		if in := p.Claimed(claim.Instance); in != nil && in.Group.ID != "" && p.Rev.Family == claim.Plugin.Rev.Family && (found == nil || !in.Missing()) {
			found = in
		}
	}
	return found
}

func (r *Router) listedAs(in *inventory.Instance, providerID string) bool {
	return in.ProviderID == providerID || slices.ContainsFunc(r.nodesOf[in], func(n *Node) bool { return n.ProviderID == providerID })
}

// namesake finds the instance that has the node's name. Either may have a domain that the other lacks.
func (r *Router) namesake(n *Node) *inventory.Instance {
	name := strings.ToLower(n.Name)
	if in := r.instanceByName[name]; in != nil {
		return in
	}
	if in := r.instanceByName[hostOf(name)]; in != nil && in.Name == hostOf(name) {
		return in
	}
	return nil
}

// namesakes returns the Nodes that have the machine's name.
func (r *Router) namesakes(in *inventory.Instance) []*Node {
	if nodes := r.byName[in.Name]; nodes != nil {
		return nodes
	}
	return r.byName[hostOf(in.Name)]
}

func hostOf(name string) string {
	host, _, _ := strings.Cut(name, ".")
	return host
}

// takesName reports whether a Node with the instance's name is to be taken for it.
// It is not if the instance has a Node, or if its plugin knows this one as another machine.
func (r *Router) takesName(in *inventory.Instance, n *Node) bool {
	return in.ShadowedBy == nil && !in.Gone() && len(r.nodesOf[in]) == 0 &&
		(n.Route.Outcome != Claimed || n.Route.Plugin.Rev.Family != in.Group.Plugin.Rev.Family)
}

// prefer makes in the one entry that CA hears for a provider ID. A second group
// that counted the same machine would look one node short for ever.
func (r *Router) prefer(in *inventory.Instance, providerID string) {
	other := r.InstanceOf(providerID)
	if other == nil || other == in {
		return
	}
	in.ShadowedBy, other.ShadowedBy = nil, in
	r.instanceByID[providerID], r.instanceByID[other.ProviderID] = in, in
	for _, n := range slices.Clone(r.nodesOf[other]) {
		r.unbind(n)
		r.bind(n, in, ByListedID)
	}
	in.Group.Recount()
	other.Group.Recount()
}

func (r *Router) bind(n *Node, in *inventory.Instance, how MatchKind) {
	if how != ByName {
		// A name was only a guess, and this is its real Node.
		for _, guess := range slices.Clone(r.nodesOf[in]) {
			if guess.Match == ByName {
				r.unbind(guess)
			}
		}
	}
	n.Instance, n.Match = in, how
	r.nodesOf[in] = append(r.nodesOf[in], n)
	for _, each := range r.nodesOf[in] {
		each.shared = len(r.nodesOf[in]) > 1
	}
	in.Join(how != ByName, n.ProviderID)
	r.noteBooting(n, in.Group)
	if n.ProviderID != "" {
		r.instanceByID[n.ProviderID] = in
	}
}

// endKeeping makes a kept machine an ordinary one, once CA can tell that it has a Node.
func (r *Router) endKeeping(in *inventory.Instance) {
	if in != nil && in.Kept != nil && r.Registered(in) {
		in.Kept = nil
		in.Group.Recount()
	}
}

// Registered reports whether CA can tell that the machine has a Node, which it does by provider IDs alone.
func (r *Router) Registered(in *inventory.Instance) bool {
	id := r.ReportedProviderID(in)
	return slices.ContainsFunc(r.nodesOf[in], func(n *Node) bool { return n.ProviderID == id && n.Asked && r.loop-n.askedLoop <= 1 })
}

func (r *Router) unbind(n *Node) {
	r.unidentified = nil
	in := n.Instance
	if in == nil {
		return
	}
	n.Instance = nil
	r.nodesOf[in] = slices.DeleteFunc(r.nodesOf[in], func(other *Node) bool { return other == n })
	if len(r.nodesOf[in]) == 0 {
		delete(r.nodesOf, in)
	}
}

// WhyPinned says why a node that has an instance must not be drained or deleted, or nothing.
func (r *Router) WhyPinned(n *Node) string {
	switch {
	case n.Ignored:
		return "it is marked " + guard.IgnoreKey
	case n.Route.Pinned:
		return "its plugin says that it must stay"
	case n.Route.Outcome == Quarantined:
		return "it is quarantined"
	case n.Route.Outcome == Waiting:
		return "it waits for its turn to be claimed"
	case n.Instance.Pinned:
		return "its plugin cannot delete it for now"
	case n.Match == ByName && n.ProviderID == "":
		return "its Node has no provider ID"
	case n.Match == ByName:
		return "it joined under a foreign provider ID"
	case n.Route.Outcome == Unclaimed:
		return "the plugin that lists it does not claim it"
	case n.Match != ByClaim:
		return "it is claimed by one plugin and listed by another, or as another instance"
	case n.Instance.Undeletable != nil:
		return "its deletion was refused"
	case n.shared && r.otherNode(n.Instance, n.Name) != "":
		// Deleting a stale Node would take the machine of the live one.
		return "another Node has the same machine"
	}
	return ""
}
