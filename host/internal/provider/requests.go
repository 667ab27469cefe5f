package provider

import (
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/requests"
)

// Grant carries out an operator's request if it applies now, and reports whether it did.
// One that has been carried out no longer applies, so a request may be given again and again.
func (p *Provider) Grant(r requests.Request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	switch r.Action {
	case requests.Accept:
		return p.acceptLocked(r.Plugin, r.Fingerprint)
	case requests.Replace:
		return p.replacer.Take(r)
	case requests.CancelReplace:
		return p.replacer.Cancel(r)
	}
	g := p.inventory.Group(r.Group)
	if g == nil {
		return false
	}
	switch in := g.Plugin.Instance(r.Machine); {
	case r.Action == requests.Thaw && g.Surprise != "" && g.SurprisedAt.Equal(r.Since):
		p.log.Info("an operator thawed a group", "group", g.ID)
		p.journal.Changed(journal.Thawed, g.ID, "", "an operator vouched for its listing")
		g.Thaw(now)
		p.settleLocked()
	case r.Action == requests.Release && p.charge != nil && in != nil && p.explainer.Releasable(in, now) && diagnose.HeldSince(in).Equal(r.Since):
		p.scaler.Release(in)
	default:
		return false
	}
	return true
}

func (p *Provider) acceptLocked(plugin, fingerprint string) bool {
	if !p.verdicts.Accept(plugin, fingerprint) {
		return false
	}
	p.log.Info("an operator accepted a revision", "plugin", plugin)
	delete(p.objections, plugin)
	p.settleLocked()
	return true
}
