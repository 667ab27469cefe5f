// Package replacer replaces Nodes one at a time: it adds a machine, drains the old Node, and has its machine deleted.
//
// It takes one step at the start of each loop of Cluster Autoscaler (CA), so it stops when CA does. The provider's lock guards all of it.
package replacer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/host/internal/scaler"
	"github.com/motley/motley/host/internal/text"
)

const (
	// DefaultDrainTimeout outlasts the ten minutes that CA gives a pod to end.
	DefaultDrainTimeout = 15 * time.Minute
	longestDetail       = 400
)

// The lines of the history.
const (
	beganDrain journal.Action = "began to drain"
	replaced   journal.Action = "replaced"
	gaveUp     journal.Action = "stopped replacing"
)

// Replacer carries out an operator's requests, and brings overflow back.
type Replacer struct {
	Inventory *inventory.Inventory
	Router    *router.Router
	Scaler    *scaler.Scaler
	Ledger    *ledger.Keeper
	Journal   *journal.Journal
	Runner    backend.Runner
	// Cluster is nil without an API server.
	Cluster  Cluster
	Overflow Overflow

	term  *term // nil unless this replica is in charge
	taken map[string]time.Time
	list  []*replacement
	// current is the one that is under way, or nil.
	current *replacement
	overflowState
}

// term is one unbroken time in charge.
type term struct {
	// ctx ends with it.
	ctx     context.Context
	cancel  context.CancelFunc
	calling bool
	answer  *answer
}

type replacement struct {
	ledger.Replacement
	// placeholder is that of its last order, if this process gave it.
	placeholder *inventory.Placeholder
	cancelled   bool
	// unfilled is set if the cloud made no machine for it.
	unfilled bool
	calledAt time.Time
	// refused is what the API server last had against it.
	refused string
}

// Start is for when this replica is in charge, and has read the ledger.
func (r *Replacer) Start() {
	r.End()
	r.term = &term{}
	r.term.ctx, r.term.cancel = context.WithCancel(context.Background())
}

// End stops the call that is under way. A replacement stays on record for whoever is next in charge.
func (r *Replacer) End() {
	if r.term != nil {
		r.term.cancel()
		r.term = nil
	}
}

// Record returns what a successor must know.
func (r *Replacer) Record() ledger.Replacements {
	record := ledger.Replacements{Taken: r.taken, Overflow: r.paces}
	for _, x := range r.list {
		record.List = append(record.List, x.Replacement)
	}
	return record
}

// Restore takes a predecessor's Record in place of this process's own.
func (r *Replacer) Restore(record ledger.Replacements) {
	r.taken, r.paces, r.list, r.current = maps.Clone(record.Taken), maps.Clone(record.Overflow), nil, nil
	for _, recorded := range record.List {
		x := &replacement{Replacement: recorded}
		r.list = append(r.list, x)
		switch {
		case !x.Step.UnderWay():
		case r.current == nil && x.complete():
			r.current = x
		default:
			x.Step, x.Since, x.Detail = ledger.Failed, r.Runner.Now(), "its record in the ledger is damaged"
		}
	}
}

// complete reports whether the record has what its step goes by. Without the time of the order, any Node would pass for the new one.
func (x *replacement) complete() bool {
	drains := x.Drain.Replacing() && x.Drain.Node == x.Node && x.Drain.UID == x.UID
	return (x.Step == ledger.Adding || drains) && (!x.OrderedAt.IsZero() || (x.DrainsFirst && x.Step == ledger.Draining))
}

// Advance takes the next step. It runs before CA reads anything, so that a loop sees one inventory.
func (r *Replacer) Advance() {
	if r.term != nil && !r.term.calling {
		r.Ledger.Together(r.advance)
	}
}

func (r *Replacer) advance() {
	a := r.term.answer
	r.term.answer = nil
	r.watchTaints()
	if len(r.list)+len(r.taken)+len(r.Overflow.Rules) == 0 {
		return
	}
	defer r.Ledger.Changed()
	r.forgetOld()
	r.takeAnswer(a)
	r.endUnwanted()
	if why := r.whyBlind(); why != "" {
		r.holdAll(why)
		r.limitDrain(why)
		return
	}
	if !r.Router.Claimed() {
		r.limitDrain("the plugins have yet to say which Nodes are theirs") // Every Node looks pinned until then.
		return
	}
	r.endNeedless()
	switch x := r.current; {
	case x == nil:
		r.startNext(a)
	case x.Step == ledger.Adding:
		r.add(x, a)
	case x.Step == ledger.Draining:
		r.drain(x, a)
	default:
		r.awaitDeletion(x)
	}
}

func (r *Replacer) watchTaints() {
	var underWay guard.Drain
	if r.current != nil {
		underWay = r.current.Drain
	}
	r.Scaler.WatchOwnDrains(underWay)
}

func (r *Replacer) takeAnswer(a *answer) {
	if a == nil || !a.about.Step.Open() {
		return
	}
	x := a.about
	x.refused = ""
	if a.err == nil {
		return
	}
	x.refused = a.err.Error()
	x.say("%s", x.refused)
	if (errors.Is(a.err, ErrForbidden) || errors.Is(a.err, ErrLifted)) && slices.Contains(r.list, x) {
		r.fail(x, "%s", x.refused)
	}
}

// whyBlind says why no step is safe now, or nothing.
func (r *Replacer) whyBlind() string {
	switch {
	case r.Cluster == nil:
		return "Motley runs without a cluster, so it cannot drain a Node"
	case !r.Router.ViewCurrent():
		return "Motley cannot watch the cluster's Nodes"
	case r.Ledger.Store == nil || r.Ledger.Failure() != nil:
		return "the ledger cannot be written, and Motley drains nothing that it cannot record"
	}
	return ""
}

func (r *Replacer) holdAll(why string) {
	for _, x := range r.list {
		if x.Step.Open() {
			x.say("%s", why)
		}
	}
	r.holdOverflow(why)
}

// endNeedless ends those whose Node has left, as when CA was removing it already.
func (r *Replacer) endNeedless() {
	for _, x := range r.list {
		if x.undoable() && r.oldNode(x) == nil {
			r.end(x, ledger.Skipped, "its Node has left the cluster")
		}
	}
}

// undoable reports whether it is open, and the old machine's deletion has not been ordered.
func (x *replacement) undoable() bool {
	return x.Step.Open() && x.Step != ledger.Deleting && (!x.DrainsFirst || x.Step != ledger.Adding)
}

// oldNode is nil once the Node is gone, or another has taken its name.
func (r *Replacer) oldNode(x *replacement) *router.Node {
	if n := r.Router.Named(x.Node); n != nil && n.Object.UID == x.UID {
		return n
	}
	return nil
}

func (x *replacement) say(format string, args ...any) {
	x.Detail = text.Line(fmt.Sprintf(format, args...), longestDetail)
}

func (r *Replacer) enter(x *replacement, step ledger.Step) {
	x.Step, x.Since, x.Detail, x.refused = step, r.Runner.Now(), "", ""
	if !step.UnderWay() {
		x.Earlier = nil
	}
	if step.UnderWay() {
		r.current = x
	} else if r.current == x {
		r.current = nil
	}
	r.Ledger.Ordered()
}

// wait notes what a step waits for, and reports false if its time is up, which ends the replacement.
func (r *Replacer) wait(x *replacement, patience time.Duration, why string) bool {
	if r.Runner.Now().Sub(x.Since) > patience {
		r.fail(x, "%s took over %v: %s", x.Step, patience, why)
		return false
	}
	x.say("%s", why)
	return true
}

// fail also ends the rest of the request: the next Node would most likely fare the same, at the price of another machine.
func (r *Replacer) fail(x *replacement, format string, args ...any) {
	r.end(x, ledger.Failed, fmt.Sprintf(format, args...))
	for _, other := range r.list {
		if other.Request == x.Request && other.Step == ledger.Waiting {
			r.end(other, ledger.Cancelled, "the replacement of "+x.Node+" failed")
		}
	}
}

// end undoes what is left to undo. A new Node stays: it may have pods by now, and CA removes it if it is not needed.
func (r *Replacer) end(x *replacement, step ledger.Step, why string) {
	began := x.Step.UnderWay()
	if x.undoable() {
		r.liftTaint(x)
		r.cancelOrder(x)
	}
	r.enter(x, step)
	x.say("%s", why)
	switch {
	case step == ledger.Replaced:
		r.Journal.Log.Info("replaced a node", "node", x.Node, "group", x.Group, "by", x.NewNode, "in", x.To)
		r.Journal.Changed(replaced, x.Group, x.Node, x.Detail)
	case began || step == ledger.Failed:
		r.Journal.Log.Warn("stopped replacing a node", "node", x.Node, "group", x.Group, "cause", x.Detail)
		r.Journal.Changed(gaveUp, x.Group, x.Node, x.Detail)
	}
	if x.Overflow {
		r.paceOverflow(x)
	}
}

// stepBack returns one that has no new machine to the queue, where it holds up no other.
func (r *Replacer) stepBack(x *replacement, why string) {
	if x.Overflow {
		r.end(x, ledger.Skipped, why)
		return
	}
	r.liftTaint(x)
	r.enter(x, ledger.Waiting)
	x.DrainsFirst, x.Order, x.Orders, x.placeholder = false, "", 0, nil
	x.say("%s", why)
}

// reason is for the history of its machines.
func (x *replacement) reason() string {
	if x.Overflow {
		return fmt.Sprintf("the pods of %s move back from %s to %s", x.Node, x.Group, x.To)
	}
	return "an operator asked to replace " + x.Node
}

// Protect returns the bounds that CA hears for a Node of a group. CA must not remove the new Node while it is empty,
// nor drain the old one too, nor take the group so low that the old one cannot go.
func (r *Replacer) Protect(n *router.Node, bounds inventory.Bounds) inventory.Bounds {
	x, g := r.current, n.Instance.Group
	switch {
	case x == nil:
	case n.Name == x.Node || n.Name == x.NewNode || (x.Step == ledger.Adding && g.ID == x.To && n.Born.After(x.OrderedAt)):
		return g.PinnedBounds()
	case g.ID == x.Group && x.undoable():
		bounds.MinSize = max(bounds.MinSize, g.Entry.MinSize+1)
		bounds.MaxSize = max(bounds.MaxSize, bounds.MinSize)
	}
	return bounds
}
