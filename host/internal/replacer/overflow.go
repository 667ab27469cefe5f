package replacer

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/router"
)

const (
	// longestPause is between orders to a group that stays sold out, unless the delay itself is longer.
	longestPause = time.Hour
	// longestPauseAfterWaste is between tries that each cost a machine, and move nothing for good.
	longestPauseAfterWaste = 24 * time.Hour
	// checkEvery spares the API server a Node whose pods never fit.
	checkEvery = time.Minute
)

type overflowState struct {
	// paces and held are by preferred group. held says why nothing moves back to it.
	paces map[string]ledger.Overflow
	held  map[string]string
	// candidates holds a replacement that has not begun for each Node of a fallback.
	candidates map[candidateKey]*replacement
}

type candidateKey struct{ preferred, uid string }

func (r *Replacer) holdOverflow(why string) {
	r.held = map[string]string{}
	for _, rule := range r.Overflow.Rules {
		r.held[rule.Preferred] = why
	}
}

// movable returns the Nodes of fallbacks that may move back now, if their pods allow.
func (r *Replacer) movable(a *answer) (able []*replacement) {
	now, known := r.Runner.Now(), r.candidates
	r.held, r.candidates = map[string]string{}, map[candidateKey]*replacement{}
	for _, rule := range r.Overflow.Rules {
		r.watchFallbacks(rule)
		held := r.whyHeld(rule)
		r.held[rule.Preferred] = held
		for _, n := range r.nodesOfFallbacks(rule) {
			key := candidateKey{rule.Preferred, n.Object.UID}
			x := known[key]
			if x == nil {
				x = &replacement{Replacement: ledger.Replacement{Overflow: true, Node: n.Name, UID: n.Object.UID, To: rule.Preferred, Step: ledger.Waiting}}
			}
			x.Group, r.candidates[key] = n.Instance.Group.ID, x
			why := r.whyRemain(n)
			x.say("%s", cmp.Or(why, x.refused))
			if held == "" && why == "" && (a.allows(x) || now.Sub(x.calledAt) >= min(checkEvery, r.Overflow.Delay)) {
				able = append(able, x)
			}
		}
	}
	return able
}

func (r *Replacer) fallbacks(rule Rule) (groups []*inventory.Group) {
	for _, id := range rule.Fallbacks {
		if g := r.Inventory.Group(id); g != nil {
			groups = append(groups, g)
		}
	}
	return groups
}

// nodesOfFallbacks has the last fallback's first, as the one that the operator likes least.
func (r *Replacer) nodesOfFallbacks(rule Rule) (nodes []*router.Node) {
	for _, g := range slices.Backward(r.fallbacks(rule)) {
		for _, in := range g.Instances {
			for _, n := range r.Router.NodesOf(in) {
				if n.Object != nil && !in.ShownDeleting() && g.Target() > g.Entry.MinSize && !r.queued(n) {
					nodes = append(nodes, n)
				}
			}
		}
	}
	return nodes
}

func (r *Replacer) sizeOfFallbacks(rule Rule) (size int) {
	for _, g := range r.fallbacks(rule) {
		size += g.Target()
	}
	return size
}

// whyHeld says why no Node may move back to the rule's preferred group now, or nothing.
func (r *Replacer) whyHeld(rule Rule) string {
	to, pace := r.Inventory.Group(rule.Preferred), r.paces[rule.Preferred]
	if to == nil {
		return "it is not listed"
	}
	switch refusal := r.Scaler.MayGrow(to, 1); {
	case refusal != nil:
		return "it cannot grow: " + refusal.Cause
	case r.Runner.Now().Before(pace.NotBefore):
		return fmt.Sprintf("the next try is at %s, because %s", pace.NotBefore.UTC().Format(time.RFC3339), pace.Cause)
	case to.Template == nil && to.Copied.Template == nil:
		return "it has no template, so Motley cannot tell which pods would fit"
	case to.Growing() || slices.ContainsFunc(r.fallbacks(rule), (*inventory.Group).Growing):
		return "it or a fallback is growing"
	}
	return ""
}

// whyRemain says why this Node may not move now, or nothing.
func (r *Replacer) whyRemain(n *router.Node) string {
	switch due := n.Born.Add(r.Overflow.Delay); {
	case r.Runner.Now().Before(due):
		return "it is new, and stays until " + due.UTC().Format(time.RFC3339)
	case !n.Object.Ready:
		return "it is not Ready"
	}
	return r.whyStay(n, guard.Drain{})
}

func (r *Replacer) ruleFor(preferred string) Rule {
	if i := slices.IndexFunc(r.Overflow.Rules, func(rule Rule) bool { return rule.Preferred == preferred }); i >= 0 {
		return r.Overflow.Rules[i]
	}
	return Rule{}
}

// stillWanted is false for a move that began under a rule which the operator has since taken away.
func (r *Replacer) stillWanted(x *replacement) bool {
	return !x.Overflow || slices.Contains(r.ruleFor(x.To).Fallbacks, x.Group)
}

func (r *Replacer) startOverflow(x *replacement) {
	x.Request, x.AskedAt = "overflow-"+rand.Text()[:8], r.Runner.Now()
	r.list = append(slices.DeleteFunc(r.list, func(old *replacement) bool { return old.Overflow && old.To == x.To }), x)
	// If this move fails, the other Nodes are tried before this one is again.
	r.candidates[candidateKey{x.To, x.UID}] = &replacement{
		Replacement: ledger.Replacement{Overflow: true, Node: x.Node, UID: x.UID, Group: x.Group, To: x.To, Step: ledger.Waiting}, calledAt: x.AskedAt,
	}
	pace := r.paces[x.To]
	pace.Left, pace.MovedAt = r.sizeOfFallbacks(r.ruleFor(x.To))-1, time.Time{}
	r.setPace(x.To, pace)
}

// paceOverflow is for a move that has ended.
func (r *Replacer) paceOverflow(x *replacement) {
	if x.Step != ledger.Replaced {
		r.backOff(x.To, x.Detail, x.Step == ledger.Failed && x.Orders > 0 && !x.unfilled)
		return
	}
	pace := r.paces[x.To]
	pace.MovedAt = x.Since
	r.setPace(x.To, pace)
}

// watchFallbacks takes a move for failed if CA buys in a fallback again. The pods did not fit after all, and would otherwise go to and fro.
func (r *Replacer) watchFallbacks(rule Rule) {
	switch pace := r.paces[rule.Preferred]; {
	case pace.MovedAt.IsZero():
	case r.sizeOfFallbacks(rule) > pace.Left:
		r.backOff(rule.Preferred, "a fallback grew again after the last move", true)
	case r.Runner.Now().Sub(pace.MovedAt) > r.Overflow.Delay:
		delete(r.paces, rule.Preferred)
	}
}

func (r *Replacer) backOff(preferred, cause string, wasted bool) {
	last, delay := r.paces[preferred], r.Overflow.Delay
	pace := ledger.Overflow{Failures: max(last.Failures, 0) + 1, Wasted: max(last.Wasted, 0), Cause: cause}
	pause := backend.Doubled(delay, pace.Failures, max(longestPause, delay))
	if wasted {
		pace.Wasted++
		pause = max(pause, backend.Doubled(delay, pace.Wasted, longestPauseAfterWaste))
	}
	pace.NotBefore = r.Runner.Now().Add(pause)
	r.setPace(preferred, pace)
}

func (r *Replacer) setPace(preferred string, pace ledger.Overflow) {
	if r.paces == nil {
		r.paces = map[string]ledger.Overflow{}
	}
	r.paces[preferred] = pace
}
