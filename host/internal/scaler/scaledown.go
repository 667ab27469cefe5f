package scaler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

// Victim is a node that CA wants deleted.
type Victim struct {
	Asked abi.Node
	// Node is nil for one that CA made up.
	Node *router.Node
	// Object and ReadErr are what the API server has just answered about a real one.
	Object  *guard.Node
	ReadErr error
}

// verdict is the outcome for one victim. Both in and refusal are nil for a machine that is gone or going.
type verdict struct {
	Victim
	in      *inventory.Instance
	drain   *guard.Drain
	refusal *guard.Refusal
}

// Delete orders the deletion of these nodes' machines, and returns an Outcome for each order.
// If a real node fails a check, no machine is deleted. Fake nodes are judged one by one:
// CA sends all of a group's together, and one that must stay would shield the others for ever.
func (s *Scaler) Delete(g *inventory.Group, victims []Victim) (outcomes []*Outcome, _ error) {
	var allowed []verdict
	var refusals []error
	drained, now := 0, s.Runner.Now()
	for _, victim := range victims {
		v := s.judge(g, victim)
		switch {
		case v.refusal != nil:
			s.refuse(g, v, now)
			refusals = append(refusals, fmt.Errorf("refusing to delete node %q (%q) from group %s: %w", v.Asked.Name, v.Asked.ProviderID, g.ID, v.refusal))
		case v.in != nil && !slices.ContainsFunc(allowed, func(other verdict) bool { return other.in == v.in }):
			allowed = append(allowed, v)
			if v.drain != nil && !v.in.ShownDeleting() {
				drained++
			}
		}
	}
	g.Recount()
	if len(refusals) > 0 && slices.ContainsFunc(victims, func(v Victim) bool { return !router.IsFake(v.Asked) }) {
		return nil, errors.Join(refusals...)
	}
	if least := g.Bounds().MinSize; drained > 0 && g.Target()-drained < least {
		refusal := guard.Refuse(guard.Minimum, "deleting %d of its %d machines would take it below its minimum of %d", drained, g.Target(), least)
		s.refused(journal.DeletionRefused, g, "", refusal)
		return nil, fmt.Errorf("refusing to shrink group %s: %w", g.ID, refusal)
	}
	for _, v := range allowed {
		outcomes = append(outcomes, s.order(v.in, v.drain, now))
	}
	s.startDueWorkOf(g.Plugin)
	return outcomes, errors.Join(refusals...)
}

func (s *Scaler) judge(g *inventory.Group, victim Victim) verdict {
	v := verdict{Victim: victim}
	in := s.Router.InstanceOf(v.Asked.ProviderID)
	if v.Node != nil {
		in, v.drain = v.Node.Instance, &guard.Drain{Node: v.Node.Name}
		if v.Object != nil {
			v.drain = new(v.Object.Drain())
		}
	}
	switch {
	case router.IsUpcoming(v.Asked):
		v.refusal = guard.Refuse(guard.Identity, "it is a copy that Cluster Autoscaler made of another node")
	case in == nil && s.Inventory.Departed(v.Asked.ProviderID) == g:
	case in == nil || in.Group != g:
		v.refusal = guard.Refuse(guard.Identity, "the group does not list it")
	case in.Deletion != nil && v.drain == nil:
	default:
		v.in = in
		v.refusal = s.mayOrder(v)
	}
	// CA's cache is only behind if it takes a machine that is on its way out for unregistered.
	if v.refusal != nil && v.in != nil && v.drain == nil && in.State == abi.Deleting {
		return verdict{}
	}
	return v
}

func (s *Scaler) mayOrder(v verdict) *guard.Refusal {
	switch {
	case v.ReadErr != nil:
		return guard.Refuse(guard.UnderDrain, "its Node cannot be read, so the drain cannot be confirmed: %v", v.ReadErr)
	case v.Object != nil && v.Object.ProviderID != v.Asked.ProviderID:
		return guard.Refuse(guard.Identity, "its Node now has the provider ID %q", v.Object.ProviderID)
	case v.in.Undeletable != nil:
		return guard.Refuse(guard.Cloud, "the last attempt was refused: %s", v.in.Undeletable.Message)
	case v.Node != nil && v.in.Group.Frozen == nil && s.Router.WhyPinned(v.Node) != "":
		return guard.Refuse(guard.Identity, "it is pinned: %s", s.Router.WhyPinned(v.Node))
	}
	facts := s.Router.Facts(v.in, v.drain, true)
	facts.Paused = s.Paused(v.in.Group, guard.Down)
	// A machine that failed must go even so, or CA would not turn to another group.
	if v.drain != nil || v.in.Failure == nil {
		facts.Frozen = v.in.Group.FrozenCause()
	}
	return guard.MayDelete(guard.Order{Drain: v.drain, Node: v.Object, SameCaller: true}, facts)
}

// refuse keeps a machine without a Node. CA itself lifts the taint of a Node whose deletion is refused.
func (s *Scaler) refuse(g *inventory.Group, v verdict, now time.Time) {
	if v.in != nil && v.drain == nil && !s.Router.Registered(v.in) {
		s.keep(v.in, v.refusal, now)
		return
	}
	s.refused(journal.DeletionRefused, g, v.Asked.Name, v.refusal)
}

func (s *Scaler) keep(in *inventory.Instance, refusal *guard.Refusal, now time.Time) {
	if in.Kept == nil {
		in.Kept = &ledger.Kept{At: now}
	}
	in.Kept = &ledger.Kept{Refusal: *refusal, At: in.Kept.At}
	s.refused(journal.MachineKept, in.Group, in.Label(), refusal)
}

// reviewKept shows a machine to CA again once the guard would let it go, and otherwise keeps the cause current.
func (s *Scaler) reviewKept(in *inventory.Instance) {
	if in.Undeletable != nil || !s.Router.Known() {
		return
	}
	switch refusal := s.mayOrder(verdict{in: in}); {
	case refusal == nil:
		in.Kept = nil
		in.Group.Recount()
	case !refusal.Wait:
		in.Kept = &ledger.Kept{Refusal: *refusal, At: in.Kept.At}
	}
}

// Release deletes a machine that has no working Node, on an operator's word.
func (s *Scaler) Release(in *inventory.Instance) {
	in.Evidence = guard.Released
	s.resume(in, s.Runner.Now())
	s.startDueWorkOf(in.Group.Plugin)
}
