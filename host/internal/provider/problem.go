package provider

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

// maxAlike keeps one fault on thousands of nodes from filling status and the log.
const maxAlike = 20

type problemKey struct{ plugin, group, node, topic, detail string }

func keyOf(pr Problem) problemKey {
	return problemKey{pr.Plugin, pr.Group, pr.Node, pr.Topic, pr.Detail}
}

func (p *Provider) problems() []Problem {
	all := p.diagnose()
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

// logProblems logs each problem when it appears, and each error when it ends.
func (p *Provider) logProblems() {
	current, topics := map[problemKey]Problem{}, map[problemKey]bool{}
	for _, pr := range p.problems() {
		if pr.Severity == Notice {
			continue
		}
		current[keyOf(pr)], topics[problemKey{pr.Plugin, pr.Group, pr.Node, pr.Topic, ""}] = pr, true
		if _, known := p.logged[keyOf(pr)]; known {
			continue
		}
		level := slog.LevelWarn
		if pr.Severity == Error {
			level = slog.LevelError
		}
		p.log.LogAttrs(context.Background(), level, pr.Topic, append(subjectOf(pr), slog.String("cause", pr.Cause), slog.String("fix", pr.Fix))...)
	}
	for key, pr := range p.logged {
		if key.detail = ""; !topics[key] && pr.Severity == Error {
			p.log.LogAttrs(context.Background(), slog.LevelInfo, "resolved: "+pr.Topic, subjectOf(pr)...)
		}
	}
	p.logged = current
}

func subjectOf(pr Problem) []slog.Attr {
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
