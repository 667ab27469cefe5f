package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

const (
	busyListEvery    = 2 * time.Second
	standbyListEvery = 10 * time.Minute
	// staleAfter freezes a group whose last good listing is older.
	staleAfter = 5 * time.Minute
)

// PluginState is a plugin by name: what outlives its revisions.
type PluginState struct {
	Name string
	Rev  *backend.Revision
	// Removed is set for one that stays only until its groups are withdrawn.
	Removed bool
	Groups  []*Group

	// These come from the last good listing.
	Fixed    map[string]abi.Fixed // by ID
	Unlisted *abi.Problem
	Warnings []abi.Problem
	ListedAt time.Time
	// ListFailure is the last listing's error.
	ListFailure *abi.Error

	inventory *Inventory
	instances map[string]*Instance // by ID
	aliases   map[string]string    // IDs by alias, from the last good listing

	listing      bool     // one is under way
	arrived      *Fetched // the newest good listing, until it is merged
	listedSeq    Seq      // when the merged one began
	listedBy     *backend.Revision
	listTriedAt  time.Time
	listRetryAt  time.Time
	listFailures int
	// requestsSpentUntil is when the requests of all listings so far will have been earned.
	requestsSpentUntil time.Time
	// takeoverSeq is when this replica last took charge.
	takeoverSeq Seq

	changedSeq Seq
	changedAt  time.Time
}

// Fetched is a checked listing, or the error in its place.
type Fetched struct {
	backend.Checked
	Err *abi.Error
	// Began and At are from before the plugin was called.
	Began Seq
	At    time.Time
	// Accepted is set if an operator has vouched for it, so that nothing in it is a surprise.
	Accepted bool
	// Requests counts the HTTP requests that it took, also if it failed.
	Requests int
}

// Fetch has a revision list. It runs without the lock.
func Fetch(ctx context.Context, rev *backend.Revision, began Seq, at time.Time) *Fetched {
	f := &Fetched{Began: began, At: at}
	if !rev.Has(abi.ExportGroups) {
		return f
	}
	listing, err := rev.Plugin.Groups(ctx)
	f.Requests = listing.Requests
	if err == nil {
		f.Checked, err = backend.Check(listing)
	}
	if err != nil {
		f.Err = abi.ErrorFrom(err)
	}
	return f
}

// Group returns the group that the plugin lists under this name, or nil.
func (p *PluginState) Group(name string) *Group {
	for _, g := range p.Groups {
		if g.Entry.Name == name {
			return g
		}
	}
	return nil
}

// Instance returns the machine with this ID, or nil.
func (p *PluginState) Instance(id string) *Instance { return p.instances[id] }

// Claimed returns the machine that a claim names by its ID or its alias, or nil.
func (p *PluginState) Claimed(id string) *Instance {
	if in := p.instances[id]; in != nil {
		return in
	}
	return p.instances[p.aliases[id]]
}

// HasInstances reports whether any of its groups has a machine.
func (p *PluginState) HasInstances() bool { return len(p.instances) > 0 }

// Listed reports whether a listing has ever been merged.
func (p *PluginState) Listed() bool { return p.listedSeq != 0 }

// Arrived returns the listing that waits to be merged, or nil.
func (p *PluginState) Arrived() *Fetched { return p.arrived }

// TakeOver outdates what has been listed so far: another replica may have been scaling.
func (p *PluginState) TakeOver() {
	p.takeoverSeq, p.listRetryAt = p.inventory.NextSeq(), time.Time{}
	for _, g := range p.Groups {
		g.recovering = true
	}
}

// Outdated reports whether no listing that began after the takeover has been merged.
func (p *PluginState) Outdated() bool { return p.listedSeq < p.takeoverSeq }

// Unblocks reports whether the listing that has arrived is all that some order still waits for.
func (p *PluginState) Unblocks() bool {
	return p.Outdated() && p.arrived != nil && p.arrived.Began > p.takeoverSeq && slices.ContainsFunc(p.Groups, func(g *Group) bool {
		return slices.ContainsFunc(g.Placeholders, func(ph *Placeholder) bool { return ph.Order != nil || !ph.Sent() }) ||
			slices.ContainsFunc(g.Instances, func(in *Instance) bool { return in.Deletion != nil })
	})
}

// Listing reports whether a listing is under way.
func (p *PluginState) Listing() bool { return p.listing }

// ListingDue reports whether it is time to list.
func (p *PluginState) ListingDue(now time.Time, inCharge bool) bool {
	every := p.Rev.ListEvery
	switch {
	case p.listing || p.Removed || p.heldByPace(now, inCharge):
		return false
	case !inCharge:
		every = standbyListEvery
	case p.ListFailure != nil:
		return !now.Before(p.listRetryAt)
	case p.Outdated() && (p.arrived == nil || p.arrived.Began < p.takeoverSeq):
		return true
	case p.expectsChange():
		// A machine that takes ten minutes to boot must not cost a listing every two seconds.
		every = min(every, max(busyListEvery, now.Sub(p.changedAt)/4))
	}
	return now.Sub(p.listTriedAt) >= every
}

func (p *PluginState) expectsChange() bool {
	return p.changedSeq > p.listedSeq || slices.ContainsFunc(p.Groups, func(g *Group) bool {
		return g.writtenOff > 0 || g.Surprise != "" ||
			slices.ContainsFunc(g.Placeholders, func(ph *Placeholder) bool { return ph.Failure == nil }) ||
			slices.ContainsFunc(g.Instances, func(in *Instance) bool { return in.fresh || in.Unfinished || in.Deletion != nil || in.misses == 1 })
	})
}

// BeginListing notes that a listing is under way, until EndListing.
func (p *PluginState) BeginListing(now time.Time) Seq {
	p.listing, p.listTriedAt = true, now
	return p.inventory.NextSeq()
}

// EndListing is the counterpart of BeginListing.
func (p *PluginState) EndListing() { p.listing = false }

// TakeListing keeps a good listing for the next merge, and paces the next after a failed one.
func (p *PluginState) TakeListing(f *Fetched, now time.Time) {
	p.ListFailure = f.Err
	p.spendRequests(f.Requests, now)
	if f.Err == nil {
		p.listFailures, p.arrived = 0, f
		return
	}
	p.listFailures++
	longest := p.Rev.ListEvery
	if f.Err.Kind == abi.Transient || f.Err.Kind == backend.Crashed {
		longest = min(longest, backend.LongestBackoff)
	}
	p.listRetryAt = now.Add(backend.Backoff(p.listFailures+1, longest, f.Err))
}

// AskAfterMissing marks for finish the new machines that a listing lacks, so that the plugin says why.
// It does not wait for that listing to be merged, which would cost CA another loop.
func (p *PluginState) AskAfterMissing(f *Fetched) {
	if !p.Rev.Has(abi.ExportFinish) {
		return
	}
	for _, e := range f.Entries {
		g := p.Group(e.Name)
		if g == nil || !slices.ContainsFunc(g.Instances, (*Instance).Awaited) {
			continue
		}
		listed := make(map[string]bool, len(e.Instances))
		for _, in := range e.Instances {
			listed[in.ID] = true
		}
		for _, in := range g.Instances {
			if in.Awaited() && in.changedSeq < f.Began && !listed[in.ID] {
				in.Unfinished = true
			}
		}
	}
}
