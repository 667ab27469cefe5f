package scaler

import (
	"cmp"

	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
)

// scaledUp is the reason for an order that gives no other.
const scaledUp = "Cluster Autoscaler scaled the group up"

func changeTo(in *inventory.Instance, action journal.Action, reason string) ledger.Change {
	c := ledger.Change{Action: string(action), Group: in.Group.ID, Machine: in.Label(), ID: in.ID, Reason: reason}
	if in.ProviderID != in.ID {
		c.ProviderID = in.ProviderID
	}
	return c
}

// noteBirth puts a new machine into the history, whether a create's answer or a listing told of it.
func (s *Scaler) noteBirth(in *inventory.Instance) {
	birth := in.Birth
	in.Birth = nil
	// A standby sees launches too, which the replica in charge records.
	if birth != nil && (s.term != nil || !in.Group.Sized()) {
		s.Journal.Note(changeTo(in, journal.Created, cmp.Or(birth.Reason, scaledUp)))
	}
}

// noteDeleted puts a deletion into the history, unless the plugin has confirmed it before.
func (s *Scaler) noteDeleted(d *deletion) {
	if d.order.AcceptedAt.IsZero() {
		s.Journal.Note(changeTo(d.in, journal.Deleted, cmp.Or(d.order.Reason, reason(d.in, d.order.Drain))))
	}
}
