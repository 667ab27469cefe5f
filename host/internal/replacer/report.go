package replacer

import (
	"cmp"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/ledger"
)

// Status is one Node's replacement, for people.
type Status struct {
	Request  string `json:"request"`
	Overflow bool   `json:"overflow,omitempty"`
	Node     string `json:"node"`
	// Group is the old Node's, and To the new one's.
	Group   string      `json:"group,omitempty"`
	To      string      `json:"to,omitempty"`
	NewNode string      `json:"newNode,omitempty"`
	Step    ledger.Step `json:"step"`
	Since   time.Time   `json:"since"`
	Detail  string      `json:"detail,omitempty"`
	// Cancellable is set until the old machine's deletion is ordered.
	Cancellable bool `json:"cancellable,omitempty"`
}

func (x *replacement) status() Status {
	return Status{
		Request: x.Request, Overflow: x.Overflow, Node: x.Node, Group: x.Group, To: x.To, NewNode: x.NewNode,
		Step: x.Step, Since: x.Since, Detail: x.Detail, Cancellable: x.undoable(),
	}
}

// Statuses returns the replacements that are open or ended lately, in the order in which they were asked for.
func (r *Replacer) Statuses() (all []Status) {
	for _, x := range r.list {
		all = append(all, x.status())
	}
	return all
}

// OverflowStatus is how one rule is getting on.
type OverflowStatus struct {
	Rule
	// Held says why no Node moves now, if one cause holds for all.
	Held string
	// Nodes are those of the fallbacks above their minimums, by name. Their Detail says why each stays.
	Nodes []Status
}

// OverflowStatuses is empty on a standby.
func (r *Replacer) OverflowStatuses() (all []OverflowStatus) {
	if r.term == nil {
		return nil
	}
	for _, rule := range r.Overflow.Rules {
		status := OverflowStatus{Rule: rule, Held: r.held[rule.Preferred]}
		for key, x := range r.candidates {
			if key.preferred == rule.Preferred && r.current == nil {
				status.Nodes = append(status.Nodes, x.status())
			}
		}
		slices.SortFunc(status.Nodes, func(a, b Status) int { return cmp.Compare(a.Node, b.Node) })
		all = append(all, status)
	}
	return all
}
