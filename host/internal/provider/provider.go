// Package provider routes nodes to plugins, keeps their inventory, and scales their groups.
//
// Its methods are shaped like Cluster Autoscaler's (CA's) CloudProvider and
// NodeGroup. Everything that CA reads is in memory behind one mutex, which is
// never held across a call into a plugin. Listings and new revisions wait
// beside that state until Refresh, so one CA loop sees one inventory.
package provider

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// idleAfter is how long without a Refresh makes a replica a standby.
const idleAfter = 5 * time.Minute

// ErrNotReady is returned by Refresh and by changes until the first listings are in.
var ErrNotReady = errors.New("motley is starting: its plugins have not listed their groups yet")

// Clock is the provider's time.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// Provider is the cloud provider that CA talks to.
type Provider struct {
	clock Clock
	log   *slog.Logger
	ctx   context.Context // ends background work
	stop  context.CancelFunc
	work  sync.WaitGroup

	mu          sync.Mutex
	ready       bool
	readyAt     time.Time
	loop        int // the number of Refresh calls
	refreshedAt time.Time
	sequence    moment
	calls       int // into plugins, under way

	members   []*member         // in asking order
	staged    map[string]*trial // by plugin name; nil removes it
	groups    map[string]*group // by ID
	withdrawn map[string]withdrawal
	departed  map[string]departure // by provider ID

	nodes        map[nodeKey]*node
	nodeNames    map[string]int
	byProviderID map[string]*instance
	byName       map[string]*instance
	claimBudget  time.Duration

	logged map[problemKey]Problem
}

// moment orders listings against changes. A clock cannot: two events may share an instant.
type moment uint64

func (p *Provider) nextMoment() moment {
	p.sequence++
	return p.sequence
}

// New returns a provider without plugins. Close it when done.
func New(clock Clock, log *slog.Logger) *Provider {
	ctx, stop := context.WithCancel(context.Background())
	p := &Provider{
		clock: clock, log: log, ctx: ctx, stop: stop,
		staged:       map[string]*trial{},
		groups:       map[string]*group{},
		withdrawn:    map[string]withdrawal{},
		departed:     map[string]departure{},
		nodes:        map[nodeKey]*node{},
		nodeNames:    map[string]int{},
		byProviderID: map[string]*instance{},
		byName:       map[string]*instance{},
		claimBudget:  claimBudget,
	}
	p.work.Go(p.listWhileIdle)
	return p
}

// MarkReady ends start-up: Refresh and changes are accepted from now on.
func (p *Provider) MarkReady() {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A contested ID goes by the plugins' order, not by which listed first, so that it is the same after every start.
	for _, m := range p.members {
		p.releaseIDs(m)
	}
	for _, m := range p.members {
		p.assignIDs(m)
	}
	p.ready, p.readyAt = true, p.clock.Now()
	p.publish(p.readyAt)
}

// Ready reports whether start-up has ended.
func (p *Provider) Ready() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready
}

// Refresh begins a CA loop. It publishes what arrived since the last one and starts the work that is due.
func (p *Provider) Refresh() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ready {
		return ErrNotReady
	}
	now := p.clock.Now()
	// Another replica may have been scaling since this one last listed.
	wasIdle := p.idle(now)
	if wasIdle {
		for _, m := range p.members {
			m.outdated = m.listed() && min(now.Sub(m.listedAt), now.Sub(p.readyAt)) > takeoverSlack
		}
	}
	p.loop++
	p.refreshedAt = now
	p.claimBudget = claimBudget
	p.forgetNodes(now)
	p.publish(now)
	for _, m := range p.members {
		if wasIdle {
			p.list(m, now)
		}
		p.listIfDue(m, now)
		p.catchUp(m, now)
		p.drive(m)
	}
	return nil
}

func (p *Provider) idle(now time.Time) bool {
	return p.loop == 0 || now.Sub(p.refreshedAt) > idleAfter
}

// publish makes staged revisions and finished listings visible.
func (p *Provider) publish(now time.Time) {
	p.swapRevisions()
	// Groups that go free their IDs for those that come.
	p.withdrawGroups(now)
	for _, m := range p.members {
		p.applyListing(m, now)
	}
	p.expire(now)
	p.withdrawGroups(now)
	for _, g := range p.groups {
		g.frozen = p.whyFrozen(g, now)
	}
	p.reindex()
	if p.ready {
		p.logProblems()
	}
}

// publishIfIdle keeps a standby current: it has no loop that a change could disturb.
func (p *Provider) publishIfIdle() {
	if now := p.clock.Now(); p.idle(now) {
		p.publish(now)
	}
}

// background runs call without the lock, and then done with it.
func (p *Provider) background(rev *revision, call, done func()) {
	if p.ctx.Err() != nil {
		return
	}
	rev.calls.Add(1)
	p.calls++
	p.work.Go(func() {
		call()
		rev.calls.Done()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.calls--; p.ctx.Err() == nil {
			done()
		}
	})
}

// Close stops background work and closes every plugin. What a call in flight
// did to the cloud is found by the next listing, wherever that runs.
func (p *Provider) Close() {
	p.mu.Lock()
	for _, m := range p.members {
		if !m.removed {
			p.retire(m.rev)
		}
	}
	for _, t := range p.staged {
		if t != nil {
			p.retire(t.rev)
		}
	}
	p.stop()
	p.mu.Unlock()
	p.work.Wait()
}
