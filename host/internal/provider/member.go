package provider

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// member is a plugin by name: what outlives its revisions.
type member struct {
	name    string
	rev     *revision
	removed bool // it stays only until its groups are withdrawn

	groups    []*group
	instances map[string]*instance // by ID
	fixed     map[string]abi.Fixed // by ID
	unlisted  *abi.Problem
	warnings  []abi.Problem

	listing      bool     // one is under way
	arrived      *fetched // the newest good listing, until it is published
	listBegan    moment   // of the published listing
	listedAt     time.Time
	listTriedAt  time.Time
	listRetryAt  time.Time
	listFailure  *abi.Error
	listFailures int
	outdated     bool // since a takeover from another replica

	changedAt   moment
	changedTime time.Time
	running     int // changes under way
	wakeAt      time.Time
	catchingUp  bool
}

func (m *member) listed() bool { return m.listBegan != 0 }

func (p *Provider) member(name string) *member {
	for _, m := range p.members {
		if m.name == name {
			return m
		}
	}
	return nil
}

// Remove withdraws a plugin at the next Refresh. Its machines are kept.
func (p *Provider) Remove(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage(name, nil)
}

func (p *Provider) stage(name string, t *trial) {
	if earlier := p.staged[name]; earlier != nil {
		p.retire(earlier.rev)
	}
	p.staged[name] = t
	p.publishIfIdle()
}

func (p *Provider) retire(rev *revision) {
	p.work.Go(func() {
		rev.calls.Wait()
		rev.Plugin.Close()
	})
}

func (p *Provider) swapRevisions() {
	if len(p.staged) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(p.staged)) {
		m := p.member(name)
		if m != nil && !m.removed {
			p.retire(m.rev)
		}
		if t := p.staged[name]; t != nil {
			p.swapIn(m, t)
		} else if m != nil {
			m.removed, m.arrived = true, nil
			for _, g := range m.groups {
				g.leaving = "plugin " + name + " was removed"
			}
		}
	}
	clear(p.staged)
	slices.SortFunc(p.members, func(a, b *member) int {
		if a.removed != b.removed {
			if a.removed {
				return 1
			}
			return -1
		}
		return cmp.Or(cmp.Compare(a.rev.Order, b.rev.Order), cmp.Compare(a.name, b.name))
	})
	for _, n := range p.nodes {
		n.answers = slices.DeleteFunc(n.answers, func(a answer) bool { return !p.serving(a.rev) })
	}
}

func (p *Provider) serving(rev *revision) bool {
	m := p.member(rev.Name)
	return m != nil && !m.removed && m.rev == rev
}

func (p *Provider) swapIn(m *member, t *trial) {
	if m == nil {
		m = &member{name: t.rev.Name, rev: t.rev, instances: map[string]*instance{}}
		p.members = append(p.members, m)
	}
	renamed := m.rev.GroupPrefix != t.rev.GroupPrefix
	m.rev, m.removed = t.rev, false
	if renamed {
		p.releaseIDs(m)
		p.assignIDs(m)
	}
	m.listTriedAt = t.listing.at
	p.listingEnded(m, t.listing)
	// Without these answers, the plugin's nodes would be pinned until each had had its turn.
	for _, claimed := range t.claims {
		if n := claimed.node; n.version == claimed.version {
			n.remember(answer{rev: t.rev, claim: claimed.claim})
		}
	}
}
