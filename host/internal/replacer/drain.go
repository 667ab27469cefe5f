package replacer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// deletePatience ends the wait for a cloud. The scaler goes on trying, however long that takes.
const deletePatience = 30 * time.Minute

func (x *replacement) drainTimeout() time.Duration {
	if x.Options.DrainSeconds <= 0 {
		return DefaultDrainTimeout
	}
	return time.Duration(min(x.Options.DrainSeconds, int(Lifetime.Seconds()))) * time.Second
}

// whyNotDrain says why no pod may be evicted now, or nothing. It is asked before each round of evictions, and before the deletion.
func (r *Replacer) whyNotDrain(x *replacement) string {
	n := r.oldNode(x)
	if why := r.whyStay(n, x.Drain); why != "" {
		return why
	}
	g := n.Instance.Group
	least := g.Entry.MinSize
	if !x.Overflow {
		least = min(least, x.Size) // A group that was below its minimum ends no smaller than it began.
	}
	switch fresh := r.Router.Named(x.NewNode); {
	case n.Instance.ID != x.Machine || g.ID != x.Group:
		return "its Node has become another machine's"
	case x.DrainsFirst:
		if refusal := r.Scaler.MayGrow(g, 0); refusal != nil {
			return cannotGrow(g, refusal)
		}
		return whyNotShrink(g, n.Instance)
	case fresh == nil || r.startedNode(fresh.Instance) != fresh:
		return "the new Node " + x.NewNode + " is no longer Ready"
	case g.Target()-len(g.Placeholders) <= least:
		return fmt.Sprintf("the group %s would fall below its minimum of %d", g.ID, g.Entry.MinSize)
	}
	return ""
}

// whyNotShrink says why the group could not do without the machine until another has come, or nothing.
func whyNotShrink(g *inventory.Group, old *inventory.Instance) string {
	other := func(in *inventory.Instance) bool { return in != old && in.State == abi.Running && !in.ShownDeleting() }
	switch {
	case g.Sized() && g.Target() <= g.Entry.MinSize:
		return fmt.Sprintf("the cloud runs the group %s, and may refuse to take it below its minimum of %d. Raise its maximum, or lower its minimum", g.ID, g.Entry.MinSize)
	case g.Template == nil && !slices.ContainsFunc(g.Instances, other):
		return "the group " + g.ID + " has no template, so it could not grow again without its last machine. Raise its maximum"
	}
	return ""
}

func (r *Replacer) beginDrain(x *replacement) {
	r.enter(x, ledger.Draining)
	x.Drain = guard.ReplacementDrain(x.Node, x.UID, x.Since)
	r.Journal.Changed(beganDrain, x.Group, x.Node, x.reason())
	r.drain(x, nil)
}

func (r *Replacer) liftTaint(x *replacement) {
	if x.Drain != (guard.Drain{}) {
		r.Scaler.Abandon(x.Drain)
	}
	x.Drain, x.Tainted, x.Drained = guard.Drain{}, false, false
}

// drain takes one step a loop. It taints, which gives the scheduler and load balancers a loop to notice. It evicts until no pod is left.
// It records that, and deletes the machine only if the Node is still empty after the ledger was written.
func (r *Replacer) drain(x *replacement, a *answer) {
	if pause := r.paused(x); pause != nil {
		r.suspend(x, pause.Cause)
		return
	}
	if why := r.whyNotDrain(x); why != "" {
		x.Drained = false
		r.wait(x, x.drainTimeout(), why)
		return
	}
	switch {
	case !a.allows(x):
		x.Drained = false
		if !r.wait(x, x.drainTimeout(), cmp.Or(x.refused, "tainting and cordoning it")) {
			return
		}
	case !x.Tainted:
		x.Tainted = true
		x.say("evicting its pods")
	case !x.Drained:
		x.Drained = true
		x.say("its pods have left")
	default:
		r.delete(x)
		return
	}
	move := x.move()
	if x.Tainted {
		r.ask(x, func(ctx context.Context) error { return r.Cluster.Evict(ctx, move) })
	} else {
		r.ask(x, func(ctx context.Context) error { return r.Cluster.Taint(ctx, move.Drain) })
	}
}

// limitDrain is for a loop in which no step can be taken. The old Node must not stay cordoned for that through a pause, or past its time.
func (r *Replacer) limitDrain(why string) {
	x := r.current
	if x == nil || x.Step != ledger.Draining {
		return
	}
	if pause := r.paused(x); pause != nil {
		r.suspend(x, pause.Cause)
		return
	}
	x.Drained = false
	r.wait(x, x.drainTimeout(), why)
}

// suspend lets pods onto the old Node again for as long as a pause lasts.
func (r *Replacer) suspend(x *replacement, why string) {
	if x.DrainsFirst {
		r.stepBack(x, why)
		return
	}
	r.liftTaint(x)
	r.enter(x, ledger.Adding)
	x.say("%s", why)
}

func (r *Replacer) delete(x *replacement) {
	in := r.oldNode(x).Instance
	r.enter(x, ledger.Deleting)
	x.say("deleting the machine %s", in.Label())
	if x.DrainsFirst {
		x.OrderedAt, x.Earlier, x.Target = x.Since, in.Group.Members(), in.Group.Target()
	}
	r.Scaler.DeleteDrained(in, x.Drain, x.reason())
}

// awaitDeletion goes by the listing, and not by the plugin's word alone, so that a cloud that deletes nothing costs one machine and no more.
func (r *Replacer) awaitDeletion(x *replacement) {
	g := r.Inventory.Group(x.Group)
	if g == nil || g.Plugin.Outdated() {
		r.wait(x, deletePatience, "the group "+x.Group+" is not listed")
		return
	}
	switch in := g.Plugin.Instance(x.Machine); {
	case in != nil && in.Deletion == nil && in.State != abi.Deleting:
		r.calledOff(x, in)
	case in != nil && in.State != abi.Deleting && (!in.Deleted() || !in.Missing()):
		r.wait(x, deletePatience, "the cloud has not yet deleted the machine "+in.Label())
	case x.DrainsFirst:
		r.enter(x, ledger.Adding)
		r.add(x, nil)
	default:
		r.succeed(x)
	}
}

// calledOff is for an old machine that stays after all.
func (r *Replacer) calledOff(x *replacement, in *inventory.Instance) {
	refusal := r.paused(x) // A successor has none of its predecessor's refusals.
	for _, refused := range r.Journal.Refusals() {
		if refused.Action == journal.DeletionEnded && refused.Machine == in.Label() && !refused.At.Before(x.Since) {
			refusal = &refused.Refusal
		}
	}
	if refusal != nil && refusal.Rule == guard.Paused {
		r.suspend(x, refusal.Cause)
		return
	}
	r.liftTaint(x)
	r.fail(x, "its deletion was called off: %s", cmp.Or(refusal, &guard.Refusal{Cause: "`motley history` says why"}).Cause)
}
