package provider

import (
	"context"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	// claimBudget is how long one CA loop waits for claims in all.
	claimBudget = 2 * time.Second

	firstQuarantine   = 10 * time.Second
	longestQuarantine = 10 * time.Minute
)

// answer is what one revision said about a node as it now looks.
type answer struct {
	rev     *revision
	claim   abi.Claim
	failure *abi.Error
	retryAt time.Time
}

func (n *node) answerOf(rev *revision) *answer {
	for i := range n.answers {
		if n.answers[i].rev == rev {
			return &n.answers[i]
		}
	}
	return nil
}

func (n *node) remember(a answer) {
	n.answers = append(slices.DeleteFunc(n.answers, func(old answer) bool { return old.rev == a.rev }), a)
}

// claimWithinBudget runs on real time, whatever the provider's clock, because CA's deadline does.
func (p *Provider) claimWithinBudget(ctx context.Context, n *node) {
	if p.claimBudget <= 0 {
		return
	}
	started := time.Now()
	ctx, cancel := context.WithTimeout(ctx, p.claimBudget)
	defer cancel()
	p.claimFully(ctx, n)
	p.claimBudget -= time.Since(started)
}

// claimFully asks plugins about n until it is routed or ctx ends. It releases the lock while it waits.
func (p *Provider) claimFully(ctx context.Context, n *node) {
	for n.route.outcome == waiting && p.knows(n) && ctx.Err() == nil && p.ctx.Err() == nil {
		p.await(ctx, p.ask(n))
	}
}

func (p *Provider) knows(n *node) bool { return p.nodes[nodeKey{n.Name, n.ProviderID}] == n }

// await releases the lock until done is closed or either context ends.
func (p *Provider) await(ctx context.Context, done <-chan struct{}) {
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-done:
	case <-ctx.Done():
	case <-p.ctx.Done():
	}
}

// ask puts n to the plugin that its route stopped at, unless a claim is under way already.
func (p *Provider) ask(n *node) <-chan struct{} {
	if n.asking != nil {
		return n.asking
	}
	done := make(chan struct{})
	n.asking = done
	rev, asked, version := n.route.member.rev, n.Node, n.version
	var claim abi.Claim
	var err error
	p.background(rev, func() { claim, err = rev.Plugin.Claim(p.ctx, asked) }, func() {
		n.asking = nil
		close(done)
		if !p.knows(n) || n.version != version || !p.serving(rev) {
			return
		}
		a := answer{rev: rev, claim: claim}
		if err != nil {
			n.claimFailures++
			a.failure, a.retryAt = abi.ErrorFrom(err), p.clock.Now().Add(doubled(firstQuarantine, n.claimFailures, longestQuarantine))
		}
		n.remember(a)
		if p.reroute(n); n.route.outcome == claimed || n.route.outcome == unclaimed {
			n.claimFailures = 0
		}
	})
	return done
}

// catchUp asks m, off CA's path, about the nodes that the budget left waiting and
// those whose quarantine is up. So a plugin that uses up every loop's budget delays no other.
func (p *Provider) catchUp(m *member, now time.Time) {
	if m.catchingUp || p.ctx.Err() != nil {
		return
	}
	var fresh, retries []*node
	for _, n := range p.nodes {
		switch {
		case n.route.member != m:
		case n.route.outcome == waiting:
			fresh = append(fresh, n)
		case n.route.outcome == quarantined && !n.ignored && !now.Before(n.answerOf(m.rev).retryAt):
			retries = append(retries, n)
		}
	}
	if len(fresh)+len(retries) == 0 {
		return
	}
	m.catchingUp = true
	p.work.Go(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, n := range slices.Concat(fresh, retries) {
			if p.knows(n) && n.route.member == m && n.route.outcome != claimed {
				p.await(p.ctx, p.ask(n))
			}
		}
		m.catchingUp = false
	})
}
