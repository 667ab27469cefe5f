// Package diagnose explains the state of plugins, groups and nodes to people. It changes nothing.
package diagnose

import (
	"cmp"
	"slices"
)

// Severity says how much a Problem matters.
type Severity string

// An Error stops some scaling now, a Warning needs a look, and a Notice is never logged.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Notice  Severity = "notice"
)

// Problem is something that an operator should know, with the next step.
type Problem struct {
	Severity Severity `json:"severity"`
	Plugin   string   `json:"plugin,omitempty"`
	Group    string   `json:"group,omitempty"`
	Node     string   `json:"node,omitempty"`
	Cause    string   `json:"cause"`
	Fix      string   `json:"fix,omitempty"`

	// Topic is the kind of problem, and Detail tells two of a kind apart.
	// With the subject, they decide whether it is new; the wording of Cause does not.
	Topic, Detail string `json:"-"`
}

// SortProblems puts the gravest first, and keeps the order among equals.
func SortProblems(problems []Problem) {
	rank := map[Severity]int{Error: 0, Warning: 1, Notice: 2}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(rank[a.Severity], rank[b.Severity]) })
}

// UnreadyFlagsFix is the cure for CA's halt on unready nodes.
const UnreadyFlagsFix = "Run Cluster Autoscaler with --max-total-unready-percentage=100, as Motley's chart does."
