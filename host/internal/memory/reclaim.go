package memory

import (
	"maps"
	"slices"
)

// OnReclaim has giveBack called whenever memory is short, until the account is closed.
// It should free what the account holds past its reservation and can do without.
func (a *Account) OnReclaim(giveBack func()) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if a.budget.reclaimers == nil {
		a.budget.reclaimers = map[*Account]func(){}
	}
	a.budget.reclaimers[a] = giveBack
}

// Reclaim has every account give back what it can do without. The caller must hold no lock that one of them needs for that.
func (b *Budget) Reclaim() {
	b.mu.Lock()
	reclaimers := slices.Collect(maps.Values(b.reclaimers))
	b.mu.Unlock()
	for _, giveBack := range reclaimers {
		giveBack()
	}
}

// Reclaim is that of the account's budget.
func (a *Account) Reclaim() { a.budget.Reclaim() }
