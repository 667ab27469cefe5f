package replacer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/host/internal/text"
)

const (
	// MostOpen is how many Nodes can wait for their replacement.
	MostOpen = 100
	// mostEnded lets the command that made a full request see how each of its Nodes fared.
	mostEnded = MostOpen + 20
	// Lifetime is how long a request holds.
	Lifetime    = 24 * time.Hour
	longestName = 253
	longestID   = 32
	// clockSlack is how far an operator's clock may be behind the API server's.
	clockSlack = time.Minute
)

// Take queues the Nodes of a request, unless it has been taken before, and reports whether it did.
func (r *Replacer) Take(req requests.Request) bool {
	now := r.Runner.Now()
	_, taken := r.taken[req.ID]
	nodes := req.Nodes[:min(len(req.Nodes), MostOpen)]
	if r.term == nil || taken || len(req.ID) > longestID || now.Sub(req.At) > Lifetime || (r.Router.Watched() && !r.Router.ViewCurrent()) || r.open()+len(nodes) > MostOpen {
		return false
	}
	if r.taken == nil {
		r.taken = map[string]time.Time{}
	}
	r.taken[req.ID] = req.At
	r.Ledger.Together(func() { r.queue(req, nodes, now) })
	return true
}

func (r *Replacer) queue(req requests.Request, nodes []string, now time.Time) {
	for _, name := range nodes {
		x := &replacement{Replacement: ledger.Replacement{
			Request: req.ID, Options: req.Options, AskedAt: now, Node: text.Line(name, longestName), Step: ledger.Waiting, Since: now,
		}}
		switch n := r.Router.Named(name); {
		case r.Cluster == nil || !r.Router.Watched():
			r.end(x, ledger.Failed, "Motley has no cluster, or may not list and watch its Nodes, so it cannot drain one")
		case n == nil:
			r.end(x, ledger.Skipped, "the cluster has no such Node")
		case n.Object.Created.After(req.At.Add(clockSlack)):
			r.end(x, ledger.Skipped, "the Node of that name has joined since the request was made")
		case r.queued(n):
			r.end(x, ledger.Skipped, "another request is replacing it already")
		default:
			x.Node, x.UID = n.Name, n.Object.UID
		}
		r.list = append(r.list, x)
	}
	r.Ledger.Ordered()
}

// Cancel has the named replacements undone in the next loop, and reports whether that is news.
func (r *Replacer) Cancel(req requests.Request) (news bool) {
	for _, x := range r.list {
		if r.term != nil && x.Request == req.ID && x.undoable() && !x.cancelled && slices.Contains(req.Nodes, x.Node) {
			x.cancelled, news = true, true
		}
	}
	return news
}

func (r *Replacer) open() (count int) {
	for _, x := range r.list {
		if x.Step.Open() && !x.Overflow {
			count++
		}
	}
	return count
}

func (r *Replacer) queued(n *router.Node) bool {
	return slices.ContainsFunc(r.list, func(x *replacement) bool { return x.Step.Open() && x.UID == n.Object.UID })
}

func (r *Replacer) endUnwanted() {
	for _, x := range r.list {
		switch {
		case !x.undoable():
		case x.cancelled:
			r.end(x, ledger.Cancelled, "an operator cancelled it")
		case !r.stillWanted(x):
			r.end(x, ledger.Cancelled, "--overflow no longer names its group")
		case r.Runner.Now().Sub(x.AskedAt) > Lifetime:
			r.end(x, ledger.Failed, "it waited for a day: "+x.Detail)
		}
	}
}

func (r *Replacer) forgetOld() {
	now := r.Runner.Now()
	maps.DeleteFunc(r.taken, func(_ string, at time.Time) bool { return now.Sub(at) > Lifetime })
	excess := len(r.list) - r.open() - mostEnded
	r.list = slices.DeleteFunc(r.list, func(x *replacement) bool {
		if x.Step.Open() || (excess <= 0 && now.Sub(x.Since) <= Lifetime) {
			return false
		}
		excess--
		return true
	})
}

// startNext starts the one that the API server has just found nothing against, or else asks about the one that has waited longest for that.
// So a Node that cannot go yet holds up no other.
func (r *Replacer) startNext(a *answer) {
	var able []*replacement
	for _, x := range r.list {
		if x.Step != ledger.Waiting {
			continue
		}
		why := r.whyWait(x)
		x.say("%s", cmp.Or(why, x.refused))
		switch {
		case why != "": // A plugin may mark nothing as outdated while its group cannot grow.
		case x.Options.Outdated && r.oldNode(x).Instance.Outdated == "":
			r.end(x, ledger.Skipped, "it is no longer outdated")
		default:
			able = append(able, x)
		}
	}
	able = append(able, r.movable(a)...)
	if i := slices.IndexFunc(able, a.allows); i >= 0 {
		r.start(able[i])
	} else if len(able) > 0 {
		x := slices.MinFunc(able, func(x, y *replacement) int { return x.calledAt.Compare(y.calledAt) })
		move := x.move()
		if to := r.Inventory.Group(x.To); x.Overflow {
			move.Template = cmp.Or(to.Template, to.Copied.Template)
		}
		r.askToCheck(x, move)
	}
}

// whyWait says why an operator's replacement cannot begin now, or nothing.
func (r *Replacer) whyWait(x *replacement) string {
	n := r.oldNode(x)
	if why := r.whyStay(n, guard.Drain{}); why != "" {
		return why
	}
	g := n.Instance.Group
	x.Group, x.To = g.ID, g.ID
	refusal := r.Scaler.MayGrow(g, 1)
	// If the group may have the machines that it has, it may have another in place of one of them.
	full := refusal != nil && r.Scaler.MayGrow(g, 0) == nil
	switch {
	case g.Sized() && g.Growing():
		return "the group " + g.ID + " is growing"
	case refusal == nil:
		return ""
	case full && slices.ContainsFunc(g.Instances, func(in *inventory.Instance) bool { return in.Deletion != nil }):
		return "the group " + g.ID + " has no room until a machine that is being deleted has gone"
	case full && x.Options.DrainFirst:
		return whyNotShrink(g, n.Instance)
	case full:
		return "the group " + g.ID + " has no room for another machine: " + refusal.Cause + ". Raise that limit, or cancel and use --drain-first"
	}
	return cannotGrow(g, refusal)
}

func cannotGrow(g *inventory.Group, refusal *guard.Refusal) string {
	return "the group " + g.ID + " cannot grow: " + refusal.Cause
}

// whyStay says why the Node's machine could not be deleted now, or nothing. own is the drain that it may be under.
func (r *Replacer) whyStay(n *router.Node, own guard.Drain) string {
	if n.Instance == nil || n.Instance.Group.ID == "" {
		return "it is in no group"
	}
	in, g := n.Instance, n.Instance.Group
	switch drain, paused := n.Object.Drain(), r.Scaler.Paused(g, guard.Down); {
	case paused != nil:
		return paused.Cause
	case g.Frozen != nil:
		return "the group " + g.ID + " is frozen: " + g.Frozen.Cause
	case g.Plugin.Outdated():
		return "this replica has just become the active one, and is listing afresh"
	case in.ShownDeleting():
		return "its machine is being deleted already"
	case drain.Replacing() && drain != own:
		return "it still has the taint of an earlier replacement"
	case drain.Taint != "" && drain.Value() != own.Value():
		return "Cluster Autoscaler is removing it"
	case r.Router.WhyPinned(n) != "":
		return "it is pinned: " + r.Router.WhyPinned(n)
	case in.Missing():
		return "the listing of the group " + g.ID + " lacks its machine"
	case g.Surge() > 0:
		return "the cloud is replacing machines of the group " + g.ID + " itself"
	}
	return ""
}

func (r *Replacer) start(x *replacement) {
	in, to := r.oldNode(x).Instance, r.Inventory.Group(x.To)
	x.Machine, x.Size = in.ID, in.Group.Target()
	x.DrainsFirst = r.Scaler.MayGrow(to, 1) != nil
	if x.Overflow {
		r.startOverflow(x)
	}
	r.Journal.Log.Info("replacing a node", "node", x.Node, "group", x.Group, "in", x.To, "reason", x.reason())
	if x.DrainsFirst {
		r.beginDrain(x)
		return
	}
	r.enter(x, ledger.Adding)
	x.OrderedAt, x.Earlier = x.Since, to.Members()
	r.order(x, to)
}
