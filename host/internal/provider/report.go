package provider

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

// Report describes groups, nodes and what is wrong with them.
func (p *Provider) Report() diagnose.Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.explainer.Report(p.clock.Now())
	r.Ready, r.Active, r.LastRefresh = p.ready, p.charge != nil, p.refreshedAt
	for _, name := range slices.Sorted(maps.Keys(p.objections)) {
		r.Objections = append(r.Objections, diagnose.Objection{Plugin: name, Fingerprint: p.objections[name]})
	}
	for _, plugin := range p.inventory.Plugins {
		if !plugin.Removed && p.verdicts.Inherited(plugin.Rev) != "" {
			r.Objections = append(r.Objections, diagnose.Objection{Plugin: plugin.Name, Fingerprint: plugin.Rev.Fingerprint, Serving: true})
		}
	}
	return r
}

// History returns the last changes, oldest first. A standby has only what it knew when it was last in charge.
func (p *Provider) History() []ledger.Change {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]ledger.Change{}, p.journal.History()...)
}

// Routes explains the nodes that CA asks about, by name.
func (p *Provider) Routes() []diagnose.Route {
	routes := []diagnose.Route{}
	p.mu.Lock()
	for n := range p.router.All() {
		routes = append(routes, p.explainer.Explain(n))
	}
	p.mu.Unlock()
	slices.SortFunc(routes, func(a, b diagnose.Route) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ProviderID, b.ProviderID))
	})
	return routes
}

// Explain routes these nodes, however long their claims take, and explains them in the same order.
func (p *Provider) Explain(ctx context.Context, asked []abi.Node) []diagnose.Route {
	nodes := make([]*router.Node, len(asked))
	for i := range asked {
		p.mu.Lock()
		nodes[i] = p.router.Observe(asked[i])
		p.mu.Unlock()
		p.claim(ctx, nodes[i])
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	routes := make([]diagnose.Route, len(nodes))
	for i, n := range nodes {
		routes[i] = p.explainer.Explain(n)
	}
	return routes
}
