package scaler

import (
	"slices"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/ledger"
)

// DeleteDrained orders the deletion of a machine whose Node Motley has drained itself. Each attempt passes the guard as any other.
func (s *Scaler) DeleteDrained(in *inventory.Instance, drain guard.Drain, reason string) {
	in.OrderDeletion(ledger.Deletion{Reason: reason, Drained: true})
	s.Journal.Log.Info("deleting a machine", "group", in.Group.ID, "name", in.Name, "id", in.ID, "reason", reason)
	s.order(in, &drain, s.Runner.Now())
	s.startDueWorkOf(in.Group.Plugin)
}

// Abandon lifts the taint of a drain that Motley has given up.
func (s *Scaler) Abandon(drain guard.Drain) { s.abandon(&drain) }

// WatchOwnDrains sees that no taint of Motley's stays for good, as after the loss of the ledger. It leaves the drain that is under way alone.
func (s *Scaler) WatchOwnDrains(underWay guard.Drain) {
	s.lifts = slices.DeleteFunc(s.lifts, func(l *lift) bool { return l.drain == underWay && !l.certain && l.running == 0 })
	for _, drain := range s.Router.Drains() {
		if drain.Replacing() && drain != underWay && !slices.ContainsFunc(s.lifts, func(l *lift) bool { return l.drain == drain }) {
			s.watchDrain(&drain, s.Runner.Now().Add(drainPatience))
		}
	}
}
