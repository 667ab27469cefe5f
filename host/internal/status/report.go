// Package status tells operators what Motley is doing: as a report, as metrics and as Events.
package status

import (
	"slices"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/replacer"
)

// Report is the body of /status, and what `motley status -o json` prints.
type Report struct {
	Version string `json:"version"`
	// Replica is the host name of the process that made the report.
	Replica string    `json:"replica"`
	Time    time.Time `json:"time"`
	// ValidUntil is when a published report should have been followed by another.
	ValidUntil time.Time `json:"validUntil,omitzero"`
	// Ended is set once that process is no longer running.
	Ended Ending `json:"ended,omitempty"`
	Ready bool   `json:"ready"`
	// Active is false for a replica whose Cluster Autoscaler is not the leader, or not running.
	Active      bool                   `json:"active"`
	LastRefresh time.Time              `json:"lastRefresh,omitzero"`
	Problems    []diagnose.Problem     `json:"problems"`
	Plugins     []Plugin               `json:"plugins"`
	Groups      []diagnose.GroupStatus `json:"groups"`
	Nodes       map[diagnose.State]int `json:"nodes"`
	// Kept is what `motley release` applies to, and Objections what `motley plugin accept` does.
	Kept       []diagnose.KeptMachine `json:"kept,omitempty"`
	Objections []diagnose.Objection   `json:"objections,omitempty"`
	LedgerOK   bool                   `json:"ledgerOK"`
	// Replacements holds those that are open, or ended within a day.
	Replacements []replacer.Status `json:"replacements,omitempty"`
	// Pauses are those in force.
	Pauses []guard.Pause `json:"pauses,omitempty"`
	Cost   diagnose.Cost `json:"cost"`
	// NoGroups is set while groups are configured and there is none.
	NoGroups bool `json:"noGroups,omitempty"`
	// ConfigMapPluginsOff is set under --no-configmap-plugins.
	ConfigMapPluginsOff bool `json:"configMapPluginsOff,omitempty"`
	// CertificateExpiry is set under mutual TLS.
	CertificateExpiry time.Time `json:"certificateExpiry,omitzero"`
}

// Plugin is a plugin's revisions and how its listings go.
type Plugin struct {
	loader.Status
	LastListing    time.Time `json:"lastListing,omitzero"`
	ListingFailing bool      `json:"listingFailing"`
}

// NeedsAccept reports whether the wanted revision is rejected for a cause that `motley plugin accept` overrules.
func (p Plugin) NeedsAccept() bool { return p.Overrule != "" }

// NewReport joins what the provider and the plugins' manager know, and any further problems.
func NewReport(inventory diagnose.Report, plugins []loader.Status, problems []diagnose.Problem) Report {
	r := Report{
		Ready: inventory.Ready, Active: inventory.Active, LastRefresh: inventory.LastRefresh,
		Problems: append(append([]diagnose.Problem{}, problems...), inventory.Problems...),
		Plugins:  []Plugin{}, Groups: inventory.Groups, Nodes: inventory.Nodes,
		Kept: inventory.Kept, Replacements: inventory.Replacements, LedgerOK: inventory.LedgerOK,
		Pauses: inventory.Pauses, Cost: inventory.Cost,
	}
	if r.Ready && !r.Active {
		r.Problems = append(r.Problems, notCalled)
	}
	diagnose.SortProblems(r.Problems)
	for _, p := range plugins {
		listing := inventory.Listings[p.Name]
		r.Plugins = append(r.Plugins, Plugin{Status: p, LastListing: listing.LastGood, ListingFailing: listing.Failing})
	}
	// An objection to a revision that is neither wanted nor running any more is history.
	for _, o := range inventory.Objections {
		if o.Serving || slices.ContainsFunc(r.Plugins, func(p Plugin) bool { return p.Name == o.Plugin && p.NeedsAccept() }) {
			r.Objections = append(r.Objections, o)
		}
	}
	return r
}
