package router

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

const (
	// askedWithin is how many loops back a question about a node still shows that it exists.
	askedWithin     = 2
	mostFirstSights = 1000
)

// exists reports whether the API server has the Node, or CA still asks about it.
func (r *Router) exists(n *Node) bool { return n.Object != nil || r.loop-n.askedLoop <= askedWithin }

// works reports whether pods may be running on it.
func (r *Router) works(n *Node) bool { return r.exists(n) && (n.Object == nil || n.Object.Ready) }

// Of implements inventory.Nodes.
func (r *Router) Of(in *inventory.Instance) (p inventory.Presence) {
	for _, n := range r.nodesOf[in] {
		p.Spared = p.Spared || (r.works(n) && (n.Ignored || n.Route.Pinned))
		if n.Ignored {
			continue
		}
		p.Ready = p.Ready || (n.Object != nil && n.Object.Ready)
		p.Asked = p.Asked || (n.Object == nil && r.exists(n))
		p.Unheard = p.Asked && r.Watched() && !r.view.current
		_, listedAsFixed := r.FixedEntry(n)
		p.Fixed = p.Fixed || n.Route.Pinned || listedAsFixed
		if p.Born.IsZero() || n.Born.Before(p.Born) {
			p.Name, p.Born, p.NotBefore = n.Name, n.Born, n.notBefore()
		}
	}
	return p
}

// Works reports whether pods may be running on the machine.
func (r *Router) Works(in *inventory.Instance) bool {
	return slices.ContainsFunc(r.nodesOf[in], r.works)
}

// Strays implements inventory.Nodes.
func (r *Router) Strays() iter.Seq[inventory.Stray] {
	return func(yield func(inventory.Stray) bool) {
		for _, n := range r.nodes {
			if n.Instance != nil || n.ProviderID == "" || n.Ignored || n.outlived || !r.exists(n) {
				continue
			}
			machine := abi.Instance{ID: cmp.Or(n.Route.Instance, n.ProviderID), ProviderID: n.ProviderID, Name: n.Name}
			if !yield(inventory.Stray{Instance: machine, Works: r.works(n), Settled: n.Object != nil && n.Object.Ready && n.Object.Taint == "", Fixed: n.Route.Pinned}) {
				return
			}
		}
	}
}

// NodeOrNamesake names a Node that is the machine or has its name, or nothing.
func (r *Router) NodeOrNamesake(in *inventory.Instance) string {
	for _, nodes := range [...][]*Node{r.nodesOf[in], r.nodesOf[in.ShadowedBy], r.namesakes(in)} {
		if len(nodes) > 0 {
			return cmp.Or(nodes[0].Name, nodes[0].ProviderID)
		}
	}
	return ""
}

// HasNode reports whether a machine that is not in the inventory has a Node, by its provider ID or its name.
func (r *Router) HasNode(in abi.Instance) bool {
	return r.byProviderID[in.ProviderID] != nil || r.byName[hostOf(in.Name)] != nil
}

// OwnerOf says whose a provider ID is, if it cannot be that of the machine that an order has made.
func (r *Router) OwnerOf(made abi.Instance, o *inventory.Order) string {
	if twin := r.InstanceOf(made.ProviderID); twin != nil && twin.ID != made.ID && twin.Deletion == nil && !o.Made(twin) {
		return "the machine " + twin.Label()
	}
	for _, n := range r.byProviderID[made.ProviderID] {
		if n.Instance == nil && !n.outlived && r.works(n) && o.YoungerThan(n.Born) {
			return "the Node " + n.Name
		}
	}
	return ""
}

func (r *Router) otherNode(in *inventory.Instance, name string) string {
	for _, n := range r.nodesOf[in] {
		if n.Name != name && r.exists(n) {
			return cmp.Or(n.Name, n.ProviderID)
		}
	}
	return ""
}

// Facts says what the Nodes tell the guard of a machine. drain is nil for one that is taken to have no Node.
// sameCaller is set if the CA that is connected gave the order, which it does only after asking about every node.
func (r *Router) Facts(in *inventory.Instance, drain *guard.Drain, sameCaller bool) guard.Machine {
	m := guard.Machine{
		Evidence: in.Evidence, Adopted: in.Adopted, ListedDeleting: in.State == abi.Deleting, Orphan: in.Group.Orphan,
		NodesWatched: r.Watched(), NodesKnown: r.view.current, Ready: r.Of(in).Ready,
		Ignored: slices.ContainsFunc(r.nodesOf[in], func(n *Node) bool { return n.Ignored }),
	}
	if !m.NodesWatched {
		m.NodesKnown = r.Known() || (sameCaller && (in.Fresh() || r.loop > r.takeoverLoop))
	}
	if drain != nil {
		m.OtherNode = r.otherNode(in, drain.Node)
		return m
	}
	m.OtherNode, m.Provisioning = r.NodeOrNamesake(in), r.stillProvisioning(in)
	if m.OtherNode == "" && in.Evidence != guard.NoEvidence {
		m.CouldBe = r.couldBe(in)
	}
	return m
}

// couldBe names a working Node that is younger than the machine's evidence, and is not known to be another machine.
func (r *Router) couldBe(in *inventory.Instance) string {
	for _, n := range r.unidentifiedNodes() {
		if !n.Born.After(in.Since) {
			break
		}
		switch {
		case n.Instance != nil && (in.Evidence != guard.Launched || n.Instance.Group != in.Group):
			// Its machine is missing from the listing. Only a launch in that group could be the same one, respelled.
		case n.Instance == nil && n.Route.Outcome == Claimed && n.Route.Plugin.Rev.Family != in.Group.Plugin.Rev.Family:
		default:
			return cmp.Or(n.Name, n.ProviderID)
		}
	}
	if !in.Missing() && !in.NeverListed() {
		return ""
	}
	// The listing may have it under another ID, by which the plugin would delete it too.
	for _, other := range in.Group.Instances {
		for _, n := range r.nodesOf[other] {
			if n.Born.After(in.Since) && r.works(n) && !other.OrderedApartFrom(in) {
				return cmp.Or(n.Name, n.ProviderID)
			}
		}
	}
	return ""
}

// Strangers returns the working Nodes, youngest first, that came after since and that could be machines of the group which its listing lacks.
func (r *Router) Strangers(g *inventory.Group, since time.Time) (names []string) {
	for _, n := range r.unidentifiedNodes() {
		if n.Born.After(since) && n.Instance == nil && (n.Route.Outcome != Claimed || n.Route.Plugin.Rev.Family == g.Plugin.Rev.Family) {
			names = append(names, cmp.Or(n.Name, n.ProviderID))
		}
	}
	return names
}

// unidentifiedNodes returns the working Nodes that no listing has, youngest first.
func (r *Router) unidentifiedNodes() []*Node {
	if r.unidentified != nil {
		return r.unidentified
	}
	r.unidentified = []*Node{}
	for _, n := range r.nodes {
		if (n.Instance != nil && !n.Instance.Missing()) || n.outlived || n.Route.Pinned || !r.works(n) {
			continue
		}
		if _, fixed := r.FixedEntry(n); !fixed {
			r.unidentified = append(r.unidentified, n)
		}
	}
	slices.SortFunc(r.unidentified, func(a, b *Node) int { return cmp.Or(b.Born.Compare(a.Born), cmp.Compare(a.Name, b.Name)) })
	return r.unidentified
}

// FixedEntry finds what the claiming plugin, or one with the same module, lists about a node in no group.
func (r *Router) FixedEntry(n *Node) (abi.Fixed, bool) {
	if n.Route.Outcome != Claimed {
		return abi.Fixed{}, false
	}
	for _, p := range r.inventory.Plugins {
		if fixed, ok := p.Fixed[n.Route.Instance]; ok && p.Rev.Family == n.Route.Plugin.Rev.Family {
			return fixed, true
		}
	}
	return abi.Fixed{}, false
}

// FirstSights says when the Nodes that could be taken for a new machine came, where no API server will tell a successor.
func (r *Router) FirstSights() map[string]time.Time {
	if r.Watched() {
		return nil
	}
	if !r.Known() && r.earlierFirstSights != nil {
		return r.earlierFirstSights
	}
	sights := map[string]time.Time{}
	for _, n := range slices.Backward(r.unidentifiedNodes()) {
		if n.Instance == nil && len(sights) < mostFirstSights {
			sights[n.Name] = n.Born
		}
	}
	return sights
}

// RestoreFirstSights takes in a predecessor's FirstSights. A Node that is not among them counts as new.
func (r *Router) RestoreFirstSights(sights map[string]time.Time) {
	r.earlierFirstSights, r.unidentified = sights, nil
	for _, n := range r.nodes {
		if seen, ok := sights[n.Name]; ok && n.Object == nil && seen.Before(n.Born) {
			n.Born = seen
		}
	}
}
