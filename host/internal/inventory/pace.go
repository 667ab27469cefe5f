package inventory

import "time"

const (
	// A listing may spend this much of the coming time's requests. An idle plugin stops at half, and so keeps the rest for a scale-up.
	busyCredit = 20 * time.Minute
	idleCredit = busyCredit / 2
	// longestPacedWait keeps the pace from freezing groups as stale.
	longestPacedWait = staleAfter - time.Minute
)

// spendRequests counts a listing's requests against the manifest's listRequestsPerHour.
func (p *PluginState) spendRequests(requests int, now time.Time) {
	if p.Rev.ListRequestsPerHour == 0 {
		return
	}
	cost := time.Hour / time.Duration(p.Rev.ListRequestsPerHour) * time.Duration(requests)
	// A rate too low even for the longest wait must not run up a debt without end.
	debt := min(max(p.requestsSpentUntil.Sub(now), 0)+cost, busyCredit+standbyListEvery)
	p.requestsSpentUntil = now.Add(debt)
}

// heldByPace reports whether a listing that is due must wait for its requests. A takeover's never does.
func (p *PluginState) heldByPace(now time.Time, inCharge bool) bool {
	switch debt := p.requestsSpentUntil.Sub(now); {
	case debt <= idleCredit || p.Rev.ListRequestsPerHour == 0:
		return false
	case !inCharge:
		return true
	case p.Outdated() || now.Sub(p.listTriedAt) >= longestPacedWait:
		return false
	default:
		return debt > busyCredit || (p.ListFailure == nil && !p.expectsChange())
	}
}
