package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

// trial is a revision that passed, with the answers that it gave.
type trial struct {
	rev     *revision
	listing *fetched
	claims  []trialClaim
}

type trialClaim struct {
	node     *node
	version  int
	asked    abi.Node
	instance string // as the running revision calls it
	claim    abi.Claim
}

// Install tries r beside the running revision of the same name, and stages it
// for the next Refresh. On success the provider owns r.Plugin.
func (p *Provider) Install(ctx context.Context, r Revision) error {
	t := &trial{rev: &revision{Revision: r}}
	p.mu.Lock()
	began := p.nextMoment()
	incumbent := p.hasRevision(r.Name)
	t.claims = p.ownedNodes(r.Name)
	p.mu.Unlock()

	t.listing = p.fetch(ctx, t.rev, began)
	// With nothing to fall back on, a plugin whose cloud is down is still needed for its claims.
	if err := t.listing.err; err != nil && (incumbent || err.Kind == Crashed) {
		return fmt.Errorf("listing its groups failed: %w; %w", err, ErrTryAgain)
	}
	if err := t.askAboutNodes(ctx); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(ctx.Err(), p.ctx.Err()); err != nil {
		return err
	}
	if m := p.member(r.Name); m != nil && incumbent {
		if err := m.checkSpelling(t.listing); err != nil {
			return fmt.Errorf("%w; %w", err, ErrTryAgain)
		}
	}
	p.stage(r.Name, t)
	return nil
}

func (p *Provider) hasRevision(name string) bool {
	if t, staged := p.staged[name]; staged {
		return t != nil
	}
	m := p.member(name)
	return m != nil && !m.removed
}

func (p *Provider) ownedNodes(plugin string) []trialClaim {
	var owned []trialClaim
	for _, n := range p.nodes {
		if n.route.outcome == claimed && !n.ignored && n.route.member.name == plugin {
			owned = append(owned, trialClaim{node: n, version: n.version, asked: n.Node, instance: n.route.instance})
		}
	}
	return owned
}

func (t *trial) askAboutNodes(ctx context.Context) error {
	t.claims = slices.DeleteFunc(t.claims, func(c trialClaim) bool { return !AskedAbout(t.rev.Prefixes, c.asked.ProviderID) })
	for i := range t.claims {
		c := &t.claims[i]
		var err error
		// One timeout on a busy host must not reject a good revision for good.
		for range unclassifiedTries {
			if c.claim, err = t.rev.Plugin.Claim(ctx, c.asked); err == nil {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("it failed on node %q (%q), which the running revision owns: %w", c.asked.Name, c.asked.ProviderID, err)
		}
		if id := cmp.Or(c.claim.Instance, c.asked.ProviderID); c.claim.Claimed && id != c.instance {
			return respelled(c.instance, id)
		}
	}
	return nil
}

// checkSpelling looks for machines that next knows under other IDs: by their
// names, or by a group that has machines before and after but none in common.
func (m *member) checkSpelling(next *fetched) error {
	for _, e := range next.Entries {
		g := m.group(e.Name)
		if g == nil {
			continue
		}
		listed := map[string]bool{}
		var added []abi.Instance
		for _, in := range e.Instances {
			listed[in.ID] = true
			if m.instances[in.ID] == nil {
				added = append(added, in)
			}
		}
		missing := map[string]string{} // ID by name
		for _, in := range g.instances {
			if !listed[in.ID] && !in.deleting() && in.changedAt < next.began {
				missing[in.Name] = in.ID
			}
		}
		for _, in := range added {
			if old, ok := missing[in.Name]; ok && in.Name != "" {
				return respelled(old, in.ID)
			}
		}
		if len(added) > 0 && len(added) == len(e.Instances) {
			for _, in := range g.instances {
				if missing[in.Name] == in.ID {
					return respelled(in.ID, added[0].ID)
				}
			}
		}
	}
	return nil
}

func respelled(old, now string) error {
	return fmt.Errorf("it respells instance IDs (%q became %q), and Cluster Autoscaler would delete those machines as unregistered", old, now)
}
