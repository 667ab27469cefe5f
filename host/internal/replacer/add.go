package replacer

import (
	"cmp"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

// mostOrders lets an order be given again that a failover dropped, and ends one whose machines keep vanishing.
const mostOrders = 3

func (r *Replacer) order(x *replacement, to *inventory.Group) {
	if x.Orders >= mostOrders {
		r.fail(x, "none of %d orders for a machine in the group %s came to a Node", x.Orders, to.ID)
		return
	}
	if err := r.Scaler.IncreaseFor(to, 1, x.reason()); err != nil {
		r.fail(x, "%v", err)
		return
	}
	x.placeholder = to.Placeholders[len(to.Placeholders)-1]
	x.Since, x.Orders, x.Target = r.Runner.Now(), x.Orders+1, to.Target()
	if o := x.placeholder.Order; o != nil {
		x.Order = o.Name
	}
	x.say("ordered a machine in the group %s", to.ID)
	r.Ledger.Ordered()
}

func (r *Replacer) cancelOrder(x *replacement) {
	if to := r.Inventory.Group(x.To); to != nil && x.placeholder != nil {
		r.Scaler.Cancel(to, func(ph *inventory.Placeholder) bool { return ph == x.placeholder })
	}
}

// add waits for the new Node, and then for the old one to be free to go.
func (r *Replacer) add(x *replacement, a *answer) {
	to := r.Inventory.Group(x.To)
	if to == nil || to.Plugin.Outdated() {
		r.wait(x, r.longestAdd(x, to), "the group "+x.To+" is not listed")
		return
	}
	in := r.newMachine(x, to)
	if in == nil {
		x.NewNode = ""
	}
	n := r.startedNode(in)
	// Where the cloud names machines, the first to come may be one that CA ordered, for pods that are pending.
	crowded := to.Sized() && to.Growing() && x.NewNode == "" && r.Runner.Now().Sub(x.Since) < to.ProvisionTime()/2
	switch failure := x.failure(to, in); {
	case failure != nil:
		x.unfilled = in == nil || failure.Kind != abi.Failed
		r.cancelOrder(x)
		r.fail(x, "the group %s could not add a machine (%s): %s", to.ID, failure.Kind, failure.Message)
	case n == nil:
		r.awaitNode(x, to, in)
	case crowded:
		x.say("the Node %s is Ready, but the group %s awaits more machines", n.Name, to.ID)
	case x.Options.Outdated && in.NeverListed():
		r.wait(x, to.ProvisionTime(), "the new machine "+in.Label()+" is not listed yet, so it may be outdated too")
	case x.Options.Outdated && in.Outdated != "":
		r.fail(x, "the new machine %s is outdated too: %s", in.Label(), in.Outdated)
	case x.DrainsFirst:
		x.NewNode = n.Name
		r.succeed(x)
	default:
		r.handOver(x, n, a)
	}
}

// longestAdd is how long the step may take while Motley cannot see how far it is. to may be nil.
func (r *Replacer) longestAdd(x *replacement, to *inventory.Group) time.Duration {
	longest := r.Inventory.ProvisionTime
	if to != nil {
		longest = to.ProvisionTime()
	}
	if x.NewNode != "" {
		return max(longest, x.drainTimeout())
	}
	return longest
}

// failure is why no machine comes of the order, or nil.
func (x *replacement) failure(to *inventory.Group, in *inventory.Instance) *abi.Error {
	// Such a group's orders cannot be told apart. If one fails, the machine that came is needed for the pods that CA wanted one for.
	for _, ph := range to.Placeholders {
		if to.Sized() && x.NewNode == "" && ph.Failure != nil {
			return ph.Failure
		}
	}
	switch {
	case in != nil && !in.Joined:
		return in.Failure
	case in == nil && x.placeholder != nil:
		return x.placeholder.Failure
	}
	return nil
}

// newMachine is nil until the order's machine is known. In a group that the cloud runs, only a Node makes it known.
func (r *Replacer) newMachine(x *replacement, to *inventory.Group) (found *inventory.Instance) {
	var youngest *router.Node
	for _, in := range to.Instances {
		if x.Order != "" {
			if in.Name == x.Order || (x.placeholder != nil && x.placeholder.Order != nil && x.placeholder.Order.Made(in)) {
				return in
			}
			continue
		}
		for _, n := range r.Router.NodesOf(in) {
			if n.Name == x.NewNode {
				return in
			}
			// An old machine's Node may have registered anew.
			fresh := in.ID != x.Machine && n.Born.After(x.OrderedAt) && !in.Among(x.Earlier)
			if fresh && !in.ShownDeleting() && (youngest == nil || n.Born.After(youngest.Born)) {
				youngest, found = n, in
			}
		}
	}
	return found
}

// startedNode returns the machine's Node if that can take pods.
func (r *Replacer) startedNode(in *inventory.Instance) *router.Node {
	if in == nil || in.ShownDeleting() {
		return nil
	}
	for _, n := range r.Router.NodesOf(in) {
		if o := n.Object; o != nil && o.Ready && !o.Startup.Held && o.Taint == "" && !r.Router.LacksGPUs(n) && n.ProviderID != "" {
			return n
		}
	}
	return nil
}

func (r *Replacer) awaitNode(x *replacement, to *inventory.Group, in *inventory.Instance) {
	switch {
	case in != nil && in.ShownDeleting():
		r.fail(x, "the new machine %s is being deleted", in.Label())
	case in != nil:
		r.wait(x, to.ProvisionTime(), "the new machine "+in.Label()+" has no Ready Node yet")
	case x.onItsWay(to):
		r.wait(x, to.ProvisionTime(), "ordered a machine in the group "+to.ID)
	default:
		r.orderAgain(x, to)
	}
}

// onItsWay also holds for a machine that CA has ordered in the place of one that was drained first.
func (x *replacement) onItsWay(to *inventory.Group) bool {
	if x.Order == "" {
		return to.Growing() || to.Target() >= x.Target
	}
	return slices.ContainsFunc(to.Placeholders, func(ph *inventory.Placeholder) bool { return ph.Order != nil && ph.Order.Name == x.Order })
}

// orderAgain is for when no order stands. One whose outcome is unknown is repeated under its name, so it cannot double.
func (r *Replacer) orderAgain(x *replacement, to *inventory.Group) {
	switch refusal := r.Scaler.MayGrow(to, 1); {
	case refusal == nil:
		r.order(x, to)
	case x.DrainsFirst && refusal.Rule == guard.Paused:
		r.wait(x, Lifetime, cannotGrow(to, refusal)) // The old machine has gone, and nobody else would order the new one.
	case x.DrainsFirst || refusal.Wait:
		r.wait(x, to.ProvisionTime(), cannotGrow(to, refusal))
	default:
		r.stepBack(x, cannotGrow(to, refusal))
	}
}

// handOver looks again before the drain: the new Node may differ from its template, and pods have come and gone meanwhile.
func (r *Replacer) handOver(x *replacement, n *router.Node, a *answer) {
	if x.NewNode != n.Name || r.paused(x) != nil {
		x.NewNode, x.Since, a = n.Name, r.Runner.Now(), nil
	}
	switch why := r.whyNotDrain(x); {
	case why != "":
		r.wait(x, x.drainTimeout(), why)
	case a.allows(x):
		r.beginDrain(x)
	case r.wait(x, x.drainTimeout(), cmp.Or(x.refused, "the new Node "+n.Name+" is Ready")):
		r.askToCheck(x, x.move())
	}
}

// paused returns the operator's pause that keeps the drain from going on, or nil.
func (r *Replacer) paused(x *replacement) *guard.Refusal {
	g := r.Inventory.Group(x.Group)
	if g == nil {
		return nil
	}
	refusal := r.Scaler.Paused(g, guard.Down)
	if refusal == nil && x.DrainsFirst {
		refusal = r.Scaler.Paused(g, guard.Up)
	}
	if refusal == nil || refusal.Wait {
		return nil
	}
	return refusal
}

func (r *Replacer) succeed(x *replacement) {
	r.end(x, ledger.Replaced, x.NewNode+" in the group "+x.To+" has taken its place")
}
