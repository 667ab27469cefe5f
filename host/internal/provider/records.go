package provider

import (
	"errors"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
)

func (p *Provider) snapshotLocked() ledger.State {
	state := ledger.State{
		Groups:  p.inventory.Records(p.clock.Now()),
		Plugins: p.verdicts.Records(p.hasRevisionLocked),
		History: p.journal.History(),
		Pauses:  p.journal.Pauses(),

		Replacements: p.replacer.Record(),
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
	p.verdictsRead.Store(true)
	p.router.RestoreFirstSights(state.Nodes)
	p.journal.Restore(state.History, state.Pauses)
	p.scaler.RestoreDrains(state.Abandoned, state.Outlived)
	p.replacer.Restore(state.Replacements)
	p.settleLocked()
}

// readVerdicts reads only what trials need, unless that is done. The rest is read at a takeover, which also reports a ledger that is of no use.
// It reports false while the ledger is out of reach.
func (p *Provider) readVerdicts() bool {
	if p.verdictsRead.Load() || p.ledger.Store == nil {
		return true
	}
	// Each try can take seconds, and every plugin asks.
	const retryEvery = 5 * time.Second
	if failedAt := p.verdictsFailedAt.Load(); failedAt != nil && p.clock.Now().Sub(*failedAt) < retryEvery {
		return false
	}
	state, err := ledger.Read(p.ctx, p.ledger.Store)
	if errors.Is(err, ledger.ErrAway) {
		p.verdictsFailedAt.Store(new(p.clock.Now()))
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.verdictsRead.Swap(true) {
		p.verdicts.Restore(state.Plugins)
	}
	return true
}
