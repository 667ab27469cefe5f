package diagnose

import (
	"cmp"
	"fmt"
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

// maxAlike keeps one fault on thousands of nodes from filling status and the log.
const maxAlike = 20

// sumUp counts the problems of a kind that are too many to show.
func sumUp(all []Problem) []Problem {
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Plugin, b.Plugin), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Node, b.Node))
	})
	var shown []Problem
	for len(all) > 0 {
		first := all[0]
		alike := slices.IndexFunc(all, func(pr Problem) bool { return pr.Plugin != first.Plugin || pr.Topic != first.Topic })
		if alike < 0 {
			alike = len(all)
		}
		shown = append(shown, all[:min(alike, maxAlike)]...)
		if alike > maxAlike {
			shown = append(shown, Problem{
				Severity: first.Severity, Plugin: first.Plugin, Topic: first.Topic, Detail: "more",
				Cause: fmt.Sprintf("%d more problems of the kind %q are not shown", alike-maxAlike, first.Topic),
				Fix:   "The table of groups and `motley route` show every group and node.",
			})
		}
		all = all[alike:]
	}
	SortProblems(shown)
	return shown
}
