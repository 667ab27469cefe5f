package provider

import (
	"slices"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
)

func (p *Provider) snapshotLocked() ledger.State {
	state := ledger.State{
		Groups:  p.inventory.Records(p.clock.Now()),
		Plugins: p.verdicts.Records(p.hasRevisionLocked),
		History: p.journal.History(),
	}
	state.Abandoned, state.Outlived = p.scaler.Drains()
	if slices.ContainsFunc(state.Groups, holdsEvidence) {
		state.Nodes = p.router.FirstSights()
	}
	return state
}

func holdsEvidence(g ledger.Group) bool {
	return len(g.Orders)+g.Owed+g.Unfilled > 0 || slices.ContainsFunc(g.Machines, func(m ledger.Machine) bool { return m.Evidence != guard.NoEvidence })
}

func (p *Provider) restoreLocked(state ledger.State) {
	p.inventory.Restore(state.Groups, p.clock.Now())
	p.verdicts.Restore(state.Plugins)
	p.router.RestoreFirstSights(state.Nodes)
	p.journal.Restore(state.History)
	p.scaler.RestoreDrains(state.Abandoned, state.Outlived)
	p.settleLocked()
}

// loadVerdicts reads only what trials need. The rest is read at a takeover, which also reports a ledger that cannot be read.
func (p *Provider) loadVerdicts() {
	if p.ledger.Store == nil {
		return
	}
	if state, err := ledger.Read(p.ctx, p.ledger.Store); err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.verdicts.Restore(state.Plugins)
	}
}
