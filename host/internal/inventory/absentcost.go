package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// AbsentCost is that of a group which no plugin lists now. Its machines are kept, so they are still billed.
type AbsentCost struct {
	Plugin, Name string
	Cost
}

// AbsentCosts returns those that ReviewCosts last found, in order. Do not change it.
func (inv *Inventory) AbsentCosts() []AbsentCost { return inv.absentCosts }

// Uncounted names a plugin that has Nodes, and of whose machines neither a listing nor the ledger tells. It is empty if ReviewCosts found none.
func (inv *Inventory) Uncounted() string { return inv.uncounted }

// ReviewCosts accounts for the machines that no listing has, by the ledger and the Nodes.
func (inv *Inventory) ReviewCosts(now time.Time, nodes Nodes) {
	inv.absentCosts, inv.uncounted = nil, ""
	recorded := map[string]bool{}
	for key, record := range inv.absent {
		recorded[key.plugin] = true
		if left := inv.machinesLeft(record, now, nodes); left > 0 {
			cost := Cost{Machines: left, Hourly: record.Cost.Hourly * float64(left) / float64(record.Cost.Machines)}
			inv.absentCosts = append(inv.absentCosts, AbsentCost{key.plugin, key.name, cost})
		}
	}
	slices.SortFunc(inv.absentCosts, func(a, b AbsentCost) int {
		return cmp.Or(cmp.Compare(a.Plugin, b.Plugin), cmp.Compare(a.Name, b.Name))
	})
	for _, p := range inv.Plugins {
		if !p.Listed() && !recorded[p.Name] && (p.Rev.Has(abi.ExportCreate) || p.Rev.Has(abi.ExportResize)) && p.mayHaveNodes(nodes) {
			inv.uncounted = p.Name
		}
	}
}

// machinesLeft goes by the Nodes, which show which of an absent group's machines are gone, or are now another group's.
func (inv *Inventory) machinesLeft(record ledger.Group, now time.Time, nodes Nodes) (left int) {
	if record.Cost == nil {
		return 0
	}
	if p := inv.Plugin(record.Plugin); (p != nil && !p.Listed()) || !nodes.Known() {
		return record.Cost.Machines
	}
	members := marks{}
	members.add(record.Members)
	if now.Sub(record.AbsentSince) < inv.ProvisionTime {
		left = max(record.Cost.Machines-len(members), 0) // These had not joined.
	}
	for stray := range nodes.Strays() {
		if members[markOf(stray.ProviderID)] || members[markOf(stray.ID)] {
			left++
		}
	}
	return min(left, record.Cost.Machines)
}

func (p *PluginState) mayHaveNodes(nodes Nodes) bool {
	for stray := range nodes.Strays() {
		if !stray.Fixed && backend.AskedAbout(p.Rev.Prefixes, stray.ProviderID) {
			return true
		}
	}
	return false
}
