package provider

import (
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

const (
	busyListEvery = 2 * time.Second
	idleListEvery = 10 * time.Minute
	idleTick      = time.Minute
	// staleAfter freezes a group whose last good listing is older.
	staleAfter = 5 * time.Minute
	// takeoverSlack is CA's lease: a first loop that comes sooner after a listing follows no other leader's work.
	takeoverSlack = 15 * time.Second
)

// fetched is a checked listing, or the error in its place.
type fetched struct {
	began moment
	at    time.Time
	err   *abi.Error
	backend.Checked
}

// fetch runs without the lock.
func (p *Provider) fetch(ctx context.Context, rev *revision, began moment) *fetched {
	f := &fetched{began: began, at: p.clock.Now()}
	if !rev.Has(abi.ExportGroups) {
		return f
	}
	listing, err := rev.Plugin.Groups(ctx)
	if err == nil {
		f.Checked, err = backend.Check(listing)
	}
	if err != nil {
		f.err = abi.ErrorFrom(err)
	}
	return f
}

func (p *Provider) listIfDue(m *member, now time.Time) {
	if m.listFailure != nil {
		if !now.Before(m.listRetryAt) {
			p.list(m, now)
		}
		return
	}
	every := m.rev.ListEvery
	if m.busy() {
		// A machine that takes ten minutes to boot must not cost a listing every two seconds.
		every = min(every, max(busyListEvery, now.Sub(m.changedTime)/4))
	}
	if now.Sub(m.listTriedAt) >= every {
		p.list(m, now)
	}
}

// busy reports whether the cloud is expected to change.
func (m *member) busy() bool {
	return m.changedAt > m.listBegan || slices.ContainsFunc(m.groups, func(g *group) bool {
		return g.writtenOff > 0 ||
			slices.ContainsFunc(g.placeholders, func(ph *placeholder) bool { return ph.failure == nil }) ||
			slices.ContainsFunc(g.instances, func(in *instance) bool { return in.fresh || in.Unfinished || in.deletion != nil })
	})
}

func (p *Provider) list(m *member, now time.Time) {
	if m.listing || m.removed {
		return
	}
	m.listing, m.listTriedAt = true, now
	rev, began := m.rev, p.nextMoment()
	var result *fetched
	p.background(rev, func() { result = p.fetch(p.ctx, rev, began) }, func() {
		m.listing = false
		if p.serving(rev) {
			p.listingEnded(m, result)
			p.askAfterMissing(m, result)
			p.publishIfIdle()
		}
	})
}

func (p *Provider) listingEnded(m *member, f *fetched) {
	m.listFailure = f.err
	if f.err == nil {
		m.listFailures, m.arrived = 0, f
		return
	}
	m.listFailures++
	longest := m.rev.ListEvery
	if f.err.Kind == abi.Transient || f.err.Kind == Crashed {
		longest = min(longest, longestBackoff)
	}
	m.listRetryAt = p.clock.Now().Add(backoff(m.listFailures+1, longest, f.err))
}

// askAfterMissing has finish say why a new machine is not in a listing. It does
// not wait for that listing to be published, which would cost CA another loop.
func (p *Provider) askAfterMissing(m *member, f *fetched) {
	asked := false
	for _, e := range f.Entries {
		g := m.group(e.Name)
		if g == nil {
			continue
		}
		for _, in := range g.instances {
			if in.fresh && !in.joined && in.changedAt < f.began && !slices.ContainsFunc(e.Instances, func(listed abi.Instance) bool { return listed.ID == in.ID }) {
				in.Unfinished, asked = true, true
			}
		}
	}
	if asked {
		p.drive(m)
	}
}

// listWhileIdle keeps a standby's inventory near enough to show in status and to take over from.
func (p *Provider) listWhileIdle() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.clock.After(idleTick):
		}
		p.mu.Lock()
		if now := p.clock.Now(); p.idle(now) {
			p.publish(now)
			for _, m := range p.members {
				if now.Sub(m.listTriedAt) >= idleListEvery {
					p.list(m, now)
				}
			}
		}
		p.mu.Unlock()
	}
}
