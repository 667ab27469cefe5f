package inventory

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

// mark stands for a machine in the ledger, where its ID would take five times the room.
type mark [5]byte

func markOf(id string) mark {
	sum := sha256.Sum256([]byte(id))
	return mark(sum[:len(mark{})])
}

// marks is a set.
type marks map[mark]bool

func (m marks) add(encoded []byte) {
	for one := range slices.Chunk(encoded, len(mark{})) {
		if len(one) == len(mark{}) {
			m[mark(one)] = true
		}
	}
}

func encodeMarks(all []mark) (encoded []byte) {
	slices.SortFunc(all, func(a, b mark) int { return bytes.Compare(a[:], b[:]) })
	for _, one := range slices.Compact(all) {
		encoded = append(encoded, one[:]...)
	}
	return encoded
}

// formerMembers holds the Nodes that were a group's, and whose machines the inventory does not have.
type formerMembers struct {
	// lapsed were the group's under a predecessor, or until they stopped being Ready. They count again if they work.
	// disowned are those that an operator has taken out of the count.
	lapsed, disowned marks
	// recovering is set after a takeover, until the group's machines have been looked for by their names. The ledger may be lost, or stale.
	recovering bool
	// Orphan names a working Node that was the group's, and whose machine its listing lacks. Any machine without a Node could be that one.
	Orphan string
	// disownedNode names one of disowned that works.
	disownedNode string
}

// Members is for the ledger: by these a successor can tell a listing that lacks machines from a smaller group.
func (g *Group) Members() []byte {
	all := slices.Collect(maps.Keys(g.lapsed))
	for _, in := range g.Instances {
		if in.mark != (mark{}) && in.Deletion == nil {
			all = append(all, in.mark)
		}
	}
	return encodeMarks(all)
}

// Among reports whether it is one of a group's Members.
func (in *Instance) Among(members []byte) bool {
	for one := range slices.Chunk(members, len(mark{})) {
		if bytes.Equal(one, in.mark[:]) {
			return true
		}
	}
	return false
}

// Recovering reports whether some group may still find machines of its own among the Nodes.
func (inv *Inventory) Recovering() bool {
	return slices.ContainsFunc(inv.Groups(), func(g *Group) bool { return len(g.lapsed) > 0 })
}

// AdoptStrays counts the machines that no listing has, and whose Nodes show them to be a group's: the ledger has their
// marks, or they have the name of an order whose outcome is unknown or, after a takeover, any name that Motley gave.
// It reports whether there were any, so that nodes must be matched again.
func (inv *Inventory) AdoptStrays(now time.Time, nodes Nodes) (adopted bool) {
	groups := slices.DeleteFunc(inv.Groups(), func(g *Group) bool {
		g.disownedNode = ""
		looking := g.recovering || len(g.lapsed)+len(g.disowned)+len(g.unconfirmed)+len(g.Placeholders) > 0
		return !looking || g.Leaving != "" || g.Plugin.Outdated()
	})
	if len(groups) == 0 {
		return false
	}
	byPrefix, byMark := map[string][]*Group{}, map[mark][]*Group{}
	for _, g := range groups {
		byPrefix[g.namePrefix()] = append(byPrefix[g.namePrefix()], g)
		for _, set := range []marks{g.lapsed, g.disowned} {
			for m := range set {
				byMark[m] = append(byMark[m], g)
			}
		}
	}
	present := marks{}
	for stray := range nodes.Strays() {
		stray.Name, _, _ = strings.Cut(stray.Name, ".")
		candidates := byPrefix[namePrefixOf(stray.Name)]
		var own []mark
		if len(byMark) > 0 {
			own = []mark{markOf(stray.ProviderID), markOf(stray.ID)}
			present[own[0]], present[own[1]] = true, true
			candidates = slices.Concat(byMark[own[0]], byMark[own[1]], candidates)
		}
		if slices.ContainsFunc(candidates, func(g *Group) bool { return g.adoptStray(stray, own, now) }) {
			adopted = true
		}
	}
	for _, g := range groups {
		g.recovering = g.recovering && !nodes.Known()
		if nodes.Claimed() {
			maps.DeleteFunc(g.lapsed, func(m mark, _ bool) bool { return !present[m] })
			maps.DeleteFunc(g.disowned, func(m mark, _ bool) bool { return !present[m] })
		}
	}
	return adopted
}

func (g *Group) adoptStray(stray Stray, own []mark, now time.Time) bool {
	in := func(set marks) bool { return slices.ContainsFunc(own, func(m mark) bool { return set[m] }) }
	if in(g.disowned) {
		if stray.Works {
			g.disownedNode = stray.Name
		}
		return false
	}
	o := g.openOrders()[stray.Name]
	_, fixed := g.Plugin.Fixed[stray.ID]
	ordered := o != nil && !o.InFlight
	named := g.recovering && stray.Settled && !g.Sized() && namePrefixOf(stray.Name) == g.namePrefix() &&
		backend.AskedAbout(g.Plugin.Rev.Prefixes, stray.ProviderID) && g.Plugin.inventory.Departed(stray.ProviderID) == nil
	member := o == nil && stray.Works && !stray.Fixed && !fixed && (in(g.lapsed) || named)
	if (!ordered && !member) || g.Plugin.instances[stray.ID] != nil || backend.CheckReply(&stray.Instance) != nil {
		return false
	}
	stray.State = abi.Running
	if namePrefixOf(stray.Name) != g.namePrefix() {
		stray.Name = "" // The machine's may be another than its Node's.
	}
	adopted := g.add(stray.Instance, now)
	adopted.guessed, adopted.listed, adopted.misses, adopted.missingAt = true, member, 1, now
	adopted.Join(true, stray.ProviderID)
	if ordered {
		g.fill(o, adopted)
	}
	for _, m := range own {
		delete(g.lapsed, m)
	}
	return true
}
