package inventory

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// askedCountsFor is how long a missing machine counts on CA's word that it has a Node, where no API server says whether that is Ready.
const askedCountsFor = 5 * time.Minute

// Nodes is what the cluster's Nodes say about machines.
type Nodes interface {
	// Known reports whether every Node is known.
	Known() bool
	// Of sums up a machine's Nodes.
	Of(*Instance) Presence
	// Strays returns the working Nodes that are no machine of the inventory.
	Strays() iter.Seq[Stray]
}

// Presence is what a machine's Nodes say about it. Nodes that opted out say nothing.
type Presence struct {
	// Ready is the API server's word. Asked is set for a Node that only CA knows, and still asks about.
	Ready, Asked bool
	// Fixed is set if its plugin claims the Node as one that no group scales.
	Fixed bool
	// Born is when the oldest of them came, and zero if there is none.
	Born time.Time
}

// Stray is a Node in no group.
type Stray struct {
	abi.Instance
	// Settled is set if the API server says that it is Ready, and under no drain.
	Settled bool
}

// Review holds the groups against the Nodes: it decides which missing machines are gone, and which listings are a surprise.
// It reports whether machines came or went, so that nodes must be matched again.
func (inv *Inventory) Review(now time.Time, nodes Nodes) (changed bool) {
	known := nodes.Known()
	changed = inv.adoptStrays(now, nodes)
	for _, g := range inv.Groups() {
		if g.Plugin.Outdated() {
			continue // The ledger may know machines that the last listing is merely too old to have.
		}
		if known {
			g.explainOwedEarlier()
			g.recovering = false
		}
		if g.Sized() {
			g.doubtLaunches(now, nodes)
		}
		if g.dropInstances(now, func(in *Instance) bool { return in.Missing() && !in.stays(now, nodes.Of(in), known) }) {
			changed = true
		}
		g.judge(now)
	}
	return changed
}

// stays decides about a machine that the last listing lacked.
func (in *Instance) stays(now time.Time, node Presence, nodesKnown bool) bool {
	in.Alive = node.Ready || node.Asked && (!in.listed || now.Sub(in.missingAt) < askedCountsFor)
	switch {
	case node.Fixed:
		return false
	case in.awaited() && (!in.listed || in.Kept == nil):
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
	return false
}

func (in *Instance) failIfLate(now time.Time) {
	orderedAt := in.Since
	if in.order != nil {
		orderedAt = in.order.lastAt
	}
	switch {
	case in.Failure != nil || in.Deletion != nil:
	case in.listed && !in.vouched && now.Sub(in.missingAt) >= listingLag:
		in.Fail(&abi.Error{Kind: abi.Failed, Message: "machine " + in.Label() + " vanished before it joined"}, now)
	case now.Sub(orderedAt) > in.Group.ProvisionTime():
		in.Fail(&abi.Error{Kind: abi.Failed, Message: "machine " + in.Label() + " was neither listed nor joined within the provision time"}, now)
	}
}

// doubtLaunches is for the Nodes whose machines have left the listing. A machine that seems newly launched may be one of those, respelled.
func (g *Group) doubtLaunches(now time.Time, nodes Nodes) {
	oldest := now
	for _, in := range g.Instances {
		if in.Missing() && in.Joined && !nodes.Of(in).Born.IsZero() {
			oldest = earlier(oldest, nodes.Of(in).Born.Add(-time.Second))
		}
	}
	for _, in := range g.Instances {
		if in.Evidence == guard.Launched {
			in.Since = earlier(in.Since, oldest)
		}
	}
}

// judge freezes the group if its listing is a surprise, and thaws it if it no longer is.
func (g *Group) judge(now time.Time) {
	census := guard.Census{Machines: len(g.Instances)}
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

// adoptStrays counts the machines that no listing has, and whose Nodes have names that Motley gave: to an
// order whose outcome is unknown or, after a takeover without a ledger, to any machine of the group.
func (inv *Inventory) adoptStrays(now time.Time, nodes Nodes) (adopted bool) {
	byPrefix := map[string][]*Group{}
	for _, g := range inv.Groups() {
		if !g.Sized() && g.Leaving == "" && !g.Plugin.Outdated() && (g.recovering || len(g.unconfirmed) > 0 || len(g.Placeholders) > 0) {
			byPrefix[g.namePrefix()] = append(byPrefix[g.namePrefix()], g)
		}
	}
	if len(byPrefix) == 0 {
		return false
	}
	for stray := range nodes.Strays() {
		host, _, _ := strings.Cut(stray.Name, ".")
		groups := byPrefix[namePrefixOf(host)]
		if groups == nil || inv.Departed(stray.ProviderID) != nil || backend.CheckReply(&stray.Instance) != nil {
			continue
		}
		stray.Name, stray.State = host, abi.Running
		if slices.ContainsFunc(groups, func(g *Group) bool { return g.adoptStray(stray, now) }) {
			adopted = true
		}
	}
	return adopted
}

func (g *Group) adoptStray(stray Stray, now time.Time) bool {
	o := g.openOrders()[stray.Name]
	_, fixed := g.Plugin.Fixed[stray.ID]
	ordered := o != nil && !o.InFlight
	recovered := o == nil && g.recovering && stray.Settled && backend.AskedAbout(g.Plugin.Rev.Prefixes, stray.ProviderID)
	if fixed || g.Plugin.instances[stray.ID] != nil || (!ordered && !recovered) {
		return false
	}
	in := g.add(stray.Instance, now)
	in.Joined, in.Alive, in.listed, in.misses, in.missingAt = true, true, recovered, 1, now
	if ordered {
		g.fill(o, in)
	}
	return true
}
