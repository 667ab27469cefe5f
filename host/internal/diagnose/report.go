package diagnose

import (
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/replacer"
)

// GroupStatus describes a group for people. Its sizes are those that the plugin lists.
type GroupStatus struct {
	ID           string `json:"id"`
	Plugin       string `json:"plugin"`
	MinSize      int    `json:"minSize"`
	MaxSize      int    `json:"maxSize"`
	Target       int    `json:"target"`
	Placeholders int    `json:"placeholders"`
	// Frozen and CannotGrow hold the reason.
	Frozen     string `json:"frozen,omitempty"`
	CannotGrow string `json:"cannotGrow,omitempty"`
	// PausedUp and PausedDown hold the pause that stops it, and Capped says how --max-hourly-cost does.
	PausedUp   string `json:"pausedUp,omitempty"`
	PausedDown string `json:"pausedDown,omitempty"`
	Capped     string `json:"capped,omitempty"`
	// Obstacle is the kind of cause that keeps it from growing, if any.
	Obstacle string `json:"obstacle,omitempty"`
	// SurprisedAt is set while `motley thaw` applies.
	SurprisedAt time.Time `json:"surprisedAt,omitzero"`
	// Kept counts the machines without Nodes that Motley refuses to delete, and Missing those with Nodes that the listing lacks.
	Kept    int `json:"kept,omitempty"`
	Missing int `json:"missing,omitempty"`
	// Outdated counts those that differ from a machine that the group would make now.
	Outdated int `json:"outdated,omitempty"`
}

// KeptMachine is one to which `motley release` applies.
type KeptMachine struct {
	Group      string    `json:"group"`
	ID         string    `json:"id"`
	ProviderID string    `json:"providerID"`
	Name       string    `json:"name,omitempty"`
	Since      time.Time `json:"since"`
}

// Objection is a revision to which `motley plugin accept` applies.
type Objection struct {
	Plugin      string `json:"plugin"`
	Fingerprint string `json:"fingerprint"`
	// Serving is set if it runs here, and another replica rejected it.
	Serving bool `json:"serving,omitempty"`
}

// ListingStatus says how a plugin's listings go.
type ListingStatus struct {
	LastGood time.Time
	Failing  bool
}

// Report is the provider's state at one moment.
type Report struct {
	Ready bool
	// Active is set while this replica is in charge.
	Active      bool
	LastRefresh time.Time
	Problems    []Problem
	Groups      []GroupStatus
	Listings    map[string]ListingStatus
	Nodes       map[State]int
	Kept        []KeptMachine
	Objections  []Objection
	// LedgerOK is set while there is a ledger, and the last use of it worked.
	LedgerOK bool
	Pauses   []guard.Pause
	Cost     Cost

	Replacements []replacer.Status
}

// mostKept keeps one wild listing from filling the report.
const mostKept = 200 // for a group

// Report describes groups, nodes and what is wrong with them.
func (s *Sources) Report(now time.Time) Report {
	r := Report{
		Problems: s.Problems(now),
		Groups:   []GroupStatus{},
		Listings: map[string]ListingStatus{},
		Nodes:    map[State]int{Managed: 0, Fixed: 0, Unmanaged: 0, Quarantined: 0},
		LedgerOK: s.Ledger.Store != nil && s.Ledger.Failure() == nil,
		Pauses:   s.Scaler.Pauses.Current(now),

		Replacements: s.Replacer.Statuses(),
		Cost:         s.cost(now),
	}
	for _, g := range s.Inventory.Groups() {
		status := GroupStatus{
			ID: g.ID, Plugin: g.Plugin.Name, MinSize: g.Entry.MinSize, MaxSize: g.Entry.MaxSize,
			Target: g.Target(), Placeholders: len(g.Placeholders), Frozen: g.FrozenCause(), Outdated: len(outdated(g)),
			PausedUp: s.paused(g, guard.Up), PausedDown: s.paused(g, guard.Down), Capped: s.capped(g), Obstacle: s.obstacle(g),
		}
		if why := g.CannotGrow(); why != nil {
			status.CannotGrow = why.Cause
		}
		if g.Surprise != "" {
			status.SurprisedAt = g.SurprisedAt
		}
		before := len(r.Kept)
		for _, in := range g.Instances {
			if in.Alive {
				status.Missing++
			}
			if in.Kept != nil {
				status.Kept++
			}
			if len(r.Kept)-before < mostKept && s.Releasable(in, now) {
				r.Kept = append(r.Kept, KeptMachine{Group: g.ID, ID: in.ID, ProviderID: in.ProviderID, Name: in.Name, Since: HeldSince(in)})
			}
		}
		r.Groups = append(r.Groups, status)
	}
	for _, p := range s.Inventory.Plugins {
		r.Listings[p.Name] = ListingStatus{LastGood: p.ListedAt, Failing: p.ListFailure != nil}
	}
	for n := range s.Router.All() {
		r.Nodes[stateOf(n)]++
	}
	return r
}
