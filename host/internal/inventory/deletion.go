package inventory

import (
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

const (
	longestPin = 24 * time.Hour
	// A machine that stays listed as deleting may need another call for its next step.
	firstReminder   = 15 * time.Second
	longestReminder = 5 * time.Minute
	// overdueAfter gives CA its turn to delete a failed machine, so that it hears of the failure.
	overdueAfter = time.Minute
)

// Deletion is an accepted order to delete a machine. It lasts until the machine is gone, or the order is called off.
type Deletion struct {
	ledger.Deletion
	// Sent is set once the plugin may have been called.
	Sent bool
	// Due is set while the plugin has to be called.
	Due bool
	// Ineffective counts the times that the plugin said "done" and the machine went on running.
	Ineffective int

	done      bool // as far as the plugin and the listings since say
	reminders int
}

// Deleted reports whether Motley has deleted it, though it may still be listed.
func (in *Instance) Deleted() bool { return in.Deletion != nil && in.Deletion.done }

// OrderDeletion records an order.
func (in *Instance) OrderDeletion(order ledger.Deletion) {
	order.Name, order.WasDeleting = in.Name, in.State == abi.Deleting
	in.Deletion, in.Kept = &Deletion{Deletion: order, Due: true}, nil
}

// DeletionDone notes that the plugin has said so.
func (in *Instance) DeletionDone(now time.Time) {
	d := in.Deletion
	if g := in.Group; d.AcceptedAt.IsZero() && in.State != abi.Deleting {
		g.shrunk(in, now)
	}
	d.done, d.Due, d.AcceptedAt = true, false, now
}

// Pin notes that the cloud refuses to delete it. CA then drains another: for longer
// each time, since every new attempt evicts its pods.
func (in *Instance) Pin(why *abi.Error, now time.Time) {
	in.refusals++
	in.Undeletable, in.PinnedAt, in.pinnedUntil = why, now, now.Add(backend.Doubled(RememberFor, 2*in.refusals-1, longestPin))
}

// Overdue reports whether it is an ordered machine that no listing shows, and that CA has left although it failed.
func (in *Instance) Overdue(now time.Time) bool {
	return in.Awaited() && in.Missing() && in.ShadowedBy == nil && in.Failure != nil && now.Sub(in.failedAt) > overdueAfter && in.Deletion == nil && in.Kept == nil
}

// stillListed has the plugin called again for a machine that outlasts its deletion.
func (d *Deletion) stillListed(state abi.State, now time.Time) {
	switch since := now.Sub(d.AcceptedAt); {
	case !d.done || d.Due:
	case state == abi.Deleting && since > backend.Doubled(firstReminder, d.reminders+1, longestReminder):
		d.Due = true
		d.reminders++
	case state != abi.Deleting && since > listingLag:
		// A cloud can accept a deletion and then fail at it.
		d.done, d.Due = false, true
		d.Ineffective++
	}
}
