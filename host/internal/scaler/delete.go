package scaler

import (
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// longestDeletePause is between attempts at a deletion that the cloud has begun, and refuses to go on with.
const longestDeletePause = 5 * time.Minute

// Outcome is how the first attempt at a deletion ended.
type Outcome struct {
	ID string
	// Answered is closed once Refusal is final. That is nil if the deletion worked, or is being retried.
	Answered chan struct{}
	Refusal  error
}

// deletion is the work on one order.
type deletion struct {
	attempts
	in    *inventory.Instance
	order *inventory.Deletion
	// term is the one in which the order was given. It is nil for one from the ledger.
	term *term
	// outcomes holds those that are not answered yet.
	outcomes []*Outcome
	// calledAt is when the plugin last answered this process.
	calledAt time.Time
}

func (d *deletion) current() bool { return d.in.Deletion == d.order && !d.in.Gone() }

func (d *deletion) answer(refusal error) {
	for _, outcome := range d.outcomes {
		outcome.Refusal = refusal
		close(outcome.Answered)
	}
	d.outcomes = nil
}

// order records a deletion that the guard has allowed. A second order for a machine binds it to the newer drain.
func (s *Scaler) order(in *inventory.Instance, drain *guard.Drain, now time.Time) *Outcome {
	w, outcome := s.workOf(in.Group), &Outcome{ID: in.ID, Answered: make(chan struct{})}
	if in.Deletion == nil {
		in.OrderDeletion(ledger.Deletion{Reason: reason(in, drain)})
		if in.Deletion.Reason == neverJoined {
			in.NoteNeverJoined(now)
		}
		s.Journal.Log.Info("deleting a machine", "group", w.ID, "name", in.Name, "id", in.ID, "reason", in.Deletion.Reason)
	}
	in.Deletion.At, in.Deletion.Drain = now, drain
	d := w.deletionOf(in)
	d.term, d.outcomes = s.term, append(d.outcomes, outcome)
	// A second call could lower the size of a group again while the first has not shown.
	in.Deletion.Due = in.Deletion.Due || in.State == abi.Deleting
	if !in.Deletion.Due || d.failures > 0 {
		d.answer(nil)
	}
	w.Recount()
	w.NoteChange(now)
	s.Ledger.Ordered()
	return outcome
}

// resume orders the deletion of a machine without a working Node. It counts as begun if the listing says so.
func (s *Scaler) resume(in *inventory.Instance, now time.Time) {
	in.Undeletable, in.InterruptedAt = nil, time.Time{}
	s.order(in, nil, now)
	in.Deletion.Sent, in.Deletion.WasDeleting = in.State == abi.Deleting, false
}

const neverJoined = "it never joined"

func reason(in *inventory.Instance, drain *guard.Drain) string {
	switch {
	case drain != nil:
		return "Cluster Autoscaler drained its Node"
	case in.Evidence == guard.Released:
		return "an operator released it"
	case in.State == abi.Deleting:
		return "the cloud had begun to delete it"
	case in.Evidence == guard.NodeDeleted:
		return "its Node was deleted"
	case in.Failure != nil:
		return "it failed before it joined"
	default:
		return neverJoined
	}
}

func (w *groupWork) deletionOf(in *inventory.Instance) *deletion {
	if i := slices.IndexFunc(w.deletions, func(d *deletion) bool { return d.order == in.Deletion }); i >= 0 {
		return w.deletions[i]
	}
	d := &deletion{in: in, order: in.Deletion}
	w.deletions = append(w.deletions, d)
	return d
}

func (s *Scaler) reviewDeletions(w *groupWork, now time.Time) {
	for _, in := range w.Instances {
		switch {
		case in.Deletion != nil:
			w.deletionOf(in)
		case s.term == nil || w.Plugin.Outdated():
		case begunAfterAll(in) && !s.Router.Works(in):
			s.resume(in, now)
		case in.Kept != nil:
			s.reviewKept(in)
		case in.Overdue(now):
			if refusal := s.mayOrder(verdict{in: in}); refusal != nil {
				s.keep(in, refusal, now)
				w.Recount()
			} else {
				s.order(in, nil, now)
			}
		}
	}
}

// begunAfterAll reports whether the cloud had begun a deletion when it answered with an error, and Motley has given that up since.
func begunAfterAll(in *inventory.Instance) bool {
	return in.State == abi.Deleting && (!in.InterruptedAt.IsZero() || (in.Undeletable != nil && in.DeletingSince.After(in.PinnedAt)))
}

// dropIfOver reports whether the work on an order has ended, and then sees that its Node is not left tainted.
func (s *Scaler) dropIfOver(w *groupWork, d *deletion) bool {
	switch {
	case d.running > 0 || (d.current() && d.in.Group == w.Group):
		return false
	case d.in.Deletion != d.order || !d.in.Gone():
		d.answer(nil) // It was called off, or goes on in another group.
	case w.Leaving != "" && d.order.AcceptedAt.IsZero() && d.order.InProgressAt.IsZero():
		refusal := guard.Refuse(guard.Identity, "%s", w.Leaving)
		d.answer(refusal)
		s.Journal.Log.Warn("deletion called off", "id", d.in.ID, "cause", refusal.Cause)
		s.abandon(d.order.Drain)
	default:
		d.answer(nil)
		s.outlive(d.order.Drain)
		if d.order.Sent && w.Leaving == "" && s.term != nil {
			s.noteDeleted(d) // It went before the plugin said "done".
		}
	}
	return true
}

func (s *Scaler) startDelete(w *groupWork) bool {
	// A resize whose outcome is unknown is settled first: a delete would move the size that it goes by.
	if w.raise != nil {
		return false
	}
	for _, d := range w.deletions {
		if d.current() && d.order.Due && d.running == 0 && !w.finishing(d.in) && s.due(&d.attempts) {
			s.delete(w, d)
			return true
		}
	}
	return false
}

func (s *Scaler) delete(w *groupWork, d *deletion) {
	ref, t := d.in.Ref(), s.term
	var node *guard.Node
	var occupant string
	var readErr error
	c := change{
		attempts: &d.attempts,
		allowed: func(now time.Time) bool {
			allowed := d.current() && s.mayDelete(d, node, occupant, readErr, now)
			d.order.Sent = d.order.Sent || allowed
			return allowed
		},
		call: func(ctx context.Context, plugin backend.Plugin) error {
			// The drain may end with the CA that ordered it, so a call that is slow to send its request must end too.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(t.ctx, cancel)()
			return plugin.Delete(ctx, ref)
		},
		done: func(err *abi.Error, now time.Time) {
			d.calledAt = now
			if d.current() && (err == nil || t.ctx.Err() == nil) {
				s.deleteEnded(d, node, err, now)
			}
		},
	}
	if s.Router.Watched() {
		name := ref.Name
		if d.order.Drain != nil {
			name = d.order.Drain.Node
		}
		// A taint keeps off no pod that tolerates it or names the Node, and a deletion can be retried for long.
		askForPods := d.order.Drained && s.Pods != nil
		c.read = func(ctx context.Context) {
			if node, readErr = s.Cluster.Get(ctx, name); node != nil && askForPods {
				occupant, readErr = s.Pods.Occupant(ctx, name)
			}
		}
	}
	s.attempt(w, c)
}

// facts is what the guard goes by, for an order that was accepted earlier.
func (s *Scaler) facts(d *deletion, node *guard.Node, now time.Time) (guard.Order, guard.Machine) {
	in, o := d.in, d.order
	order := guard.Order{
		Drain: o.Drain, Drained: o.Drained, Node: node, SameCaller: d.term == s.term, Sent: o.Sent,
		Answered: !o.AcceptedAt.IsZero() || !o.InProgressAt.IsZero(), InProgress: !o.InProgressAt.IsZero(), SinceAnswer: now.Sub(o.InProgressAt),
		Unsettled: in.Group.Plugin.ListFailure == nil && !in.Group.Plugin.ListedAt.After(d.calledAt),
	}
	if o.Drain != nil && !s.Router.Watched() {
		order.Drain = &guard.Drain{Node: o.Drain.Node}
	}
	machine := s.Router.Facts(in, o.Drain, order.SameCaller)
	machine.ListedDeleting = machine.ListedDeleting && !o.WasDeleting
	machine.UnlistedFor, machine.Paused = in.UnlistedFor(now), s.Paused(in.Group, guard.Down)
	machine.Replaced = o.Name != "" && in.Name != o.Name && in.State != abi.Deleting
	if o.Drain != nil && node == nil && s.Router.Watched() {
		if strangers := s.Router.Strangers(in.Group, o.At); len(strangers) > 0 {
			machine.CouldBe = strangers[0]
		}
	}
	if o.Drain != nil || in.Failure == nil {
		machine.Frozen = in.Group.Distrusted()
	}
	return order, machine
}

func (s *Scaler) mayDelete(d *deletion, node *guard.Node, occupant string, readErr error, now time.Time) bool {
	order, machine := s.facts(d, node, now)
	order.Occupant = occupant
	refusal := guard.MayDelete(order, machine)
	if readErr != nil && (!order.Sent || !machine.ListedDeleting) {
		refusal = &guard.Refusal{Rule: guard.UnderDrain, Cause: "the API server cannot say whether it has a Node that must stay: " + readErr.Error(), Wait: true}
	}
	switch {
	case refusal == nil && d.order.Ineffective >= backend.UnclassifiedTries:
		s.giveUp(d, &abi.Error{Kind: abi.Failed, Message: "the cloud accepts its deletion, but keeps listing it"}, now)
	case refusal == nil:
		return true
	case refusal.Wait:
		d.failed(postponed(refusal), now)
		d.answer(nil)
	default:
		s.callOff(d, refusal, now)
	}
	return false
}

func (s *Scaler) deleteEnded(d *deletion, node *guard.Node, err *abi.Error, now time.Time) {
	in := d.in
	switch {
	case err == nil || err.Kind == abi.NotFound:
		s.noteDeleted(d)
		in.DeletionDone(now)
		d.reset()
		s.Ledger.Ordered()
	case err.Kind == abi.InProgress:
		d.failed(err, now)
		if d.order.InProgressAt.IsZero() {
			d.order.InProgressAt = now
			s.Ledger.Ordered()
		}
	// A billed machine is not given up on for an outage, however long.
	case d.failed(err, now) || err.Kind == abi.Transient:
	case guard.Begun(s.facts(d, node, now)):
		d.notBefore = now.Add(backend.Backoff(d.failures, longestDeletePause, err))
	default:
		s.giveUp(d, err, now)
	}
	d.answer(nil)
}

// giveUp ends a deletion that the cloud refuses. The machine counts again, and is pinned.
func (s *Scaler) giveUp(d *deletion, err *abi.Error, now time.Time) {
	d.answer(err)
	d.in.Pin(err, now)
	s.callOff(d, guard.Refuse(guard.Cloud, "the last attempt was refused: %s", err.Message), now)
}

func (s *Scaler) callOff(d *deletion, refusal *guard.Refusal, now time.Time) {
	in := d.in
	d.answer(refusal)
	in.Deletion = nil
	if refusal.Rule == guard.Paused && d.order.Sent {
		in.InterruptedAt = now
	}
	if in.Evidence == guard.Released {
		in.Evidence = guard.NoEvidence // The operator's word was for this once.
	}
	s.abandon(d.order.Drain)
	if d.order.Drain == nil && !s.Router.Registered(in) {
		s.keep(in, refusal, now)
		return
	}
	s.refused(journal.DeletionEnded, in.Group, in.Label(), refusal)
}
