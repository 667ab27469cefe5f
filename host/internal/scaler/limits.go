package scaler

import (
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/sdk/abi"
)

// MayGrow says why so many machines may not be ordered for the group now, or is nil. It records nothing.
func (s *Scaler) MayGrow(g *inventory.Group, by int) *guard.Refusal {
	if why := g.CannotGrow(); g.Frozen == nil && why != nil {
		return guard.Refuse(guard.Cloud, "%s", why.Cause)
	}
	facts := guard.Group{
		Count: g.Count() + by, Max: g.Entry.MaxSize, Frozen: g.FrozenCause(),
		PausedUp: s.Paused(g, guard.Up), Budget: s.Budget(g).With(by),
	}
	if g.Frozen != nil {
		facts.Max = facts.Count // The freeze is the cause to name.
	}
	return guard.MayGrow(facts)
}

// Paused returns the refusal for a change that a pause stops now, or nil.
func (s *Scaler) Paused(g *inventory.Group, d guard.Direction) *guard.Refusal {
	return s.Pauses.Check(g.ID, d, s.Runner.Now)
}

// Budget is the cap as it bears on the group now.
func (s *Scaler) Budget(g *inventory.Group) guard.Budget {
	if s.MaxHourlyCost == nil {
		return guard.Budget{}
	}
	return guard.Budget{Cap: s.MaxHourlyCost, Cost: s.Inventory.HourlyCost(s.Runner.Now()), Price: g.Price(), Uncounted: s.Inventory.Uncounted()}
}

// Bounds is the group as CA hears it. Its maximum is no more than may be ordered, so CA turns to another group without an error or a back-off.
//
// A pause of scale-down leaves the minimum alone, and pins the Nodes instead. CA keeps a minimum for a whole loop,
// and under --enforce-node-group-min-size would order again whatever is cancelled meanwhile.
func (s *Scaler) Bounds(g *inventory.Group) inventory.Bounds {
	room := 0
	if s.Paused(g, guard.Up) == nil {
		room = max(s.Budget(g).Room(), 0)
	}
	bounds := g.Bounds()
	if bounds.MaxSize-g.Target() > room {
		bounds.MaxSize = g.Target() + room
		bounds.MinSize = min(bounds.MinSize, bounds.MaxSize)
	}
	return bounds
}

// awaitsCosts reports whether orders must wait for another plugin's first listing after a takeover.
func (s *Scaler) awaitsCosts() bool { return s.MaxHourlyCost != nil && s.Inventory.CostsPending() }

// ApplyPauses ends the orders that wait in a queue or for a retry, so that none outlasts a pause by its back-off.
func (s *Scaler) ApplyPauses() {
	for _, g := range s.Inventory.Groups() {
		if refusal := s.Paused(g, guard.Up); refusal != nil && !refusal.Wait {
			s.dropQueued(s.workOf(g), refusal)
		}
		if refusal := s.Paused(g, guard.Down); refusal != nil && !refusal.Wait {
			s.workOf(g).hastenDeletions()
		}
	}
}

// dropQueued cancels, and does not fail, the placeholders: CA would back off from the group for longer than the pause may last.
func (s *Scaler) dropQueued(w *groupWork, refusal *guard.Refusal) {
	if w.raise != nil && w.raise.running == 0 {
		w.dropRaise()
	}
	queued := func(ph *inventory.Placeholder) bool {
		return waitsForCreate(ph) || (ph.Order == nil && !ph.Sent() && ph.Failure == nil)
	}
	if slices.ContainsFunc(w.Placeholders, queued) {
		s.Cancel(w.Group, queued)
		s.refused(journal.ScaleUpRefused, w.Group, "", refusal)
	}
}

// hastenDeletions has the guard asked at once about those that the cloud has not taken up.
func (w *groupWork) hastenDeletions() {
	for _, d := range w.deletions {
		if d.order.InProgressAt.IsZero() && d.order.AcceptedAt.IsZero() && d.in.State != abi.Deleting && d.in.Evidence != guard.Released {
			d.notBefore = time.Time{}
		}
	}
}
