package inventory

import (
	"iter"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// askedCountsFor is how long a missing machine counts on CA's word that it has a Node, where no API server says whether that is Ready.
const askedCountsFor = 5 * time.Minute

// Nodes is what the cluster's Nodes say about machines.
type Nodes interface {
	// Known reports whether every Node is known.
	Known() bool
	// Claimed reports whether plugins have been asked about them too.
	Claimed() bool
	// Of sums up a machine's Nodes.
	Of(*Instance) Presence
	// Strays returns the Nodes that are no machine of the inventory.
	Strays() iter.Seq[Stray]
}

// Presence is what a machine's Nodes say about it. Nodes that opted out set only Spared.
type Presence struct {
	// Ready is the API server's word. Asked is set for a Node that only CA knows, and still asks about.
	Ready, Asked bool
	// Unheard is set with Asked while an API server that would say more is away.
	Unheard bool
	// Fixed is set if its plugin claims the Node as one that no group scales.
	Fixed bool
	// Name and Born are the oldest one's. Born is zero if there is none.
	Name string
	Born time.Time
	// NotBefore is the earliest that any replica could date that one to. It is zero where no API server has said.
	NotBefore time.Time
	// Spared is set if it has a working Node that is ignored or pinned.
	Spared bool
}

// Stray is a Node in no group.
type Stray struct {
	abi.Instance
	// Works is set if pods may be running on it, and Settled if the API server says that it is Ready and under no drain.
	Works, Settled bool
	// Fixed is as in Presence.
	Fixed bool
}

// Review holds the groups against the Nodes: it decides which missing machines are gone, and which listings are a surprise.
// It reports whether machines went, so that nodes must be matched again.
func (inv *Inventory) Review(now time.Time, nodes Nodes) (changed bool) {
	known := nodes.Known()
	misplaced := inv.countMisplaced()
	for _, g := range inv.Groups() {
		if g.Plugin.Outdated() {
			continue // The ledger may know machines that the last listing is merely too old to have.
		}
		if known {
			g.explainOwedEarlier()
		}
		g.Orphan = g.disownedNode
		if g.Sized() {
			g.doubtLaunches(now, nodes)
		}
		if g.dropInstances(now, func(in *Instance) bool { return in.Missing() && !in.stays(now, nodes.Of(in), known) }) {
			changed = true
		}
		g.judge(now, misplaced[g])
	}
	return changed
}

// stays decides about a machine that the last listing lacked.
func (in *Instance) stays(now time.Time, node Presence, nodesKnown bool) bool {
	// Only its Node can tell of a machine that was never listed, and a new Node is not Ready.
	in.Alive = node.Ready || node.Unheard || (node.Asked && now.Sub(in.missingAt) < askedCountsFor) || (!in.listed && !node.Born.IsZero())
	if in.Alive && in.listed && in.Deletion == nil && in.State != abi.Deleting && !node.Fixed {
		in.Group.Orphan = node.Name
	}
	switch {
	case in.orderedFor != "" && in.ShadowedBy != nil:
		return true
	case node.Fixed && in.orderedFor == "":
		return false
	case in.Awaited() && (!in.listed || in.Kept == nil):
		// Were it just to vanish, CA would order another from the same group without ever hearing of the failure.
		in.failIfLate(now)
		return true
	case in.Alive || in.misses < 2 || !nodesKnown || (in.Deletion != nil && !in.listed):
		return true
	}
	if in.Evidence == guard.Ordered && in.order != nil && in.Deletion == nil {
		// It may only be unlisted, and join yet.
		in.Group.unconfirmed = append(in.Group.unconfirmed, in.order)
	}
	if !node.Born.IsZero() && !node.Asked && in.Deletion == nil {
		in.Group.lapsed[in.mark] = true
	}
	if in.Group.Sized() && in.Deletion == nil && in.State != abi.Deleting {
		in.Group.noteVacated(in.earliestNode(node), now)
	}
	return false
}

// earliestNode is the earliest that a Node which is this machine can date from. It is zero if that may be any time.
func (in *Instance) earliestNode(node Presence) time.Time {
	switch {
	case !node.Born.IsZero():
		return node.NotBefore
	case in.Evidence != guard.NoEvidence:
		return in.Since
	}
	return time.Time{}
}

func (in *Instance) failIfLate(now time.Time) {
	orderedAt := in.Since
	if in.order != nil {
		orderedAt = in.order.lastAt
	}
	switch {
	case in.Failure != nil || in.Deletion != nil:
	case in.fresh && in.listed && !in.vouched && now.Sub(in.missingAt) >= listingLag:
		in.Fail(&abi.Error{Kind: abi.Failed, Message: "machine " + in.Label() + " vanished before it joined"}, now)
	case now.Sub(orderedAt) > in.Group.ProvisionTime():
		in.Fail(&abi.Error{Kind: abi.Failed, Message: "machine " + in.Label() + " is not listed, and did not join within the provision time"}, now)
	}
}

// doubtLaunches is for the Nodes whose machines have left the listing. A machine that seems newly launched may be one of those, respelled.
func (g *Group) doubtLaunches(now time.Time, nodes Nodes) {
	oldest, spared := now, false
	for _, in := range g.Instances {
		if !in.Missing() || !in.Joined {
			continue
		}
		node := nodes.Of(in)
		spared = spared || node.Spared
		if !node.Born.IsZero() {
			oldest = earlier(oldest, node.NotBefore)
		}
	}
	if spared {
		g.noteVacated(time.Time{}, now) // Such a machine is about to leave the inventory.
	}
	for _, in := range g.Instances {
		switch {
		case in.Evidence != guard.Launched:
		case spared:
			in.Evidence = guard.NoEvidence
		default:
			in.Since = earlier(in.Since, oldest)
		}
	}
}

// countMisplaced counts, by the group that they were created for, the machines that another lists.
func (inv *Inventory) countMisplaced() map[*Group]int {
	misplaced := map[*Group]int{}
	for _, g := range inv.Groups() {
		for _, in := range g.Instances {
			switch {
			case in.orderedFor == "" || in.Deleted():
			case in.orderedFor != g.Entry.Name:
				misplaced[g.Plugin.Group(in.orderedFor)]++
			case in.ShadowedBy != nil && in.ShadowedBy.Group != g && in.Missing():
				misplaced[g]++
			case in.Joined && in.listed && !in.Missing():
				in.orderedFor = ""
			}
		}
	}
	return misplaced
}

// judge freezes the group if its listing is a surprise, and thaws it if it no longer is.
func (g *Group) judge(now time.Time, misplaced int) {
	census := guard.Census{Machines: len(g.Instances), Misplaced: misplaced}
	for _, in := range g.Instances {
		switch {
		case in.ShadowedBy != nil || in.Deletion != nil || in.State == abi.Deleting:
		case in.unexplained && !in.Missing():
			census.Unexplained++
		case in.Joined && in.listed && in.Alive:
			census.Joined++
			census.Vanished++
		case in.Joined && !in.Missing():
			census.Joined++
		}
	}
	// Machines that the cloud has launched successors for are being replaced.
	census.Vanished = max(census.Vanished-g.surge, 0)
	if g.Surprise == "" {
		g.SurprisedAt = now
	}
	g.Surprise = guard.Surprise(census)
}

// explainOwedEarlier gives evidence to the machines that the cloud launched for a predecessor's resize, if they can be no others.
func (g *Group) explainOwedEarlier() {
	if g.owedEarlier == 0 {
		return
	}
	if launched := g.unaccounted(); len(launched) <= g.owedEarlier {
		for _, in := range launched {
			in.Evidence, in.Since = guard.Launched, g.owedSince
			in.Birth = &Birth{}
		}
	}
	g.owedEarlier = 0
}

// unaccounted returns the machines that have had no Node, and of which the ledger has no record.
func (g *Group) unaccounted() []*Instance {
	return slices.DeleteFunc(slices.Clone(g.Instances), func(in *Instance) bool {
		return in.Joined || in.Evidence != guard.NoEvidence || in.unexplained || in.ShownDeleting()
	})
}
