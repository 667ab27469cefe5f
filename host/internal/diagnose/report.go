package diagnose

import "time"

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
}

// ListingStatus says how a plugin's listings go.
type ListingStatus struct {
	LastGood time.Time
	Failing  bool
}

// Report is the provider's state at one moment.
type Report struct {
	Ready bool
	// Active is set while a CA is calling Refresh.
	Active      bool
	LastRefresh time.Time
	Problems    []Problem
	Groups      []GroupStatus
	Listings    map[string]ListingStatus
	Nodes       map[State]int
}
