package inventory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// absentFor is how long the records of a group that no plugin lists are kept.
const absentFor = 24 * time.Hour

type groupKey struct{ plugin, name string }

// Records returns what a successor must know.
func (inv *Inventory) Records(now time.Time) []ledger.Group {
	records := slices.Collect(maps.Values(inv.absent))
	for _, p := range inv.Plugins {
		for _, g := range p.Groups {
			records = append(records, g.record(now))
		}
	}
	records = slices.DeleteFunc(records, func(r ledger.Group) bool {
		return len(r.Machines)+len(r.Orders)+len(r.Members)+len(r.Disowned)+r.Owed+r.Unfilled+r.Surge == 0 && r.Raise == nil && r.Cost == nil
	})
	slices.SortFunc(records, func(a, b ledger.Group) int {
		return cmp.Or(cmp.Compare(a.Plugin, b.Plugin), cmp.Compare(a.Name, b.Name))
	})
	return records
}

func (g *Group) record(now time.Time) ledger.Group {
	record := ledger.Group{Plugin: g.Plugin.Name, Name: g.Entry.Name, Members: g.Members(), Disowned: encodeMarks(slices.Collect(maps.Keys(g.disowned)))}
	for _, ph := range g.Placeholders {
		if ph.Order != nil {
			record.Orders = append(record.Orders, ph.Order.record())
		}
	}
	for _, o := range g.unconfirmed {
		record.Orders = append(record.Orders, o.record())
	}
	record.Owed, record.OwedSince = g.owedToRecord(now)
	if g.unfilled > 0 {
		record.Unfilled, record.UnfilledSince = g.unfilled, g.unfilledSince
	}
	if g.raiseMayLag(now) {
		record.Raise = &ledger.Raise{From: g.raisedFrom, To: g.size, At: g.raisedAt}
	}
	record.Surge, record.Cost = g.surge, g.costRecord(now)
	for _, in := range g.Instances {
		if in.hasEvidenceToRecord() || !in.listed || (in.Missing() && !in.guessed) || in.unexplained || in.orderedFor != "" || in.Kept != nil || in.Deletion != nil {
			record.Machines = append(record.Machines, in.record())
		}
	}
	return record
}

func (o *Order) record() ledger.Order {
	return ledger.Order{Name: o.Name, At: o.firstAt, Reason: o.reason}
}

// owedToRecord is nothing while a successor could take a stranger in the group for a launch.
func (g *Group) owedToRecord(now time.Time) (int, time.Time) {
	switch {
	case g.owedEarlier > 0:
		return g.owedEarlier, g.owedSince
	case !g.Sized() || len(g.Placeholders) == 0 || len(g.unaccounted()) > 0:
		return 0, time.Time{}
	}
	return len(g.Placeholders), g.owedFrom(now, g.Placeholders)
}

func (in *Instance) record() ledger.Machine {
	m := ledger.Machine{
		ID: in.ID, Name: in.Name, Joined: in.Joined, NeverListed: !in.listed, Missing: in.Missing(), Unexplained: in.unexplained, Kept: in.Kept,
		OrderedFor: in.orderedFor,
	}
	if in.ProviderID != in.ID {
		m.ProviderID = in.ProviderID
	}
	if in.hasEvidenceToRecord() {
		m.Evidence, m.Since = in.Evidence, in.Since
	}
	if in.Deletion != nil {
		m.Deletion = new(in.Deletion.Deletion)
	}
	return m
}

// hasEvidenceToRecord is false for a machine that has joined under a foreign provider ID, which needs no record of its order.
func (in *Instance) hasEvidenceToRecord() bool {
	return in.Evidence != guard.NoEvidence && (!in.Joined || in.Evidence == guard.NodeDeleted || in.Evidence == guard.Released)
}

// Restore takes in a predecessor's records, beside what this process knows.
func (inv *Inventory) Restore(records []ledger.Group, now time.Time) {
	for _, record := range records {
		if record.AbsentSince.IsZero() {
			record.AbsentSince = now
		}
		inv.absent[groupKey{record.Plugin, record.Name}] = record
	}
	for _, p := range inv.Plugins {
		for _, g := range p.Groups {
			inv.restoreGroup(g, now)
		}
	}
}

func (inv *Inventory) restoreGroup(g *Group, now time.Time) {
	key := groupKey{g.Plugin.Name, g.Entry.Name}
	record, ok := inv.absent[key]
	if !ok {
		return
	}
	delete(inv.absent, key)
	g.Plugin.changedAt = now // What a predecessor had under way needs listings as often as before.
	g.owedEarlier, g.owedSince = record.Owed, record.OwedSince
	g.lapsed.add(record.Members)
	g.disowned.add(record.Disowned)
	if record.Unfilled > 0 {
		g.noteUnfilled(record.Unfilled, record.UnfilledSince, now)
		g.unfilledSince = record.UnfilledSince
	}
	if r := record.Raise; r != nil && r.At.After(g.raisedAt) && now.Sub(r.At) < longestRaiseLag {
		g.raisedFrom, g.size, g.raisedAt, g.raiseListed = r.From, r.To, r.At, false
	}
	g.surge = max(g.surge, record.Surge)
	g.restoreCost(record.Cost)
	for _, m := range record.Machines {
		g.restoreMachine(m, now)
	}
	open, named := g.openOrders(), map[string]*Instance{}
	for _, in := range g.Instances {
		named[in.Name] = in
	}
	for _, recorded := range record.Orders {
		o := &Order{Name: recorded.Name, sent: true, firstSeq: inv.NextSeq(), firstAt: recorded.At, lastAt: now, doubtedAt: now, reason: recorded.Reason}
		if in := named[o.Name]; in != nil {
			g.fill(o, in)
		} else if open[o.Name] == nil {
			g.unconfirmed = append(g.unconfirmed, o)
		}
	}
	g.Recount()
}

func (g *Group) restoreMachine(m ledger.Machine, now time.Time) {
	in := g.Plugin.instances[m.ID]
	switch {
	case in == nil:
		in = g.add(abi.Instance{ID: m.ID, ProviderID: cmp.Or(m.ProviderID, m.ID), Name: m.Name, State: abi.Running}, now)
		in.listed, in.misses, in.missingAt = !m.NeverListed, 1, now
		in.fresh = m.NeverListed && m.Evidence == guard.Ordered
		if in.fresh {
			in.State = abi.Creating
		}
	case m.Name != "" && in.Name != "" && m.Name != in.Name:
		return // The ID has been given to another machine since.
	}
	// A Node that the machine has now clears this again, when they are matched.
	if in.Evidence == guard.NoEvidence && (!in.Joined || m.Joined) {
		in.Evidence, in.Since = m.Evidence, m.Since
	}
	in.Joined, in.orderedFor = in.Joined || m.Joined, m.OrderedFor
	in.unexplained = m.Unexplained && !in.Joined
	in.Kept = cmp.Or(m.Kept, in.Kept)
	if d := m.Deletion; d != nil && (in.Deletion == nil || d.At.After(in.Deletion.At)) {
		done := !d.AcceptedAt.IsZero()
		in.Deletion = &Deletion{Deletion: *d, Sent: true, Due: !done, done: done}
	}
}

func (inv *Inventory) expireRecords(now time.Time) {
	maps.DeleteFunc(inv.absent, func(_ groupKey, record ledger.Group) bool { return now.Sub(record.AbsentSince) > absentFor })
}
