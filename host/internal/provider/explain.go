package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

// Routes explains the nodes that CA asks about, by name.
func (p *Provider) Routes() []Route {
	p.mu.Lock()
	routes := make([]Route, 0, len(p.nodes))
	for _, n := range p.nodes {
		routes = append(routes, p.explain(n))
	}
	p.mu.Unlock()
	slices.SortFunc(routes, func(a, b Route) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ProviderID, b.ProviderID))
	})
	return routes
}

// Explain routes these nodes, however long their claims take, and explains them in the same order.
func (p *Provider) Explain(ctx context.Context, asked []abi.Node) []Route {
	p.mu.Lock()
	defer p.mu.Unlock()
	nodes := make([]*node, len(asked))
	for i := range asked {
		nodes[i] = p.observe(asked[i])
		p.claimFully(ctx, nodes[i])
	}
	routes := make([]Route, len(nodes))
	for i, n := range nodes {
		routes[i] = p.explain(n)
	}
	return routes
}

func (n *node) state() State {
	switch {
	case n.ignored:
		return Unmanaged
	case n.route.outcome == quarantined:
		return Quarantined
	case n.instance != nil && !n.route.pinned && (n.route.outcome == claimed || n.route.outcome == waiting):
		return Managed
	case n.route.outcome == claimed:
		return Fixed
	default:
		return Unmanaged
	}
}

func (p *Provider) explain(n *node) Route {
	r := Route{Name: n.Name, ProviderID: n.ProviderID, State: n.state(), Reason: n.route.reason}
	add := func(more string) {
		if r.Reason != "" && more != "" {
			r.Reason += "; "
		}
		r.Reason += more
	}
	switch m, outcome := n.route.member, n.route.outcome; {
	case n.ignored:
		r.Reason = "marked " + ignoreKey + "=true"
	case outcome == unclaimed:
		add("no plugin claims it")
		if n.ProviderID == "" {
			add("it has no provider ID")
		}
	case outcome == waiting:
		add("plugin " + m.name + " has not been asked yet")
	case outcome == quarantined:
		r.Plugin = m.name
	default:
		r.Plugin = m.name
		if n.instance == nil {
			fixed, _ := p.fixedEntry(n)
			add(fixed.Note)
			add(m.whyNoGroup())
		} else if n.tie == byClaim {
			r.Plugin = n.instance.group.member.name
		}
	}
	if n.instance != nil {
		r.Group = n.instance.group.id
		if why := p.whyPinned(n); why != "" {
			add(fmt.Sprintf("pinned in group %s: %s", r.Group, why))
		} else {
			add("listed in group " + r.Group)
		}
	}
	return r
}

func (m *member) whyNoGroup() string {
	switch {
	case !m.listed():
		return "its plugin has not managed to list yet"
	case len(m.groups) == 0:
		return "its plugin has no groups"
	default:
		return "no group lists it"
	}
}

// fixedEntry finds what the claiming plugin, or one with the same module, lists about a node in no group.
func (p *Provider) fixedEntry(n *node) (abi.Fixed, bool) {
	for _, m := range p.members {
		if fixed, ok := m.fixed[n.route.instance]; ok && m.rev.Family == n.route.member.rev.Family {
			return fixed, true
		}
	}
	return abi.Fixed{}, false
}
