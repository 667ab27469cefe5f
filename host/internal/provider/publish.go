package provider

import (
	"context"
	"maps"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
)

const tickEvery = time.Minute

// publishLocked makes staged revisions and finished listings visible.
func (p *Provider) publishLocked() {
	now := p.clock.Now()
	p.swapRevisionsLocked(now)
	p.inventory.Merge(now, p.charge != nil)
	p.settleLocked()
	if p.ready {
		p.problems.Update(p.explainer.Problems(now))
	}
}

// publishOnStandbyLocked keeps a standby current: it has no loop that a change could disturb.
func (p *Provider) publishOnStandbyLocked() {
	if p.charge == nil {
		p.publishLocked()
	}
}

// settleLocked draws the consequences after machines have come or gone.
func (p *Provider) settleLocked() {
	now := p.clock.Now()
	p.router.Rematch()
	// The ledger says which Nodes an operator has disowned.
	if p.charge != nil && p.charge.ledgerRead && p.inventory.AdoptStrays(now, p.router) {
		p.router.Rematch()
	}
	if p.inventory.Review(now, p.router) {
		p.router.Rematch()
	}
	for _, plugin := range p.inventory.Plugins {
		objection := p.verdicts.Inherited(plugin.Rev)
		for _, g := range plugin.Groups {
			g.SettleFreeze(now, p.charge != nil, objection)
		}
		_, outgoing := p.staged[plugin.Name]
		if p.charge != nil && objection == "" && !outgoing && !plugin.Removed && plugin.ListFailure == nil {
			p.verdicts.Served(plugin.Rev)
		}
	}
	p.inventory.ReviewCosts(now, p.router)
	p.announceFreezesLocked()
	p.scaler.Review()
	p.ledger.Changed()
}

func (p *Provider) announceFreezesLocked() {
	if p.charge == nil {
		return
	}
	announced := p.charge.frozen
	maps.DeleteFunc(announced, func(g *inventory.Group, _ inventory.FreezeKind) bool { return g.Frozen == nil || g.ID == "" })
	for _, g := range p.inventory.Groups() {
		if g.Frozen != nil && g.Frozen.Kind != inventory.TakingOver && g.Frozen.Kind != announced[g] {
			announced[g] = g.Frozen.Kind
			p.journal.Refused(journal.Refusal{Action: journal.GroupFrozen, Plugin: g.Plugin.Name, Group: g.ID, Refusal: guard.Refusal{Rule: guard.Frozen, Cause: g.Frozen.Cause}})
		}
	}
}

func (p *Provider) startDueListingsLocked() {
	for _, plugin := range p.inventory.Plugins {
		p.listIfDueLocked(plugin)
	}
}

func (p *Provider) listIfDueLocked(plugin *inventory.PluginState) {
	now := p.clock.Now()
	if !plugin.ListingDue(now, p.charge != nil) {
		return
	}
	rev, began := plugin.Rev, plugin.BeginListing(now)
	var result *inventory.Fetched
	runner{p}.Go(rev, func(ctx context.Context) { result = inventory.Fetch(ctx, rev, began, now) }, func() {
		plugin.EndListing()
		if p.inventory.Serving(rev) {
			p.takeListingLocked(plugin, result)
		}
	})
}

func (p *Provider) takeListingLocked(plugin *inventory.PluginState, listing *inventory.Fetched) {
	plugin.TakeListing(listing, p.clock.Now())
	switch {
	case p.charge == nil:
		p.publishLocked()
	case plugin.Outdated():
		p.unblockLocked(plugin)
		p.listIfDueLocked(plugin) // This one may have begun before the takeover.
	default:
		plugin.AskAfterMissing(listing)
		p.scaler.StartDueWork()
	}
}

// unblockLocked merges a takeover's listing ahead of the next Refresh, if orders wait for it.
func (p *Provider) unblockLocked(plugin *inventory.PluginState) {
	if p.charge != nil && plugin.Unblocks() {
		p.inventory.MergeListing(plugin, p.clock.Now(), true)
		p.settleLocked()
		p.scaler.StartDueWork()
	}
}

// upcomingLocked returns the newest listing that is not published yet, or nil.
func (p *Provider) upcomingLocked(plugin *inventory.PluginState) *inventory.Fetched {
	switch t, staged := p.staged[plugin.Name]; {
	case !staged:
		return plugin.Arrived()
	case t == nil:
		return &inventory.Fetched{} // A plugin that has been removed lists no group.
	default:
		return t.Listing
	}
}

// tickLocked ends a charge that has gone idle, and keeps a standby's inventory near enough to show in status.
func (p *Provider) tickLocked() {
	now := p.clock.Now()
	if p.charge != nil && now.Sub(p.charge.calledAt) > idleAfter {
		p.stepDownLocked("Cluster Autoscaler has not called for five minutes")
	}
	if p.charge == nil {
		p.publishLocked()
		p.startDueListingsLocked()
	}
	runner{p}.At(now.Add(tickEvery), p.tickLocked)
}
