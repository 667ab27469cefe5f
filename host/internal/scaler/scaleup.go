package scaler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
)

// Increase raises the group's target at once, with one placeholder for each machine.
func (s *Scaler) Increase(g *inventory.Group, delta int) error { return s.IncreaseFor(g, delta, "") }

// IncreaseFor is Increase for another than CA. The history gives the reason for each machine.
func (s *Scaler) IncreaseFor(g *inventory.Group, delta int, reason string) error {
	switch {
	case g.ID == "" || s.Inventory.Group(g.ID) != g:
		return fmt.Errorf("group %s was withdrawn", g.ID)
	case delta <= 0:
		return fmt.Errorf("an increase must be positive, not %d", delta)
	case g.Frozen == nil && g.CannotGrow() != nil:
		return fmt.Errorf("group %s cannot grow: %s", g.ID, g.CannotGrow().Cause)
	}
	if refusal := s.MayGrow(g, delta); refusal != nil {
		s.refused(journal.ScaleUpRefused, g, "", refusal)
		return fmt.Errorf("refusing to add %d to group %s: %w", delta, g.ID, refusal)
	}
	if len(g.Placeholders)+delta > backend.MaxPlaceholders {
		return fmt.Errorf("group %s can wait for at most %d machines at a time", g.ID, backend.MaxPlaceholders)
	}
	if w := s.workOf(g); len(g.Placeholders) == 0 {
		w.creates.reset()
	}
	g.Grow(delta, reason, s.Runner.Now())
	s.Journal.Log.Info("scaling up", "group", g.ID, "by", delta, "target", g.Target())
	s.Ledger.Ordered()
	s.startDueWorkOf(g.Plugin)
	return nil
}

// Decrease cancels up to count placeholders, and never a machine.
func (s *Scaler) Decrease(g *inventory.Group, count int) {
	// Those least likely to become machines go first.
	hope := func(ph *inventory.Placeholder) int {
		switch {
		case ph.Failure != nil:
			return 0
		case !ph.Sent():
			return 1
		default:
			return 2
		}
	}
	doomed := slices.SortedStableFunc(slices.Values(g.Placeholders), func(a, b *inventory.Placeholder) int { return cmp.Compare(hope(a), hope(b)) })
	doomed = doomed[:min(count, len(doomed))]
	s.Cancel(g, func(ph *inventory.Placeholder) bool { return slices.Contains(doomed, ph) })
}

// Cancel drops the placeholders that CA no longer wants.
func (s *Scaler) Cancel(g *inventory.Group, unwanted func(*inventory.Placeholder) bool) {
	if count := g.Cancel(unwanted); count > 0 {
		g.NoteChange(s.Runner.Now())
		s.Journal.Log.Info("cancelled placeholders", "group", g.ID, "count", count, "target", g.Target())
		s.Ledger.Changed()
	}
}

// capacity is the group as the guard counts it now. A lower maximum, or the end of the group, holds as soon as any listing says so.
func (s *Scaler) capacity(g *inventory.Group) guard.Group {
	facts := guard.Group{
		Count: g.Count(), Max: g.Entry.MaxSize, Frozen: g.FrozenCause(),
		PausedUp: s.Paused(g, guard.Up), PausedDown: s.Paused(g, guard.Down), Budget: s.Budget(g),
	}
	if g.Frozen != nil && g.Frozen.Kind == inventory.TakingOver {
		facts.Frozen = "" // No work starts before the listing that this waits for.
	}
	for _, ph := range g.Placeholders {
		if ph.Failure != nil && !ph.Sent() {
			facts.Count--
		}
	}
	if upcoming := s.Upcoming(g.Plugin); upcoming != nil {
		i := slices.IndexFunc(upcoming.Entries, func(e backend.Entry) bool { return e.Name == g.Entry.Name })
		switch {
		case i < 0:
			facts.Frozen = "it is about to be withdrawn"
		case upcoming.Entries[i].Invalid == nil:
			facts.Max = min(facts.Max, upcoming.Entries[i].MaxSize)
		}
	}
	return facts
}

// dropExcess cancels the last of these placeholders until the group is within its limits, or they are gone.
func (s *Scaler) dropExcess(g *inventory.Group, idle []*inventory.Placeholder, excess int, refusal *guard.Refusal) {
	doomed := map[*inventory.Placeholder]bool{}
	for _, ph := range idle[max(len(idle)-excess, 0):] {
		doomed[ph] = true
	}
	s.Cancel(g, func(ph *inventory.Placeholder) bool { return doomed[ph] })
	s.refused(journal.ScaleUpRefused, g, "", refusal)
}
