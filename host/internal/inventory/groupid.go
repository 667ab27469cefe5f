package inventory

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const maxWithdrawn = 10_000

// Withdrawal is a group ID that CA no longer hears.
type Withdrawal struct {
	At          time.Time
	Plugin, Why string
	// LeftBehind holds the provider IDs of its machines.
	LeftBehind []string
}

// UnknownGroupError is about a group ID that never existed.
type UnknownGroupError string

func (e UnknownGroupError) Error() string {
	return fmt.Sprintf("no group has the ID %.300q", string(e))
}

// Group returns the group that CA hears under this ID, or nil.
func (inv *Inventory) Group(id string) *Group { return inv.groups[id] }

// GroupToRead gives an empty group for one that was withdrawn, since CA may still hold its handle.
func (inv *Inventory) GroupToRead(id string) (*Group, error) {
	if g := inv.groups[id]; g != nil {
		return g, nil
	}
	if _, ok := inv.withdrawn[id]; ok {
		return &Group{ID: id, Plugin: &PluginState{inventory: inv}, Leaving: "it was withdrawn"}, nil
	}
	return nil, UnknownGroupError(id)
}

// Withdrawn holds the withdrawals by group ID. Do not change it.
func (inv *Inventory) Withdrawn() map[string]Withdrawal { return inv.withdrawn }

// WantedID is the ID that the plugin's manifest asks for.
func (g *Group) WantedID() string { return g.Plugin.Rev.GroupID(g.Entry.Name) }

// ReassignIDs gives a contested ID by the plugins' order, not by which listed first, so that it is the same after every start.
func (inv *Inventory) ReassignIDs(now time.Time) {
	for _, p := range inv.Plugins {
		inv.releaseIDs(p, now)
	}
	for _, p := range inv.Plugins {
		inv.assignIDs(p)
	}
}

// assignID gives g the ID that its manifest asks for or, if that is taken, one with its plugin's name.
func (inv *Inventory) assignID(g *Group) {
	for _, id := range []string{g.WantedID(), g.Plugin.Name + "/" + g.Entry.Name} {
		if inv.groups[id] == nil {
			g.ID, inv.groups[id] = id, g
			delete(inv.withdrawn, id)
			return
		}
	}
}

func (inv *Inventory) assignIDs(p *PluginState) {
	for _, g := range p.Groups {
		inv.assignID(g)
	}
}

func (inv *Inventory) releaseIDs(p *PluginState, now time.Time) {
	for _, g := range p.Groups {
		inv.releaseID(g, Withdrawal{At: now})
	}
}

func (inv *Inventory) releaseID(g *Group, w Withdrawal) {
	if g.ID == "" {
		return
	}
	if len(inv.withdrawn) >= maxWithdrawn {
		maps.DeleteFunc(inv.withdrawn, func(_ string, old Withdrawal) bool { return w.At.Sub(old.At) > RememberFor })
	}
	delete(inv.groups, g.ID)
	inv.withdrawn[g.ID] = w
	g.ID = ""
}

// withdrawGroups drops the groups that are leaving. One stays while it has placeholders,
// so that CA hears them fail; were it just to go, CA would take its scale-up for done.
func (inv *Inventory) withdrawGroups(now time.Time) {
	for _, p := range inv.Plugins {
		p.Groups = slices.DeleteFunc(p.Groups, func(g *Group) bool {
			if g.Leaving == "" {
				return false
			}
			for _, ph := range g.Placeholders {
				ph.Fail(&abi.Error{Kind: abi.Misconfigured, Message: g.Leaving}, now)
			}
			// A create in flight may yet land, and its machine is then reported too.
			if len(g.Placeholders) > 0 || g.changing > 0 {
				return false
			}
			inv.withdraw(g, now)
			return true
		})
	}
	inv.Plugins = slices.DeleteFunc(inv.Plugins, func(p *PluginState) bool { return p.Removed && len(p.Groups) == 0 })
}

func (inv *Inventory) withdraw(g *Group, now time.Time) {
	// The group may be back with the next listing, and must then count as it did.
	record := g.record(now)
	record.AbsentSince = now
	inv.absent[groupKey{record.Plugin, record.Name}] = record

	w := Withdrawal{At: now, Plugin: g.Plugin.Name, Why: g.Leaving}
	for _, in := range g.Instances {
		delete(g.Plugin.instances, in.ID)
		if _, fixed := g.Plugin.Fixed[in.ID]; (g.Plugin.Removed || !fixed) && in.State != abi.Deleting && !in.Deleted() {
			w.LeftBehind = append(w.LeftBehind, in.ProviderID)
		}
	}
	inv.releaseID(g, w)
}
