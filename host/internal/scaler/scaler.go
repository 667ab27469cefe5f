// Package scaler carries out Cluster Autoscaler's (CA's) orders: it paces and repeats the calls into plugins, and puts each attempt to the guard.
//
// All that is to be done follows from the inventory, and none of it from a queue. The provider's lock guards all of it.
package scaler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

// A group that hangs leaves room for the others.
const maxGroupChanges = 12

// Cluster is the API server.
type Cluster interface {
	// Get returns nil if there is no such Node.
	Get(ctx context.Context, name string) (*guard.Node, error)
	// Lift makes a Node schedulable again if it is still under this drain, and reports whether it was.
	Lift(ctx context.Context, drain guard.Drain) (bool, error)
}

// Pods is the API server's word on pods.
type Pods interface {
	// Occupant names a pod that would have to be evicted from the Node, or nothing.
	Occupant(ctx context.Context, node string) (string, error)
}

// Scaler changes clouds, between Begin and End.
type Scaler struct {
	Inventory *inventory.Inventory
	Router    *router.Router
	Ledger    *ledger.Keeper
	Journal   *journal.Journal
	Runner    backend.Runner
	// Cluster is used only while the router watches Nodes.
	Cluster Cluster
	// Pods is used only for the Nodes that Motley has drained itself.
	Pods Pods
	// Upcoming returns a listing of the plugin that CA has not been shown yet, or nil.
	Upcoming func(*inventory.PluginState) *inventory.Fetched
	// MaxHourlyCost is nil if there is no cap.
	MaxHourlyCost *float64
	// Pauses is what was last read of them. Call ApplyPauses after a change.
	Pauses guard.Pauses

	term   *term // nil unless this replica is in charge
	groups map[*inventory.Group]*groupWork
	lifts  []*lift
	alarm  backend.Alarm
}

// term is one unbroken time in charge.
type term struct {
	// ctx ends with it.
	ctx    context.Context
	cancel context.CancelFunc
	// started is set once the ledger has been read, and swept once drains that a predecessor left have been looked for.
	started, swept bool
}

// groupWork is how one group's changes are getting on.
type groupWork struct {
	*inventory.Group
	creates, lowers attempts
	raise           *raise
	finishes        []*finish
	deletions       []*deletion
}

func (s *Scaler) workOf(g *inventory.Group) *groupWork {
	if s.groups[g] == nil {
		if s.groups == nil {
			s.groups = map[*inventory.Group]*groupWork{}
		}
		s.groups[g] = &groupWork{Group: g}
	}
	return s.groups[g]
}

// Begin lets the scaler take orders. It carries out none before Start.
func (s *Scaler) Begin() {
	s.term = &term{}
	s.term.ctx, s.term.cancel = context.WithCancel(context.Background())
}

// Start is for when the ledger and the pauses have been read. Each plugin's work waits further, for a fresh listing.
func (s *Scaler) Start() { s.term.started = true }

// End stops all queued work and retries. Creates that were not sent are dropped; deletions stay on record for whoever is next in charge.
func (s *Scaler) End() {
	s.term.cancel()
	s.term = nil
	for _, w := range s.groups {
		if w.raise != nil {
			w.dropRaise()
		}
		waiting := slices.ContainsFunc(w.Placeholders, func(ph *inventory.Placeholder) bool { return ph.Failure == nil })
		if dropped := w.Cancel(func(ph *inventory.Placeholder) bool { return !w.Sized() || !ph.Sent() }); dropped > 0 && waiting {
			s.refused(journal.ScaleUpRefused, w.Group, "", guard.Refuse(guard.InCharge, "the orders for %d machines ended with the connection that gave them", dropped))
		}
		w.creates.reset()
		for _, d := range w.deletions {
			d.answer(guard.Refuse(guard.InCharge, "this replica is no longer in charge"))
		}
	}
}

// Review finds the work that the inventory now calls for, after a merge or a restore.
func (s *Scaler) Review() {
	now := s.Runner.Now()
	for _, p := range s.Inventory.Plugins {
		for _, g := range p.Groups {
			w := s.workOf(g)
			for _, in := range g.Instances {
				s.noteBirth(in)
			}
			w.findFinishes()
			s.reviewDeletions(w, now)
			if len(g.Placeholders) == 0 {
				w.creates.reset()
			}
			if g.WrittenOff() == 0 {
				w.lowers.reset()
			}
		}
	}
	for g, w := range s.groups {
		w.deletions = slices.DeleteFunc(w.deletions, func(d *deletion) bool { return s.dropIfOver(w, d) })
		if !slices.Contains(g.Plugin.Groups, g) {
			delete(s.groups, g)
		}
	}
	s.sweep(now)
}

// StartDueWork starts whatever is due. It runs again whenever some ends.
func (s *Scaler) StartDueWork() {
	if s.term == nil || !s.term.started {
		return
	}
	for _, p := range s.Inventory.Plugins {
		s.startDueWorkOf(p)
	}
	s.startLifts()
}

func (s *Scaler) startDueWorkOf(p *inventory.PluginState) { s.startDueWorkAfter(p, nil) }

// startDueWorkAfter goes round the groups from the one after last, whose change has just ended.
// Work past the plugin's limit is not begun, so it holds no timeout, and the guard is asked only when its turn comes.
func (s *Scaler) startDueWorkAfter(p *inventory.PluginState, last *inventory.Group) {
	if s.term == nil || !s.term.started || p.Removed || len(p.Groups) == 0 {
		return
	}
	changing := 0
	for _, g := range p.Groups {
		changing += g.Changing()
	}
	limit, first := cmp.Or(p.Rev.MaxParallelChanges, backend.MaxChanges), slices.Index(p.Groups, last)+1
	// One start for each group in turn, so that a large order does not hold up a small one.
	for started := true; started; {
		started = false
		for i := range p.Groups {
			if changing < limit && s.startOne(s.workOf(p.Groups[(first+i)%len(p.Groups)])) {
				started = true
				changing++
			}
		}
	}
}

func (s *Scaler) startOne(w *groupWork) bool {
	switch {
	case w.Leaving != "":
		return false
	case w.Plugin.Outdated():
		s.giveUpIfUnlisted(w)
		return false
	case w.Sized():
		// Every change moves the one size, so they go one at a time.
		return w.Changing() == 0 && (s.startResize(w) || s.startDelete(w) || s.startFinish(w))
	default:
		return w.Changing() < maxGroupChanges && (s.startDelete(w) || s.startCreate(w) || s.startFinish(w))
	}
}

// giveUpIfUnlisted fails a scale-up that waits for a first listing which does not come, so that CA turns to another group.
func (s *Scaler) giveUpIfUnlisted(w *groupWork) {
	if failure, now := w.Plugin.ListFailure, s.Runner.Now(); failure != nil && w.Frozen != nil {
		for _, ph := range w.Placeholders {
			if !ph.Sent() {
				ph.Fail(failure, now)
			}
		}
	}
}

// Retry is a change that has failed, and is being repeated.
type Retry struct {
	// Export is the plugin's.
	Export string
	// Lowering is set for a resize that takes cancelled capacity out of a size.
	Lowering bool
	// Instance is set for a delete.
	Instance *inventory.Instance
	Err      *abi.Error
}

// Retries returns a group's.
func (s *Scaler) Retries(g *inventory.Group) []Retry {
	w := s.groups[g]
	if w == nil {
		return nil
	}
	var retries []Retry
	if len(w.Placeholders) > 0 {
		retries = append(retries, Retry{Export: abi.ExportCreate, Err: w.creates.last})
	}
	if w.raise != nil {
		retries = append(retries, Retry{Export: abi.ExportResize, Err: w.raise.last})
	}
	if w.WrittenOff() > 0 {
		retries = append(retries, Retry{Export: abi.ExportResize, Lowering: true, Err: w.lowers.last})
	}
	for _, d := range w.deletions {
		if d.current() {
			retries = append(retries, Retry{Export: abi.ExportDelete, Instance: d.in, Err: d.last})
		}
	}
	return slices.DeleteFunc(retries, func(r Retry) bool { return r.Err == nil })
}

func (s *Scaler) refused(action journal.Action, g *inventory.Group, machine string, refusal *guard.Refusal) {
	s.Journal.Refused(journal.Refusal{Action: action, Plugin: g.Plugin.Name, Group: g.ID, Machine: machine, Refusal: *refusal})
	s.Ledger.Changed()
}

// wakeAt has due work started again by then.
func (s *Scaler) wakeAt(when time.Time) { s.alarm.Set(s.Runner, when, s.StartDueWork) }
