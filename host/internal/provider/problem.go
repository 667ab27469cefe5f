package provider

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

// Severity says how much a Problem matters.
type Severity string

// An Error stops some scaling now, a Warning needs a look, and a Notice is never logged.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Notice  Severity = "notice"
)

// maxAlike keeps one fault on thousands of nodes from filling status and the log.
const maxAlike = 20

const fixPlugin = "Report this to the plugin's author, or go back to a version that works."

// Problem is something that an operator should know, with the next step.
type Problem struct {
	Severity Severity `json:"severity"`
	Plugin   string   `json:"plugin,omitempty"`
	Group    string   `json:"group,omitempty"`
	Node     string   `json:"node,omitempty"`
	Cause    string   `json:"cause"`
	Fix      string   `json:"fix,omitempty"`

	// topic is the kind of problem, and detail tells two of a kind apart.
	// With the subject, they decide whether it is new; the wording of Cause does not.
	topic, detail string
}

type problemKey struct{ plugin, group, node, topic, detail string }

func (pr Problem) key() problemKey {
	return problemKey{pr.Plugin, pr.Group, pr.Node, pr.topic, pr.detail}
}

// SortProblems puts the gravest first, and keeps the order among equals.
func SortProblems(problems []Problem) {
	rank := map[Severity]int{Error: 0, Warning: 1, Notice: 2}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(rank[a.Severity], rank[b.Severity]) })
}

func (p *Provider) problems() []Problem {
	all := p.diagnose()
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Plugin, b.Plugin), cmp.Compare(a.topic, b.topic), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Node, b.Node))
	})
	var shown []Problem
	for len(all) > 0 {
		first := all[0]
		alike := slices.IndexFunc(all, func(pr Problem) bool { return pr.Plugin != first.Plugin || pr.topic != first.topic })
		if alike < 0 {
			alike = len(all)
		}
		shown = append(shown, all[:min(alike, maxAlike)]...)
		if alike > maxAlike {
			shown = append(shown, Problem{
				Severity: first.Severity, Plugin: first.Plugin, topic: first.topic, detail: "more",
				Cause: fmt.Sprintf("%d more problems of the kind %q are not shown", alike-maxAlike, first.topic),
				Fix:   "The table of groups and `motley route` show every group and node.",
			})
		}
		all = all[alike:]
	}
	SortProblems(shown)
	return shown
}

// logProblems logs each problem when it appears, and each error when it ends.
func (p *Provider) logProblems() {
	current, topics := map[problemKey]Problem{}, map[problemKey]bool{}
	for _, pr := range p.problems() {
		if pr.Severity == Notice {
			continue
		}
		current[pr.key()], topics[problemKey{pr.Plugin, pr.Group, pr.Node, pr.topic, ""}] = pr, true
		if _, known := p.logged[pr.key()]; known {
			continue
		}
		level := slog.LevelWarn
		if pr.Severity == Error {
			level = slog.LevelError
		}
		p.log.LogAttrs(context.Background(), level, pr.topic, append(pr.subject(), slog.String("cause", pr.Cause), slog.String("fix", pr.Fix))...)
	}
	for key, pr := range p.logged {
		if key.detail = ""; !topics[key] && pr.Severity == Error {
			p.log.LogAttrs(context.Background(), slog.LevelInfo, "resolved: "+pr.topic, pr.subject()...)
		}
	}
	p.logged = current
}

func (pr Problem) subject() []slog.Attr {
	attrs := []slog.Attr{slog.String("plugin", pr.Plugin), slog.String("group", pr.Group), slog.String("node", pr.Node)}
	return slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })
}

// fixFor is the next step for an error: the plugin's own advice, or that for its kind.
func fixFor(err *abi.Error) string {
	if err.Fix != "" {
		return err.Fix
	}
	switch err.Kind {
	case abi.SoldOut:
		return "Cluster Autoscaler tries other groups meanwhile. Add one of another type or location if none fits."
	case abi.OverQuota:
		return "Raise the account's limit, or free some of it."
	case abi.Misconfigured, abi.NotFound:
		return "Correct the plugin's settings."
	case abi.Unauthorized:
		return "Check the credential and what it is allowed to do."
	case abi.Transient:
		return "Motley retries by itself. If this lasts, check the cloud's status and the network."
	case Crashed:
		return fixPlugin
	default:
		return "See the cause. If it is not the cloud's, report it to the plugin's author."
	}
}
