// Package inventory holds plugins, their groups and their machines, and merges listings into them.
//
// It counts for itself: a listing is one word on what exists, beside Motley's own orders and the cluster's Nodes.
// The provider's lock guards all of it.
package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/ledger"
)

const (
	// RememberFor outlasts Cluster Autoscaler's (CA's) cache of instances, from which it makes fake nodes.
	RememberFor = 10 * time.Minute
	// listingLag is how far listings may lag behind a change.
	listingLag = 30 * time.Second
	// defaultProvisionTime is CA's, until it says which it runs with.
	defaultProvisionTime = 15 * time.Minute
)

// Seq orders listings against changes. A clock cannot: two events may share an instant.
type Seq uint64

// Inventory is every plugin's groups.
type Inventory struct {
	// Plugins is in asking order.
	Plugins []*PluginState
	// ProvisionTime is how long CA gives a machine to join, in a group without a time of its own.
	ProvisionTime time.Duration
	// OldAutoscaler is set once CA has spoken as its releases before 1.35 do.
	OldAutoscaler bool
	// GPULabelFlag is the operator's choice, or empty.
	GPULabelFlag string

	toldGPULabel *string
	seq          Seq
	groups       map[string]*Group // by ID
	withdrawn    map[string]Withdrawal
	departed     map[string]departure // by provider ID
	// absent holds the records of groups that no plugin lists now.
	absent      map[groupKey]ledger.Group
	absentCosts []AbsentCost
	uncounted   string
}

// New returns an empty inventory.
func New() *Inventory {
	return &Inventory{
		ProvisionTime: defaultProvisionTime,
		groups:        map[string]*Group{},
		withdrawn:     map[string]Withdrawal{},
		departed:      map[string]departure{},
		absent:        map[groupKey]ledger.Group{},
	}
}

// NextSeq returns a number above all earlier ones.
func (inv *Inventory) NextSeq() Seq {
	inv.seq++
	return inv.seq
}

// Plugin returns the plugin of this name, or nil.
func (inv *Inventory) Plugin(name string) *PluginState {
	for _, p := range inv.Plugins {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Serving reports whether rev is the revision that its plugin runs.
func (inv *Inventory) Serving(rev *backend.Revision) bool {
	p := inv.Plugin(rev.Name)
	return p != nil && !p.Removed && p.Rev == rev
}

// SwapIn makes rev its plugin's revision, with the listing from its trial.
func (inv *Inventory) SwapIn(rev *backend.Revision, listing *Fetched, now time.Time) {
	p := inv.Plugin(rev.Name)
	if p == nil {
		p = &PluginState{Name: rev.Name, Rev: rev, inventory: inv, instances: map[string]*Instance{}}
		inv.Plugins = append(inv.Plugins, p)
	}
	renamed := p.Rev.GroupPrefix != rev.GroupPrefix
	p.Rev, p.Removed = rev, false
	if renamed {
		inv.releaseIDs(p, now)
		inv.assignIDs(p)
	}
	p.listTriedAt = listing.At
	p.TakeListing(listing, now)
	inv.sortPlugins()
}

// Remove has a plugin's groups withdrawn. Its machines are kept.
func (inv *Inventory) Remove(p *PluginState) {
	p.Removed, p.arrived = true, nil
	for _, g := range p.Groups {
		g.Leaving = "plugin " + p.Name + " was removed"
	}
	inv.sortPlugins()
}

func (inv *Inventory) sortPlugins() {
	slices.SortFunc(inv.Plugins, func(a, b *PluginState) int {
		if a.Removed != b.Removed {
			if a.Removed {
				return 1
			}
			return -1
		}
		return cmp.Or(cmp.Compare(a.Rev.Order, b.Rev.Order), cmp.Compare(a.Name, b.Name))
	})
}

// Groups returns the groups that CA hears of.
func (inv *Inventory) Groups() []*Group {
	var groups []*Group
	for _, p := range inv.Plugins {
		for _, g := range p.Groups {
			if g.ID != "" {
				groups = append(groups, g)
			}
		}
	}
	return groups
}
