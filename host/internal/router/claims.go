package router

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

const (
	firstQuarantine   = 10 * time.Second
	longestQuarantine = 10 * time.Minute
)

// answer is what one revision said about a node as it now looks.
type answer struct {
	rev     *backend.Revision
	claim   abi.Claim
	failure *abi.Error
	retryAt time.Time
}

// question is a claim under way.
type question struct {
	answered chan struct{}
	then     []func()
}

func (n *Node) answerOf(rev *backend.Revision) *answer {
	for i := range n.answers {
		if n.answers[i].rev == rev {
			return &n.answers[i]
		}
	}
	return nil
}

func (n *Node) remember(a answer) {
	n.answers = append(slices.DeleteFunc(n.answers, func(old answer) bool { return old.rev == a.rev }), a)
}

// Remember takes in a claim that a revision gave in its trial.
func (n *Node) Remember(rev *backend.Revision, claim abi.Claim) {
	n.remember(answer{rev: rev, claim: claim})
}

// ForgetRetired drops the answers of revisions that no longer serve.
func (r *Router) ForgetRetired() {
	for _, n := range r.nodes {
		n.answers = slices.DeleteFunc(n.answers, func(a answer) bool { return !r.inventory.Serving(a.rev) })
	}
}

// resolve walks the plugins in order, as far as their answers are known.
func (r *Router) resolve(n *Node) Route {
	// Plugins see an ignored node only to check whether it is a listed machine with a
	// different provider ID. That machine would otherwise be deleted as unregistered.
	if !n.Asked || (n.Ignored && r.instanceByID[n.ProviderID] != nil && len(n.answers) == 0) {
		return Route{Outcome: Unclaimed}
	}
	for _, p := range r.inventory.Plugins {
		if p.Removed || !backend.AskedAbout(p.Rev.Prefixes, n.ProviderID) || (n.Ignored && !p.HasInstances()) {
			continue
		}
		switch a := n.answerOf(p.Rev); {
		case a == nil:
			return Route{Outcome: Waiting, Plugin: p}
		case a.failure != nil:
			// Asking the next plugin could hand the node to the wrong owner.
			return Route{Outcome: Quarantined, Plugin: p, Reason: a.failure.Message}
		case a.claim.Claimed:
			return Route{Outcome: Claimed, Plugin: p, Instance: cmp.Or(a.claim.Instance, n.ProviderID), Pinned: a.claim.Pinned, Reason: a.claim.Reason}
		}
	}
	return Route{Outcome: Unclaimed}
}

// Ask puts a waiting node to the next plugin. The channel is closed when that has answered, and is nil if the node waits for none.
func (r *Router) Ask(n *Node) <-chan struct{} {
	if n.Route.Outcome != Waiting || !r.knows(n) {
		return nil
	}
	return r.ask(n).answered
}

// ask puts n to the plugin that its route stopped at, unless a claim is under way already.
func (r *Router) ask(n *Node) *question {
	if n.asking != nil {
		return n.asking
	}
	q := &question{answered: make(chan struct{})}
	n.asking = q
	rev, asked, version := n.Route.Plugin.Rev, n.Node, n.Version
	var claim abi.Claim
	var err error
	r.run.Go(rev, func(ctx context.Context) { claim, err = rev.Plugin.Claim(ctx, asked) }, func() {
		n.asking = nil
		close(q.answered)
		if r.knows(n) && n.Version == version && r.inventory.Serving(rev) {
			r.takeAnswer(n, answer{rev: rev, claim: claim}, err)
		}
		for _, next := range q.then {
			next()
		}
	})
	return q
}

func (r *Router) takeAnswer(n *Node, a answer, err error) {
	if err != nil {
		n.claimFailures++
		a.failure, a.retryAt = abi.ErrorFrom(err), r.run.Now().Add(backend.Doubled(firstQuarantine, n.claimFailures, longestQuarantine))
	}
	n.remember(a)
	r.reroute(n)
	if n.Route.Outcome == Claimed || n.Route.Outcome == Unclaimed {
		n.claimFailures = 0
	}
}

// CatchUp asks each plugin, off CA's path, about the nodes that a loop left waiting and
// those whose quarantine is up. So a plugin that uses up every loop's budget delays no other.
func (r *Router) CatchUp(now time.Time) {
	fresh, retries := map[*inventory.PluginState][]*Node{}, map[*inventory.PluginState][]*Node{}
	for _, n := range r.nodes {
		switch p := n.Route.Plugin; {
		case n.Route.Outcome == Waiting:
			fresh[p] = append(fresh[p], n)
		case n.Route.Outcome == Quarantined && !n.Ignored && !now.Before(n.answerOf(p.Rev).retryAt):
			retries[p] = append(retries[p], n)
		}
	}
	for _, p := range r.inventory.Plugins {
		if !r.catchingUp[p] {
			r.askInTurn(p, slices.Concat(fresh[p], retries[p]))
		}
	}
}

func (r *Router) askInTurn(p *inventory.PluginState, nodes []*Node) {
	for i, n := range nodes {
		if r.knows(n) && n.Route.Plugin == p && n.Route.Outcome != Claimed {
			r.catchingUp[p] = true
			q := r.ask(n)
			q.then = append(q.then, func() { r.askInTurn(p, nodes[i+1:]) })
			return
		}
	}
	delete(r.catchingUp, p)
}
